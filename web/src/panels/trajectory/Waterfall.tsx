import { ItemStatus } from "@proto/item_pb";
import { type CSSProperties, memo, type Ref, useEffect, useEffectEvent, useRef, useState } from "react";
import { promptTokens, tokens } from "@/insight/calls";
import { Unreported } from "@/insight/figures";
import { duration } from "@/lib/format";
import { RowList, type RowListHandle } from "@/projects/RowList";
import { costOf } from "@/sessions/status";
import { isUnderWay, outcomeOf, subjectOf, verbOf } from "@/sessions/tools";
import { Spinner } from "@/ui/Status";
import { type CallRow, hasFailed, type Row, type ToolRow } from "./rows";

const SHORTEST_AXIS_MS = 10;

interface Props {
  list: Ref<RowListHandle>;
  rows: Row[];
  selected?: Row;
  /** At 1 the axis spans the rows in view. It grows and shrinks about the selected row. */
  zoom: number;
  onZoom: (factor: number) => void;
  onSelect: (row: Row) => void;
  onAtEnd: (atEnd: boolean) => void;
}

export function Waterfall({ list, rows, selected, zoom, onZoom, onSelect, onAtEnd }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [[first, last], setRange] = useState([0, 30]);
  const inView = rows.slice(first, last + 1);
  const start = Math.min(...inView.map((row) => row.from));
  const fitted = Math.max(...inView.map((row) => row.from + row.length - start), SHORTEST_AXIS_MS);
  const about = selected && inView.includes(selected) ? selected.from : start;
  const span = fitted / zoom;
  const from = inView.length > 0 ? Math.max(about - (about - start) / zoom, 0) : 0;

  const zoomed = useEffectEvent(onZoom);
  useEffect(() => {
    // React's own wheel listeners are passive, and could not stop the page from zooming.
    const listening = new AbortController();
    const onWheel = (event: WheelEvent) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoomed(Math.exp(-event.deltaY / 200));
    };
    box.current?.addEventListener("wheel", onWheel, { passive: false, signal: listening.signal });
    return () => listening.abort();
  }, []);

  return (
    <div ref={box} className="waterfall" style={{ "--from": from, "--span": span } as CSSProperties}>
      <div className="waterfall-row waterfall-head" aria-hidden>
        <span>Call</span>
        <span>Status</span>
        <span className="waterfall-usual">In</span>
        <span className="waterfall-wide">Cached</span>
        <span className="waterfall-usual">Out</span>
        <span className="waterfall-roomy">Cost</span>
        <span className="waterfall-wide">First</span>
        <span>Time</span>
        <span className="waterfall-axis" title="Long waits between calls are left out">
          <span>{from > 0 ? duration(from) : "0"}</span>
          <span>{duration(from + span)}</span>
        </span>
      </div>
      <RowList
        ref={list}
        label="Calls"
        rows={rows}
        keyOf={(row) => row.item.id}
        draw={(row) => <Cells row={row} />}
        onOpen={onSelect}
        onSelect={onSelect}
        onRange={(top, bottom) => {
          if (top !== first || bottom !== last) setRange([top, bottom]);
          onAtEnd(bottom >= rows.length - 1);
        }}
      />
    </div>
  );
}

const Cells = memo(function Cells({ row }: { row: Row }) {
  const waited = row.type === "call" && row.length ? (row.call.firstTokenMs ?? 0) / row.length : 0;
  const bar = { "--at": row.from, "--length": row.length, "--waited": `${waited * 100}%` } as CSSProperties;
  return (
    <div className="waterfall-row">
      {row.type === "call" ? <CallCells row={row} /> : <ToolCells row={row} />}
      <span className="waterfall-lane">
        <i
          className={hasFailed(row) ? "red" : row.type === "call" ? "purple" : "cyan"}
          data-type={row.type}
          style={bar}
        />
      </span>
    </div>
  );
});

function CallCells({ row: { item, call, number, retryOf, subagent } }: { row: CallRow }) {
  const time = (ms?: number) => (ms === undefined ? <Unreported /> : duration(ms));
  const outcome = outcomeOf(item);
  const status = call.error
    ? (call.httpStatus ?? 0) >= 300
      ? call.httpStatus
      : "failed"
    : (outcome?.text ?? call.httpStatus ?? "done");
  return (
    <>
      <span className="truncate" title={call.model}>
        {number} {retryOf && <span className="orange">retry of {retryOf} </span>}
        {call.side && <span className="muted">side call </span>}
        {subagent && <span className="pink">{subagent} </span>}
        {call.model}
      </span>
      <span className={`truncate ${call.error ? "red" : (outcome?.tone ?? "green")}`}>
        {isUnderWay(item) ? <Spinner /> : status}
      </span>
      <span className="waterfall-usual">{tokens(promptTokens(call)) ?? <Unreported />}</span>
      <span className="waterfall-wide">{tokens(call.cachedTokens) ?? <Unreported />}</span>
      <span className="waterfall-usual">{tokens(call.outputTokens) ?? <Unreported />}</span>
      <span className="waterfall-roomy">{costOf(call) || <Unreported />}</span>
      <span className="waterfall-wide">{time(call.firstTokenMs)}</span>
      <span>{time(call.durationMs)}</span>
    </>
  );
}

function ToolCells({ row: { item, tool, approval, length } }: { row: ToolRow }) {
  const outcome = outcomeOf(item, approval);
  const waiting = item.status === ItemStatus.PENDING;
  return (
    <>
      <span className="truncate muted waterfall-tool" title={tool.title}>
        {verbOf(tool)} {subjectOf(tool)}
      </span>
      <span className={`truncate ${outcome?.tone ?? "orange"}`}>
        {outcome?.text.split(",")[0] ?? (waiting ? "waits" : isUnderWay(item) && <Spinner />)}
      </span>
      <span className="waterfall-usual" />
      <span className="waterfall-wide" />
      <span className="waterfall-usual" />
      <span className="waterfall-roomy" />
      <span className="waterfall-wide" />
      <span className="muted">{length > 0 && duration(length)}</span>
    </>
  );
}
