import { type Hit, HitKind } from "@proto/search_pb";
import { Quote, ScrollText, SearchX, TextSearch } from "lucide-react";
import { type MouseEvent, useEffect, useRef, useState } from "react";
import { useIsOperator } from "@/api/device";
import { CardFilter } from "@/board/CardFace";
import { sessions, useTable } from "@/data/tables";
import { usePages } from "@/data/usePages";
import { ChatChooser, Chooser, ProjectChooser } from "@/insight/Choosers";
import { dateTime } from "@/lib/format";
import { pause } from "@/lib/waiting";
import "@/projects/panels.css";
import { RowList, type RowListHandle } from "@/projects/RowList";
import { type PanelProps, usePanel } from "@/shell/panel";
import { Button, IconButton } from "@/ui/Button";
import { Input } from "@/ui/Field";
import { Empty, Loading } from "@/ui/Status";
import { openHit, openInTimeline, searchService } from "./hits";
import "./Search.css";

const TYPING_MS = 150;
const KINDS = new Map([
  [HitKind.PROMPT, "Prompt"],
  [HitKind.REPLY, "Reply"],
  [HitKind.THOUGHT, "Thought"],
  [HitKind.TOOL, "Tool call"],
  [HitKind.PLAN, "Plan"],
  [HitKind.NOTICE, "Notice"],
]);

export default function Search({ params }: PanelProps) {
  const { setParams } = usePanel();
  const [text, setText] = useState(params.text ?? "");
  const [phrase, setPhrase] = useState(false);
  const operator = useIsOperator();
  const list = useRef<RowListHandle>(null);
  useEffect(() => setText(params.text ?? ""), [params.text]);
  const harnesses = [...new Set(useTable(sessions).rows.map((session) => session.harness))].sort();
  const filter = { projectId: params.project, sessionId: params.chat, taskId: params.task, harness: params.harness };
  const request = { text, phrase, filter, kinds: params.kind ? [Number(params.kind)] : [], pageSize: 50 };
  const { pages, error, loading, more } = usePages(
    text.trim() ? JSON.stringify(request) : null,
    async (pageToken, signal) => {
      if (!pageToken) await pause(TYPING_MS, signal);
      return searchService.searchItems({ ...request, pageToken }, { signal });
    },
  );
  const hits = pages.flatMap((page) => page.hits);

  return (
    <div className="tool">
      <search className="row filters">
        <Input
          autoFocus
          type="search"
          aria-label="Search all transcripts"
          placeholder="Search all transcripts"
          value={text}
          onChange={(event) => setText(event.target.value)}
          onBlur={() => setParams({ text: text || undefined })}
          onKeyDown={(event) => ["ArrowDown", "ArrowUp", "Enter"].includes(event.key) && list.current?.press(event)}
        />
        <IconButton icon={Quote} label="The words together" aria-pressed={phrase} onClick={() => setPhrase(!phrase)} />
      </search>
      <div className="row tool-bar filters">
        <CardFilter taskId={params.task} onClear={() => setParams({ task: undefined })} />
        <ProjectChooser value={params.project} onChange={(project) => setParams({ project, chat: undefined })} />
        <ChatChooser projectId={params.project} value={params.chat} onChange={(chat) => setParams({ chat })} />
        <Chooser
          label="Harnesses"
          choices={harnesses.map((value) => ({ value }))}
          value={params.harness}
          onChange={(harness) => setParams({ harness })}
        />
        <Chooser
          label="Kinds"
          choices={[...KINDS].map(([kind, name]) => ({ value: String(kind), name }))}
          value={params.kind}
          onChange={(kind) => setParams({ kind })}
        />
      </div>
      {loading && <Loading what="matches" />}
      {!text.trim() && (
        <Empty icon={TextSearch} title="Find anything that was said or run">
          <p>Words are found as you type them, inside other words too. No sign has a special meaning.</p>
        </Empty>
      )}
      {(error || (pages.length > 0 && hits.length === 0)) && (
        <Empty icon={SearchX} title={error ? "Could not search" : more ? "Nothing recent matches" : "Nothing matches"}>
          <p>{error}</p>
        </Empty>
      )}
      {hits.length > 0 && (
        <RowList
          ref={list}
          label="Matches"
          rows={hits}
          keyOf={(hit) => hit.sessionId + hit.itemId}
          draw={(hit) => <HitView hit={hit} />}
          onOpen={(hit) => openHit(hit, text)}
          onKey={(event, hit) => operator && event.key === "ArrowRight" && openInTimeline(hit)}
          onNearEnd={more}
        />
      )}
      {more && pages.at(-1)?.hits.length === 0 && <Button onClick={more}>Look further back</Button>}
    </div>
  );
}

function HitView({ hit }: { hit: Hit }) {
  function toTimeline(event: MouseEvent) {
    event.stopPropagation();
    openInTimeline(hit);
  }
  return (
    <div className="hit">
      <div className="row small">
        <b className="truncate">{hit.sessionTitle}</b>
        {hit.rewindId && <span className="tag">Rewound</span>}
        <span className="end faint">
          {KINDS.get(hit.kind)} · {dateTime(hit.time)}
        </span>
        {useIsOperator() && (
          // The row is one option of a list, and so can hold no control. The right arrow does the same.
          <span className="row link hit-timeline" title="Show in the timeline (→)" aria-hidden onClick={toTimeline}>
            <ScrollText />
            Timeline
          </span>
        )}
      </div>
      <p className="muted">
        {hit.snippet.map(({ text, matched }, index) => (matched ? <mark key={index}>{text}</mark> : text))}
      </p>
    </div>
  );
}
