import type { Item } from "@proto/item_pb";
import { ExportFormat, type Session, SessionState } from "@proto/session_pb";
import { ChartNoAxesGantt, CircleAlert, Download, Scan, SearchX, ZoomIn, ZoomOut } from "lucide-react";
import { useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { useIsOperator } from "@/api/device";
import { cacheHitRate, promptTokens, sum, tokens } from "@/insight/calls";
import { ForSession } from "@/insight/ForSession";
import { Figures, TapSwitch } from "@/insight/figures";
import { duration } from "@/lib/format";
import { hasWords } from "@/lib/matching";
import { useNow } from "@/lib/useNow";
import type { RowListHandle } from "@/projects/RowList";
import { exportChat } from "@/sessions/actions";
import { costOf } from "@/sessions/status";
import { CommandItems } from "@/shell/CommandItems";
import { useCommands } from "@/shell/commands";
import { openPanel } from "@/shell/dock";
import { type PanelProps, usePanel } from "@/shell/panel";
import { IconButton } from "@/ui/Button";
import { Input } from "@/ui/Field";
import { Menu } from "@/ui/Menu";
import { Empty } from "@/ui/Status";
import { Detail } from "./Detail";
import { hasFailed, itemInChat, type Row, rowFor, rowsOf, wordsOf } from "./rows";
import "./Trajectory.css";
import { Waterfall } from "./Waterfall";

export default function Trajectory({ params }: PanelProps) {
  return (
    <ForSession params={params} what="its model calls">
      {(session, items) => <Calls session={session} items={items} wanted={params.item} />}
    </ForSession>
  );
}

function Totals({ session, rows }: { session: Session; rows: Row[] }) {
  const values = useMemo(() => {
    const calls = rows.flatMap((row) => (row.type === "call" ? row.call : []));
    const waits = calls.flatMap((call) => call.firstTokenMs ?? []).sort((a, b) => a - b);
    const median = waits[waits.length >> 1];
    return {
      "model calls": calls.length.toLocaleString("en"),
      "median first token": median === undefined ? undefined : duration(median),
      "tokens in": tokens(sum(calls.map(promptTokens))),
      "from cache": cacheHitRate(calls),
    };
  }, [rows]);
  return (
    <Figures
      values={{ ...values, [session.costEstimated ? "cost, at list prices" : "cost"]: costOf(session) || undefined }}
    />
  );
}

function Calls({ session, items, wanted }: { session: Session; items: Item[]; wanted?: string }) {
  const { setParams, visible } = usePanel();
  const now = useNow(visible && session.state === SessionState.WORKING ? 1000 : 3_600_000);
  const all = useMemo(() => rowsOf(items, Math.max(now, Date.now())), [items, now]);
  const [query, setQuery] = useState("");
  const [onlyFailed, setOnlyFailed] = useState(false);
  const [zoom, setZoom] = useState(1);
  const [selectedId, setSelectedId] = useState("");
  const list = useRef<RowListHandle>(null);
  const atEnd = useRef(!wanted);
  const rows = useMemo(
    () => all.filter((row) => (!onlyFailed || hasFailed(row)) && (!query || hasWords(wordsOf(row), query))),
    [all, query, onlyFailed],
  );
  const selected = rows.find((row) => row.item.id === selectedId);

  function select(row: Row | undefined) {
    setQuery("");
    setOnlyFailed(false);
    setSelectedId(row?.item.id ?? "");
  }
  const goTo = useEffectEvent((itemId: string) => {
    const item = items.find(({ id }) => id === itemId);
    select(item && rowFor(all, item));
    setParams({ item: undefined });
  });
  useEffect(() => {
    if (wanted) goTo(wanted);
  }, [wanted]);
  // The detail takes half of the room, which may have been where its row was.
  useEffect(() => {
    const frame = requestAnimationFrame(() => requestAnimationFrame(() => list.current?.select(selectedId)));
    return () => cancelAnimationFrame(frame);
  }, [selectedId]);
  const following = !selected && rows.length;
  useEffect(() => {
    if (following && atEnd.current) list.current?.toEnd();
  }, [following]);

  const zoomBy = (factor: number) => setZoom((last) => Math.min(Math.max(last * factor, 1 / 4096), 4096));
  const group = "Trajectory";
  const har = {
    title: "Export the tapped calls as HAR",
    group,
    icon: Download,
    run: () => exportChat(session, ExportFormat.HAR, "har"),
  };
  const exports = [
    ...(useIsOperator() ? [har] : []),
    {
      title: "Export as OTLP traces",
      group,
      icon: Download,
      run: () => exportChat(session, ExportFormat.OTLP, "otlp.json"),
    },
  ];
  useCommands(exports);

  if (!all.some((row) => row.type === "call")) {
    const waiting = session.tap || session.capabilities?.calls;
    return (
      <Empty
        icon={ChartNoAxesGantt}
        title={waiting ? "No model calls yet" : `${session.harness} does not report its calls`}
      >
        <p>
          {waiting
            ? "Each one gets a row here as it starts."
            : "The model tap can record them, with each request and response."}
        </p>
        <TapSwitch session={session} wordy />
      </Empty>
    );
  }
  return (
    <>
      <header className="trajectory-totals">
        <Totals session={session} rows={all} />
      </header>
      <div className="row tool-bar filters">
        <Input
          type="search"
          aria-label="Filter the calls"
          placeholder="Filter"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
        <IconButton
          icon={CircleAlert}
          label="Only failures"
          aria-pressed={onlyFailed}
          onClick={() => setOnlyFailed(!onlyFailed)}
        />
        <IconButton data-repeats icon={ZoomOut} label="Zoom out" onClick={() => zoomBy(0.5)} />
        <IconButton data-repeats icon={ZoomIn} label="Zoom in" onClick={() => zoomBy(2)} />
        <IconButton icon={Scan} label="Fit the rows in view" disabled={zoom === 1} onClick={() => setZoom(1)} />
        <Menu align="end" trigger={<IconButton icon={Download} label="Export" />}>
          <CommandItems commands={exports} />
        </Menu>
        <TapSwitch session={session} />
      </div>
      {rows.length === 0 ? (
        <Empty icon={SearchX} title="No call matches" />
      ) : (
        <Waterfall
          list={list}
          rows={rows}
          selected={selected}
          zoom={zoom}
          onZoom={zoomBy}
          onSelect={(row) => setSelectedId(row.item.id)}
          onAtEnd={(value) => {
            atEnd.current = value;
          }}
        />
      )}
      {selected && (
        <Detail
          session={session}
          row={selected}
          numberOf={(id) => all.flatMap((row) => (row.type === "call" && row.item.id === id ? row.number : []))[0]}
          onPick={(id) => select(all.find((row) => row.item.id === id))}
          onShowInChat={() => openPanel("chat", { session: session.id, item: itemInChat(items, selected)?.id })}
          onClose={() => setSelectedId("")}
        />
      )}
    </>
  );
}
