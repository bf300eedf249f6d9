import { Plus } from "lucide-react";
import { useId } from "react";
import { useIsOperator } from "@/api/device";
import { standingOf } from "@/data/hostWords";
import { hosts, useTable } from "@/data/tables";
import { addHost } from "@/hosts/open";
import { useLoads } from "@/hosts/useLoads";
import { dateTime, percent } from "@/lib/format";
import { PanelLink } from "@/shell/PanelLink";
import { IconButton } from "@/ui/Button";
import { Dot } from "@/ui/Status";

const SHOWN = 4;

export function SidebarHosts() {
  const heading = useId();
  const { rows } = useTable(hosts);
  const loads = useLoads(rows);
  const rest = rows.length > SHOWN + 1 ? rows.slice(SHOWN) : [];
  const away = rest.filter((host) => !host.online).length;
  return (
    <div>
      <div className="row side-heading">
        <h2 id={heading}>Hosts</h2>
        {useIsOperator() && <IconButton className="end" icon={Plus} label="Add a host" onClick={addHost} />}
      </div>
      <ul aria-labelledby={heading}>
        {rows.slice(0, rows.length - rest.length).map((host) => {
          const { text, tone } = standingOf(host);
          const cpu = loads.get(host.id)?.at(-1)?.cpuPercent;
          const seen = host.seenTime && !host.online ? `Last seen ${dateTime(host.seenTime)}` : undefined;
          return (
            <li key={host.id}>
              <PanelLink name="monitor" params={{ host: host.id }} className="side-row" title={seen}>
                <span className="side-mark">
                  <Dot tone={tone} label={host.online ? "Online" : undefined} />
                </span>
                <span className="truncate">{host.name}</span>
                <span className="end faint">{host.online ? cpu !== undefined && percent(cpu / 100) : text}</span>
              </PanelLink>
            </li>
          );
        })}
      </ul>
      {rest.length > 0 && (
        <PanelLink name="monitor" className="side-row side-more">
          {rest.length} more{away > 0 && `, ${away} offline`}
        </PanelLink>
      )}
    </div>
  );
}
