import type { Sample } from "@proto/vitals_pb";
import type { ReactNode } from "react";
import { byteSize, millis, percent } from "@/lib/format";
import type { Tone } from "@/ui/Status";

export const size = (bytes: bigint | number) => byteSize(Math.round(Number(bytes))).replace(/bytes?/, "B");
export const rate = (bytes: number) => `${size(bytes)}/s`;
export const toneOf = (share: number, usual: Tone): Tone => (share > 0.9 ? "red" : share > 0.75 ? "orange" : usual);
export const memoryShare = (sample: Sample) => Number(sample.memoryUsed) / Number(sample.memorySize);

interface SparklineProps {
  samples: Sample[];
  /** The most milliseconds to show. Samples come at two paces, so each is placed by its time. */
  span: number;
  lines: [tone: Tone, value: (sample: Sample) => number][];
  /** The value at the top. By default, the highest there is. */
  top?: number;
}

export function Sparkline({ samples, span, lines, top }: SparklineProps) {
  const end = millis(samples.at(-1)?.time);
  const highest = top ?? Math.max(1024, ...lines.flatMap(([, value]) => samples.map(value)));
  const shown = Math.min(span, Math.max(end - millis(samples[0]?.time), 30_000));
  const xs = samples.map((sample) => 100 - (100 * (end - millis(sample.time))) / shown);
  return (
    <svg className="sparkline" viewBox="0 0 100 30" preserveAspectRatio="none" aria-hidden>
      {lines.map(([tone, value]) => {
        const points = samples.map((sample, index) => `${xs[index]},${29 - (28 * value(sample)) / highest}`).join(" ");
        return (
          <g key={tone} className={tone}>
            <polygon points={`${xs[0] ?? 100},30 ${points} 100,30`} />
            <polyline points={points} />
          </g>
        );
      })}
    </svg>
  );
}

function Gauge({ label, share, tone }: { label: string; share: number; tone: Tone }) {
  return (
    <svg
      className={`gauge ${toneOf(share, tone)}`}
      viewBox="0 0 40 40"
      role="img"
      aria-label={`${label}: ${percent(share)}`}
    >
      <circle cx={20} cy={20} r={16} />
      <circle cx={20} cy={20} r={16} pathLength={1} strokeDasharray={`${share} 1`} />
    </svg>
  );
}

interface TileProps {
  title: string;
  figure: ReactNode;
  note: ReactNode;
  gauge?: { share: number; tone: Tone };
  children: ReactNode;
}

export function Tile({ title, figure, note, gauge, children }: TileProps) {
  return (
    <section className="box monitor-tile" aria-label={title}>
      <header className="row">
        <div>
          <h3 className="small muted">{title}</h3>
          <p className="monitor-figure">{figure}</p>
          <p className="small faint">{note}</p>
        </div>
        {gauge && <Gauge label={title} {...gauge} />}
      </header>
      {children}
    </section>
  );
}
