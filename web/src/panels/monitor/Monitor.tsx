import type { Host } from "@proto/host_pb";
import { type Sample, VitalsService } from "@proto/vitals_pb";
import { Plus, ServerOff } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { clientOf } from "@/api/hub";
import { standingOf } from "@/data/hostWords";
import { hosts, useTable } from "@/data/tables";
import { usePolled } from "@/data/usePolled";
import { HostMenu } from "@/hosts/actions";
import { addHost } from "@/hosts/open";
import { UpgradeAdvice } from "@/hosts/UpgradeAdvice";
import { useLoads } from "@/hosts/useLoads";
import { age, dateTime, millis, percent, plural } from "@/lib/format";
import { type PanelProps, usePanel } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { Page } from "@/ui/Page";
import { Segments } from "@/ui/Segments";
import { Dot, Empty, Loading } from "@/ui/Status";
import { Sparkline } from "./charts";
import { Parts, Tiles } from "./Machine";
import "./Monitor.css";
import { SessionTrees, TopProcesses } from "./Processes";

const vitalsService = clientOf(VitalsService);
const SPANS = { "300": "5 min", "3600": "1 h", "21600": "6 h" };
const POLL_MS = 2000;
const LOADS_SPAN_MS = 600_000;

export default function Monitor({ params }: PanelProps) {
  const { setParams, visible } = usePanel();
  const { rows, loaded, error } = useTable(hosts);
  const loads = useLoads(rows, visible);
  const operator = useIsOperator();
  const host = rows.find((each) => each.id === params.host) ?? rows[0];
  if (!loaded || !host) return <Loading what="hosts" error={error} />;
  const samples = loads.get(host.id) ?? [];
  return (
    <Page>
      <div className="row wrap monitor-chips">
        {rows.map((each) => (
          <Chip
            key={each.id}
            host={each}
            samples={loads.get(each.id)}
            chosen={each === host}
            onChoose={() => setParams({ host: each.id })}
          />
        ))}
        {operator && (
          <Button variant="quiet" icon={Plus} onClick={addHost}>
            Add a host
          </Button>
        )}
      </div>
      {!host.online ? (
        <Empty
          icon={ServerOff}
          title={host.upgrade ? `${host.name} needs an upgrade` : `${host.name} is ${standingOf(host).text}`}
        >
          <p>{host.seenTime ? `It was last seen ${dateTime(host.seenTime)}.` : "Its node has not linked yet."}</p>
          <UpgradeAdvice host={host} />
          {operator && <HostMenu host={host} />}
        </Empty>
      ) : operator ? (
        <Detail
          host={host}
          span={params.span && Object.hasOwn(SPANS, params.span) ? (params.span as keyof typeof SPANS) : "300"}
        />
      ) : (
        samples.length > 0 && <Tiles samples={samples} span={LOADS_SPAN_MS} />
      )}
    </Page>
  );
}

function Chip({
  host,
  samples = [],
  chosen,
  onChoose,
}: {
  host: Host;
  samples?: Sample[];
  chosen: boolean;
  onChoose: () => void;
}) {
  const { text, tone } = standingOf(host);
  const now = host.online ? samples.at(-1) : undefined;
  return (
    <button type="button" className="row monitor-chip" aria-pressed={chosen} onClick={onChoose}>
      <Dot tone={tone} />
      <span className="truncate">{host.name}</span>
      {now && (
        <Sparkline samples={samples} span={LOADS_SPAN_MS} top={100} lines={[["purple", (each) => each.cpuPercent]]} />
      )}
      <span className="small faint">{now ? percent(now.cpuPercent / 100) : text}</span>
    </button>
  );
}

function Detail({ host, span }: { host: Host; span: keyof typeof SPANS }) {
  const { setParams, visible } = usePanel();
  const request = { hostId: host.id, spanSeconds: Number(span) };
  const { value: vitals, error } = usePolled(
    `${host.id} ${span}`,
    (signal) => vitalsService.getVitals(request, { signal }),
    POLL_MS,
    visible,
  );
  if (!vitals) return <Loading what="its vitals" error={error} />;
  const up = age(millis(vitals.history.at(-1)?.time) - millis(vitals.bootTime));
  return (
    <>
      <div className="stack">
        <header className="row wrap">
          <div className="monitor-heading">
            <h2 className="page-title">{host.name}</h2>
            <p className="small muted">
              {[host.platform, plural(host.cpuCount, "processor"), up !== "now" && `up ${up}`, `Truss ${host.version}`]
                .filter(Boolean)
                .join(" · ")}
            </p>
          </div>
          <Segments label="History" value={span} choices={SPANS} onChange={(span) => setParams({ span })} />
          <HostMenu host={host} />
        </header>
        <Tiles samples={vitals.history} span={Number(span) * 1000} />
      </div>
      <SessionTrees vitals={vitals} />
      <Parts vitals={vitals} />
      <TopProcesses vitals={vitals} />
    </>
  );
}
