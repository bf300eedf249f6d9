import type { Item } from "@proto/item_pb";
import { type CallItem, promptTokens } from "@/insight/calls";
import { SHARES } from "@/insight/figures";
import { compact } from "@/lib/format";
import { openPanel } from "@/shell/dock";
import "./Growth.css";

/** With more calls, a column stands for the largest of several. */
const MOST_COLUMNS = 120;

interface Props {
  sessionId: string;
  calls: CallItem[];
  compactions: Item[];
  size?: number;
}

const sizeOf = ({ call }: CallItem) => promptTokens(call) ?? 0;

export function Growth({ sessionId, calls, compactions, size }: Props) {
  const width = Math.ceil(calls.length / MOST_COLUMNS);
  const columns = Array.from({ length: Math.ceil(calls.length / width) }, (_, index) =>
    calls.slice(index * width, (index + 1) * width).reduce((most, each) => (sizeOf(each) > sizeOf(most) ? each : most)),
  );
  const peak = Math.max(...columns.map(sizeOf));
  const top = size && size < 3 * peak ? Math.max(size, peak) : peak;
  const compactedBefore = ({ item }: CallItem, index: number) =>
    compactions.some(({ position }) => position < item.position && position > (columns[index - 1]?.item.position ?? 0));
  return (
    <div>
      <p className="small faint">
        {compact(top)}
        {top === size && ", the window"}
      </p>
      <div
        className="growth"
        role="img"
        aria-label={`Prompt tokens of ${calls.length} calls, at most ${compact(peak)}`}
      >
        {columns.map((each, index) => (
          // biome-ignore lint/a11y: a shortcut for the pointer; the trajectory lists the same calls for the keyboard
          <div
            key={each.item.id}
            title={`Call ${each.number}: ${compact(sizeOf(each))} tokens`}
            data-compacted={compactedBefore(each, index) || undefined}
            onClick={() => openPanel("trajectory", { session: sessionId, item: each.item.id })}
          >
            {each.call.shares ? (
              SHARES.map(([name, , tone]) => (
                <i
                  key={name}
                  className={tone}
                  style={{ height: `${((each.call.shares?.[name] ?? 0) / top) * 100}%` }}
                />
              ))
            ) : (
              <i className="muted" style={{ height: `${(sizeOf(each) / top) * 100}%` }} />
            )}
          </div>
        ))}
      </div>
      <p className="row small faint">
        call {calls[0]?.number}
        <span className="end">call {calls.at(-1)?.number}</span>
      </p>
    </div>
  );
}
