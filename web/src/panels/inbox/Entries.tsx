import { type Entry, FeedView } from "@proto/feed_pb";
import { Bookmark, FileText } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { isOperator } from "@/api/device";
import { feed, feedChanges } from "@/inbox/api";
import { age, millis } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { RowList, type RowListHandle } from "@/projects/RowList";
import { runCommand } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { usePanel } from "@/shell/panel";
import { useWatched } from "@/shell/useWatched";
import { Dot } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { KINDS, toneOf } from "./kinds";
import { keepsAgentWaiting, mark, triageFor } from "./triage";

const Detail = onDemand(() => import("./Detail"), "the entry");

interface Props {
  /** The id of the entry that is open. */
  id?: string;
  entries: Entry[];
  onNearEnd: () => void;
  /** Stands in for an empty list. */
  children: ReactNode;
}

/** The chosen entry keeps its place until the reader moves on, so no other's buttons come under their hand. */
export function Entries({ id, entries, onNearEnd, children }: Props) {
  const list = useRef<RowListHandle>(null);
  const { setParams } = usePanel();
  const [last, setLast] = useState<{ entry: Entry; index: number }>();
  const chosen = last?.entry.id === id ? last : undefined;
  const listed = entries.find((entry) => entry.id === id);
  const departed = useWatched(feedChanges, id && !listed ? id : null, (signal) =>
    feed.listFeed({ filter: { view: FeedView.ALL, entryIds: [id ?? ""] } }, { signal }),
  );
  const current =
    listed ?? departed.value?.entries.find((entry) => entry.id === id) ?? (departed.error ? undefined : chosen?.entry);
  const rows = current && !listed ? entries.toSpliced(chosen?.index ?? 0, 0, current) : entries;
  const now = useNow(30_000);

  function choose(entry: Entry) {
    if (entry.id === id) return;
    setLast({ entry, index: entries.indexOf(entry) });
    setParams({ entry: entry.id });
  }
  useEffect(() => {
    if (last && !last.entry.read && isOperator()) reportFailure(mark(last.entry, { read: true }));
  }, [last]);
  function onKey(event: KeyboardEvent, entry: Entry) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const moveBy = (step: number) => {
      const next = rows[current ? rows.indexOf(entry) + step : 0];
      if (next) list.current?.select(next.id);
    };
    const command = triageFor(entry).find(({ key }) => key === event.key);
    if (!command && !["j", "k"].includes(event.key)) return;
    event.preventDefault();
    if (command) runCommand(command);
    if (!command || (event.key === "e" && current && !keepsAgentWaiting(entry))) moveBy(event.key === "k" ? -1 : 1);
  }

  if (rows.length === 0) return children;
  return (
    <div className="inbox">
      <RowList
        ref={list}
        label="Entries"
        rows={rows}
        keyOf={(entry) => entry.id}
        draw={(entry) => <Row entry={entry} now={now} />}
        onSelect={choose}
        onOpen={choose}
        onKey={onKey}
        onNearEnd={onNearEnd}
      />
      {current ? (
        <Detail key={current.id} entry={current} />
      ) : (
        <p className="empty inbox-detail inbox-hint">
          <span>
            Choose an entry, or go through them with <kbd>j</kbd> and <kbd>k</kbd>.
          </span>
        </p>
      )}
    </div>
  );
}

function Row({ entry, now }: { entry: Entry; now: number }) {
  const Icon = KINDS.get(entry.kind)?.icon ?? FileText;
  const over = entry.resolved || entry.dismissed;
  return (
    <div className="inbox-row">
      <Icon className={toneOf(entry)} />
      <span className={`truncate ${over ? "faint" : entry.read ? "muted" : "inbox-unread"}`}>{entry.title}</span>
      <span className="small faint">{age(now - millis(entry.time))}</span>
      <span className="truncate small faint">
        {[entry.resolved ? "Resolved" : entry.dismissed && "Dismissed", entry.source].filter(Boolean).join(" · ")}
      </span>
      <span className="row">
        {entry.saved && <Bookmark className="purple" aria-label="Saved" />}
        {!entry.read && !over && <Dot tone="purple" label="Unread" />}
      </span>
    </div>
  );
}
