import type { GetVitalsResponse, Sample } from "@proto/vitals_pb";
import { Meter } from "@/insight/figures";
import { percent } from "@/lib/format";
import { Section } from "@/ui/Page";
import { memoryShare, rate, Sparkline, size, Tile, toneOf } from "./charts";

export function Tiles({ samples, span }: { samples: Sample[]; span: number }) {
  const now = samples.at(-1);
  if (!now) return null;
  const over = { samples, span };
  return (
    <div className="monitor-tiles">
      <Tile
        title="CPU"
        figure={percent(now.cpuPercent / 100)}
        note={`load ${now.load.toFixed(2)}`}
        gauge={{ share: now.cpuPercent / 100, tone: "purple" }}
      >
        <Sparkline {...over} top={100} lines={[["purple", (each) => each.cpuPercent]]} />
      </Tile>
      <Tile
        title="Memory"
        figure={size(now.memoryUsed)}
        note={`of ${size(now.memorySize)}`}
        gauge={{ share: memoryShare(now), tone: "cyan" }}
      >
        <Sparkline {...over} top={1} lines={[["cyan", memoryShare]]} />
      </Tile>
      <Tile
        title="Network"
        figure={`${rate(now.receiveRate)} in`}
        note={<span className="pink">{rate(now.sendRate)} out</span>}
      >
        <Sparkline
          {...over}
          lines={[
            ["green", (each) => each.receiveRate],
            ["pink", (each) => each.sendRate],
          ]}
        />
      </Tile>
      <Tile
        title="Disk"
        figure={`${rate(now.readRate)} read`}
        note={<span className="orange">{rate(now.writeRate)} written</span>}
      >
        <Sparkline
          {...over}
          lines={[
            ["green", (each) => each.readRate],
            ["orange", (each) => each.writeRate],
          ]}
        />
      </Tile>
    </div>
  );
}

function Meters({ rows }: { rows: [name: string, share: number, text: string][] }) {
  return (
    <dl className="monitor-meters">
      {rows.map(([name, share, text]) => (
        <div key={name}>
          <dt className="truncate" title={name}>
            {name}
          </dt>
          <dd>
            <Meter share={share} tone={toneOf(share, "purple")} />
          </dd>
          <dd className="muted">{text}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Parts({ vitals }: { vitals: GetVitalsResponse }) {
  const { cpu = 0, memory = 0, io = 0 } = vitals.history.at(-1)?.pressure ?? {};
  const stores = [...vitals.disks, { mount: "Swap", used: vitals.swapUsed, size: vitals.swapSize }];
  return (
    <div className="monitor-parts">
      <Section title="Cores">
        <ul className="monitor-cores">
          {vitals.corePercents.map((use, core) => (
            <li key={core} className={toneOf(use / 100, "purple")} title={`Core ${core}`}>
              <i style={{ height: `${use}%` }} />
              <span>{Math.round(use)}</span>
            </li>
          ))}
        </ul>
      </Section>
      <Section title="Pressure">
        {vitals.history.at(-1)?.pressure ? (
          <Meters
            rows={Object.entries({ CPU: cpu, Memory: memory, "I/O": io }).map(([name, waited]) => [
              name,
              waited / 100,
              `${waited.toFixed(1)}% waiting`,
            ])}
          />
        ) : (
          <p className="small faint">This system does not report it.</p>
        )}
      </Section>
      <Section title="Disks">
        <Meters
          rows={stores
            .filter((each) => each.size > 0)
            .map((each) => [
              each.mount,
              Number(each.used) / Number(each.size),
              `${size(each.used)} of ${size(each.size)}`,
            ])}
        />
      </Section>
      <Section title="Interfaces">
        <table className="data-table">
          <tbody>
            {vitals.interfaces.map(({ name, receiveRate, sendRate }) => (
              <tr key={name}>
                <th scope="row">{name}</th>
                <td>{rate(receiveRate)} in</td>
                <td>{rate(sendRate)} out</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Section>
    </div>
  );
}
