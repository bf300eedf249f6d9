import { clone } from "@bufbuild/protobuf";
import { type Approval, ApprovalKind, ApprovalSchema } from "@proto/approval_pb";
import type { ToolCall } from "@proto/common_pb";
import { ExternalLink } from "lucide-react";
import { wholeText } from "@/data/useBody";
import { useRequest } from "@/data/useRequest";
import { millis, shortPath, wholeSeconds } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { Openings } from "@/sandbox/Openings";
import { subjectOf, verbOf } from "@/sessions/tools";
import { revealed } from "@/text/invisible";
import { destination } from "@/text/links";
import { Markdown } from "@/text/Markdown";
import { Dot, ErrorText, Spinner } from "@/ui/Status";
import { pathIn, useChat } from "../context";
import DiffCard from "../DiffCard";
import { FileLink, ToolArguments } from "../ToolDetail";
import { AnswerForm } from "./AnswerForm";
import { holdsConnection } from "./OpeningAnswers";
import "./ApprovalCard.css";

/** More are drawn on demand, as so many at once would stall the page. */
const DIFF_ROWS = 1000;

function bodiesOf({ description, tool }: Approval) {
  const bodies = [description, tool?.command, tool?.input, ...(tool?.diffs.map((diff) => diff.patch) ?? [])];
  return bodies.filter((body) => body !== undefined).filter((body) => body.digest);
}

async function withWholeBodies(approval: Approval, sessionId: string, signal: AbortSignal): Promise<Approval> {
  const whole = clone(ApprovalSchema, approval);
  for (const body of bodiesOf(whole))
    Object.assign(body, { text: await wholeText(sessionId, body, signal), digest: "" });
  return whole;
}

/** An open approval. Nothing can be allowed until all that it asks for is on the card. The shortcut goes to the `next` one. */
export default function ApprovalCard({
  approval: brief,
  asker,
  next,
}: {
  approval: Approval;
  asker?: string;
  next: boolean;
}) {
  const chat = useChat();
  const fetched = useRequest(bodiesOf(brief).length > 0 ? brief.id : null, (signal) =>
    withWholeBodies(brief, chat.sessionId, signal),
  );
  const approval = fetched.value ?? brief;
  const { title, description, tool, url, expireTime, kind } = approval;
  const page = destination(url);
  const place = `on ${chat.hostName}, in ${shortPath(chat.folder, { home: chat.home })}`;
  return (
    <section
      className={`box chat-card approval ${kind === ApprovalKind.SANDBOX ? "approval-opening" : ""}`}
      aria-label={title}
    >
      <div className="row wrap">
        <Dot tone="orange" />
        <b className="verbatim">{title}</b>
        <span className="truncate faint approval-place" title={chat.folder}>
          {holdsConnection(approval) ? "The sandbox holds the connection" : place}
        </span>
      </div>
      {asker && <p className="small muted">Asked by the subagent “{asker}”</p>}
      <Openings openings={approval.openings} />
      {description?.text && <Markdown text={description.text} />}
      {tool && (kind !== ApprovalKind.PLAN || !description?.text) && <Request tool={tool} />}
      {approval.realPaths.length > 0 && (
        <p className="verbatim orange">
          Through a link, that is{" "}
          <code>{revealed(approval.realPaths.map((path) => pathIn(chat, path)).join(", "))}</code>
        </p>
      )}
      {page && "url" in page && (
        <a className="row link" href={page.url} target="_blank" rel="noreferrer noopener">
          <ExternalLink /> <span className="verbatim">{revealed(page.url)}</span>
        </a>
      )}
      {fetched.loading && (
        <p className="row muted">
          <Spinner /> Loading the rest…
        </p>
      )}
      <ErrorText>{fetched.error}</ErrorText>
      {chat.operator ? (
        <AnswerForm approval={approval} next={next} ready={bodiesOf(approval).length === 0} />
      ) : (
        <p className="muted">Waiting for an operator to answer.</p>
      )}
      {expireTime && <Countdown until={millis(expireTime)} />}
    </section>
  );
}

function Request({ tool }: { tool: ToolCall }) {
  const otherPaths = tool.paths.filter((path) => !tool.diffs.some((diff) => diff.path === path));
  return (
    <>
      {!tool.command?.text && tool.diffs.length === 0 && (
        <p className="verbatim">
          <span className="chat-verb">{verbOf(tool)}</span> <code>{revealed(subjectOf(tool))}</code>
        </p>
      )}
      {otherPaths.map((path) => (
        <FileLink key={path} path={path} />
      ))}
      <ToolArguments tool={tool} />
      {tool.diffs.map((diff, index) => (
        <DiffCard key={index} diff={diff} verb={verbOf(tool)} rows={DIFF_ROWS} />
      ))}
    </>
  );
}

function Countdown({ until }: { until: number }) {
  return <p className="small orange">The agent stops waiting in {wholeSeconds(until - useNow(1000))}.</p>;
}
