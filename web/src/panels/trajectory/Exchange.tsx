/** A tapped call's request and response: readably, raw, and against the call before. */

import { CacheMiss, type GetCallDetailResponse, type Part, PartKind, type RequestChange } from "@proto/call_pb";
import { CircleCheck, Download, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { joinPieces } from "@/api/reading";
import { useRequest } from "@/data/useRequest";
import { callService } from "@/insight/calls";
import { PART_NAMES } from "@/insight/figures";
import { byteSize, compact, duration, plural } from "@/lib/format";
import { download } from "@/lib/page";
import { Output } from "@/text/Output";
import { Button, IconButton } from "@/ui/Button";
import { CopyButton } from "@/ui/Copy";
import { Segments } from "@/ui/Segments";
import { ErrorText, Loading } from "@/ui/Status";

const PARTS_AT_ONCE = 60;
const LONGEST_INDENTED = 2_000_000;
const FORMS = { readable: "Readable", raw: "Raw", headers: "Headers" };

function PartView({ part: { kind, name, text, characters }, open }: { part: Part; open: boolean }) {
  const [shown, setShown] = useState(open);
  return (
    <details className="call-part" open={shown} onToggle={(event) => setShown(event.currentTarget.open)}>
      <summary className="row">
        <b className={kind === PartKind.USER ? "purple" : "cyan"}>{PART_NAMES[kind] ?? "Part"}</b>
        {name && <code>{name}</code>}
        <span className="truncate muted">{!shown && text.slice(0, 160)}</span>
        <span className="end small faint">{compact(characters)} chars</span>
      </summary>
      {shown && <Output text={text} />}
      {shown && [...text].length < characters && <p className="small faint">The rest is in the raw body.</p>}
    </details>
  );
}

/** The last ones first come into view, since that is where a conversation grows. */
function Parts({ parts, open = 1 }: { parts: Part[]; open?: number }) {
  const [count, setCount] = useState(PARTS_AT_ONCE);
  const hidden = Math.max(parts.length - count, 0);
  return (
    <div>
      {hidden > 0 && (
        <Button onClick={() => setCount(count + 5 * PARTS_AT_ONCE)}>Show {plural(hidden, "earlier part")}</Button>
      )}
      {parts.slice(hidden).map((part, index) => (
        <PartView key={hidden + index} part={part} open={hidden + index >= parts.length - open} />
      ))}
    </div>
  );
}

function indented(text: string): string {
  try {
    return text.length > LONGEST_INDENTED ? text : JSON.stringify(JSON.parse(text), null, 2);
  } catch {
    return text;
  }
}

interface MessageProps {
  sessionId: string;
  callId: string;
  detail: GetCallDetailResponse;
  response: boolean;
}

function Raw({ sessionId, callId, response }: Omit<MessageProps, "detail">) {
  const { value, error } = useRequest("body", async (signal) => {
    const body = await joinPieces(callService.readCallBody({ sessionId, callId, response }, { signal }));
    const text = await body.text();
    return { body, text, shown: indented(text) };
  });
  if (!value) return error ? <ErrorText>{error}</ErrorText> : <Loading what="the body" />;
  const name = response ? "response" : "request";
  return (
    <div className="box call-raw">
      <div className="row">
        <CopyButton text={value.text} label={`Copy the ${name} as it was sent`} />
        <IconButton
          icon={Download}
          label={`Download the ${name}`}
          onClick={() => download(`${name}.txt`, value.body)}
        />
      </div>
      <Output text={value.shown} />
    </div>
  );
}

export function Message({ detail, ...which }: MessageProps) {
  const { exchange } = detail;
  const parts = which.response ? detail.reply : detail.request;
  const [form, setForm] = useState<keyof typeof FORMS>(parts.length > 0 ? "readable" : "raw");
  const tools = parts.filter(({ kind }) => kind === PartKind.TOOL);
  const headers = (which.response ? exchange?.responseHeaders : exchange?.requestHeaders) ?? [];
  return (
    <>
      <div className="row">
        <span className="truncate small muted" title={exchange?.url}>
          {byteSize(which.response ? detail.responseSize : detail.requestSize)} ·{" "}
          {which.response ? `HTTP ${exchange?.status || "none"}` : `${exchange?.method} ${exchange?.url}`}
        </span>
        <span className="end">
          <Segments label="Form" value={form} choices={FORMS} onChange={setForm} />
        </span>
      </div>
      {form === "raw" && <Raw {...which} />}
      {form === "headers" && (
        <Output className="box" text={headers.map(({ name, value }) => `${name}: ${value}`).join("\n")} />
      )}
      {form === "readable" && parts.length === 0 && <p className="muted">It has no content that Truss can read.</p>}
      {form === "readable" && tools.length > 0 && (
        <details>
          <summary className="muted">{plural(tools.length, "tool")} offered</summary>
          <Parts parts={tools} open={0} />
        </details>
      )}
      {form === "readable" && (
        <Parts parts={parts.filter(({ kind }) => kind !== PartKind.TOOL)} open={which.response ? parts.length : 1} />
      )}
    </>
  );
}

function Excerpt({ label, text, offset, tone }: { label: string; text: string; offset: number; tone: string }) {
  const characters = [...text];
  return (
    <div className="box call-excerpt">
      <p className={`small ${tone}`}>{label}</p>
      <pre className="verbatim">
        <span className="muted">{characters.slice(0, offset).join("")}</span>
        <mark>{characters.slice(offset).join("") || "(it ends here)"}</mark>
      </pre>
    </div>
  );
}

/** Why the earlier call's cache is of no use, or less use, to this one. `first` is the first part that is new. */
function missed(change: RequestChange, earlier: number | undefined, first: Part | undefined): string | undefined {
  const where = first ? `${PART_NAMES[first.kind]} ${first.name}`.trim().toLowerCase() : "its end";
  const part = `part ${change.keptParts + 1} (${where})`;
  switch (change.miss) {
    case CacheMiss.MODEL:
      return `The model was switched from ${change.earlierModel}, so nothing can come from the cache of call ${earlier}.`;
    case CacheMiss.COMPACTION:
      return `The history was compacted since call ${earlier}, so nothing from ${part} on can come from that call's cache.`;
    case CacheMiss.PROVIDER:
      return `It keeps all of call ${earlier}, ${duration(change.secondsSince * 1000)} before, yet the provider read nothing from its cache, which may have expired.`;
    default:
      return change.broke
        ? `The prefix of call ${earlier} breaks at ${part}, so nothing after it can come from that call's cache.`
        : undefined;
  }
}

export function Changes({ detail: { change, request }, earlier }: { detail: GetCallDetailResponse; earlier?: number }) {
  if (!change) return <p className="muted">There is no earlier tapped call of this agent to compare it with.</p>;
  const fresh = request.slice(change.keptParts);
  const miss = missed(change, earlier, fresh[0]);
  const settings = change.settings.filter((name) => name !== "model");
  return (
    <>
      {miss ? (
        <p className="row orange">
          <TriangleAlert />
          {miss}
        </p>
      ) : (
        <p className="row green">
          <CircleCheck />
          {fresh.length > 0
            ? `It keeps all of call ${earlier}, and adds ${plural(fresh.length, "part")}.`
            : `It has just the content of call ${earlier}.`}
        </p>
      )}
      {settings.length > 0 && <p className="muted">Also changed: {settings.join(", ")}.</p>}
      {change.miss === CacheMiss.CONTENT && (
        <>
          <Excerpt label={`In call ${earlier}`} tone="red" text={change.before} offset={change.offset} />
          <Excerpt label="In this call" tone="green" text={change.after} offset={change.offset} />
        </>
      )}
      <Parts parts={fresh} open={change.broke ? 0 : 3} />
    </>
  );
}
