import type { GetCallDetailResponse } from "@proto/call_pb";
import type { Session } from "@proto/session_pb";
import { MessageSquare, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useIsOperator } from "@/api/device";
import { promptTokens, useCallDetail } from "@/insight/calls";
import { SharesBar, TapSwitch } from "@/insight/figures";
import { compact, duration } from "@/lib/format";
import { costOf } from "@/sessions/status";
import { outcomeOf, subjectOf, verbOf } from "@/sessions/tools";
import { IconButton } from "@/ui/Button";
import { Segments } from "@/ui/Segments";
import { ErrorText, Loading } from "@/ui/Status";
import { Changes, Message } from "./Exchange";
import type { CallRow, Row, ToolRow } from "./rows";

const VIEWS = { summary: "Summary", request: "Request", response: "Response", changes: "Changes" };

interface Props {
  session: Session;
  row: Row;
  numberOf: (callId: string) => number | undefined;
  onPick: (callId: string) => void;
  onShowInChat: () => void;
  onClose: () => void;
}

export function Detail({ row, onShowInChat, onClose, ...rest }: Props) {
  const [view, setView] = useState<keyof typeof VIEWS>("summary");
  return (
    <section className="call-detail" aria-label={row.type === "call" ? `Call ${row.number}` : "Tool call"}>
      <div className="row tool-bar">
        {row.type === "call" && <Segments label="View" value={view} choices={VIEWS} onChange={setView} />}
        <span className="row end">
          <IconButton icon={MessageSquare} label="Show in the chat" onClick={onShowInChat} />
          <IconButton icon={X} label="Close the detail" onClick={onClose} />
        </span>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <div key={`${row.item.id} ${view}`} className="tool-scroll" tabIndex={0}>
        <div className="stack call-body">
          {row.type === "tool" ? (
            <ToolSummary row={row} />
          ) : view === "summary" ? (
            <Summary row={row} {...rest} />
          ) : (
            <Tapped row={row} view={view} {...rest} />
          )}
        </div>
      </div>
    </section>
  );
}

type CallProps = Pick<Props, "session" | "numberOf" | "onPick"> & { row: CallRow };

function Facts({ values }: { values: Record<string, ReactNode> }) {
  return (
    <dl className="call-facts">
      {Object.entries(values).map(
        ([name, value]) =>
          value !== false && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value || <span className="faint">not reported</span>}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function ToolSummary({ row: { item, tool, approval, start, length } }: { row: ToolRow }) {
  return (
    <>
      <p className="verbatim">
        <span className="cyan">{verbOf(tool)}</span> <code>{subjectOf(tool)}</code>
      </p>
      <Facts
        values={{
          Started: new Date(start).toLocaleTimeString(),
          Took: length > 0 && duration(length),
          Outcome: outcomeOf(item, approval)?.text ?? false,
          "Answered by": approval?.answer?.actor ?? false,
        }}
      />
    </>
  );
}

function Summary({ session, row: { call, start, retryOf, subagent }, onPick }: CallProps) {
  const count = (value?: number) => value?.toLocaleString("en");
  const time = (ms?: number) => (ms === undefined ? undefined : duration(ms));
  const size = (call.side || subagent ? 0 : session.context?.size) || call.contextWindow;
  const prompt = promptTokens(call);
  return (
    <>
      <ErrorText>{call.error}</ErrorText>
      {call.shares && <SharesBar shares={call.shares} size={size} />}
      <Facts
        values={{
          Model: call.model,
          Provider: call.provider,
          Prompt: prompt === undefined ? undefined : `${count(prompt)}${size ? ` of ${compact(size)}` : ""}`,
          "Read from cache": count(call.cachedTokens),
          "Written to cache": count(call.cacheWriteTokens),
          Output: count(call.outputTokens),
          Started: new Date(start).toLocaleTimeString(),
          "First token": time(call.firstTokenMs),
          Took: time(call.durationMs),
          [call.costEstimated ? "Cost, estimated" : "Cost"]: costOf(call),
          "Stopped for": call.stopReason,
          Figures: call.exchangeId ? "from the tap" : "from the harness",
          Subagent: subagent ?? false,
          "Retry of": !!retryOf && (
            <button type="button" className="link" onClick={() => onPick(call.retryOf)}>
              call {retryOf}
            </button>
          ),
        }}
      />
    </>
  );
}

function Tapped({ session, row, view, numberOf }: CallProps & { view: "request" | "response" | "changes" }) {
  const { value, error } = useCallDetail(session.id, row.call);
  if (!useIsOperator()) return <p className="muted">Only an operator can read tapped requests.</p>;
  if (!row.call.exchangeId) {
    return (
      <>
        <p className="muted">
          {session.tap
            ? "The tap has no record of this call: it is still under way, came before the tap was on, or bypassed it."
            : "Only the model tap sees requests and responses, and it is off for this chat."}
        </p>
        <div>
          <TapSwitch session={session} wordy />
        </div>
      </>
    );
  }
  if (!value) return error ? <ErrorText>{error}</ErrorText> : <Loading what="the call" />;
  const earlier = (detail: GetCallDetailResponse) => numberOf(detail.change?.earlierCallId ?? "");
  if (view === "changes") return <Changes detail={value} earlier={earlier(value)} />;
  return <Message sessionId={session.id} callId={row.item.id} detail={value} response={view === "response"} />;
}
