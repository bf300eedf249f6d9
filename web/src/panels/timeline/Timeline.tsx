import { type TimelineEntry, TimelineService } from "@proto/timeline_pb";
import { RefreshCw, ScrollText, X } from "lucide-react";
import { useEffect } from "react";
import { clientOf } from "@/api/hub";
import { CardFilter } from "@/board/CardFace";
import { hosts, sessions, useRow, useTable } from "@/data/tables";
import { usePages } from "@/data/usePages";
import { useRequest } from "@/data/useRequest";
import { ChatChooser, Chooser, ProjectChooser } from "@/insight/Choosers";
import { millis } from "@/lib/format";
import "@/projects/panels.css";
import { RowList } from "@/projects/RowList";
import { titleOf } from "@/sessions/status";
import { openPanel } from "@/shell/dock";
import { type PanelProps, usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { Output } from "@/text/Output";
import { Button, IconButton } from "@/ui/Button";
import { closeDialog, Dialog, showDialog } from "@/ui/Dialog";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import "./Timeline.css";

const timeline = clientOf(TimelineService);
const SETTLE_MS = 500;
const TIME = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

// The API's words, as the screens have them.
const KIND_NAMES: Partial<Record<string, string>> = { session: "chat", task: "card", feed: "inbox" };
const kindName = (kind: string) => KIND_NAMES[kind] ?? kind;

export default function Timeline({ params }: PanelProps) {
  const { setParams, visible } = usePanel();
  const request = {
    filter: { projectId: params.project, sessionId: params.chat, taskId: params.task },
    kinds: params.kind ? [params.kind] : [],
    actor: params.actor,
    fromItemId: params.chat && params.item,
  };
  const { pages, error, loading, more, reload } = usePages(JSON.stringify(request), (pageToken, signal) =>
    timeline.listTimeline({ ...request, pageToken }, { signal }),
  );
  const facets = useRequest(visible ? "facets" : null, (signal) => timeline.getTimelineFacets({}, { signal })).value;
  const entries = pages.flatMap((page) => page.entries);

  // It follows what the chats do, until the reader has gone down to older entries.
  const { rows } = useTable(sessions);
  const following = visible && pages.length === 1;
  useEffect(() => {
    const timer = following && rows ? setTimeout(reload, SETTLE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [following, rows, reload]);

  return (
    <div className="tool">
      <div className="row tool-bar filters">
        <CardFilter taskId={params.task} onClear={() => setParams({ task: undefined })} />
        <ProjectChooser
          value={params.project}
          onChange={(project) => setParams({ project, chat: undefined, item: undefined })}
        />
        <ChatChooser
          projectId={params.project}
          value={params.chat}
          onChange={(chat) => setParams({ chat, item: undefined })}
        />
        <Chooser
          label="Kinds"
          choices={(facets?.kinds ?? []).map((value) => ({ value, name: kindName(value) }))}
          value={params.kind}
          onChange={(kind) => setParams({ kind })}
        />
        <Chooser
          label="Actors"
          choices={(facets?.actors ?? []).map((value) => ({ value }))}
          value={params.actor}
          onChange={(actor) => setParams({ actor })}
        />
        {request.fromItemId && (
          <Button variant="chip" title="Show what came later too" onClick={() => setParams({ item: undefined })}>
            Up to the match
            <X />
          </Button>
        )}
        <IconButton icon={RefreshCw} label="Show the newest" onClick={reload} />
      </div>
      {loading && <Loading what="the timeline" />}
      {!loading && entries.length === 0 && (
        <Empty icon={ScrollText} title={error ? "Could not read the timeline" : "Nothing has happened here"}>
          <p>{error}</p>
        </Empty>
      )}
      {entries.length > 0 && (
        <RowList
          label="Entries"
          rows={entries}
          keyOf={(entry) => String(entry.id)}
          draw={(entry) => <Entry entry={entry} />}
          onOpen={(entry) => showDialog(<EntryDialog entry={entry} />)}
          onNearEnd={more}
        />
      )}
    </div>
  );
}

function Entry({ entry }: { entry: TimelineEntry }) {
  const session = useRow(sessions, entry.sessionId);
  // The entry's dialog has the text as it was recorded.
  const home = useRow(hosts, session?.hostId)?.homeFolder;
  const summary = home ? entry.summary.replaceAll(` ${home}/`, " ~/") : entry.summary;
  const unconfined = entry.kind === "harness" && summary.startsWith("Started with the sandbox off");
  return (
    <div className="timeline-entry">
      <time className="small faint">{TIME.format(millis(entry.time))}</time>
      <span className={`truncate small ${entry.kind === "approval" ? "orange" : "cyan"}`}>{kindName(entry.kind)}</span>
      <span className={`truncate timeline-summary ${unconfined ? "red" : ""}`}>{summary}</span>
      <span className="truncate small muted">
        {[entry.actor, session && titleOf(session)].filter(Boolean).join(" · ")}
      </span>
    </div>
  );
}

function EntryDialog({ entry }: { entry: TimelineEntry }) {
  const { value, error } = useRequest("entry", (signal) =>
    timeline.listTimeline({ entryId: entry.id, withDetail: true }, { signal }),
  );
  const place = { item: entry.itemId || undefined, words: undefined };
  const show = (name: string, params: Params) => () => {
    closeDialog();
    openPanel(name, params);
  };
  return (
    <Dialog title={entry.summary} description={`${entry.actor}, ${TIME.format(millis(entry.time))}`} wide>
      <ErrorText>{error}</ErrorText>
      {value && <Output className="box" text={value.entries[0]?.detail ?? ""} />}
      <div className="row">
        {entry.sessionId && (
          <Button onClick={show("chat", { session: entry.sessionId, ...place })}>Show in the chat</Button>
        )}
        {entry.taskId && <Button onClick={show("card", { task: entry.taskId })}>Show the card</Button>}
      </div>
    </Dialog>
  );
}
