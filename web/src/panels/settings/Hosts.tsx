import type { Host } from "@proto/host_pb";
import { Plus } from "lucide-react";
import { standingOf } from "@/data/hostWords";
import { hosts, useTable } from "@/data/tables";
import { HostMenu } from "@/hosts/actions";
import { addHost } from "@/hosts/open";
import { UpgradeAdvice } from "@/hosts/UpgradeAdvice";
import { byteSize, dateTime, plural } from "@/lib/format";
import { Mechanism, Shortfall } from "@/sandbox/HostSupport";
import { Button } from "@/ui/Button";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { Dot } from "@/ui/Status";
import { Network } from "./Network";

function HostRow({ host }: { host: Host }) {
  const { text, tone } = standingOf(host);
  const facts = [
    host.online || !host.seenTime ? text : `${text}, last seen ${dateTime(host.seenTime)}`,
    host.version && `${host.platform}, Truss ${host.version}`,
    host.cpuCount && `${plural(host.cpuCount, "processor")}, ${byteSize(Number(host.memorySize))}`,
    host.maxCards && `${plural(host.maxCards, "card")} at once`,
    host.harnesses.join(", "),
  ];
  return (
    <ListRow
      icon={<Dot tone={tone} />}
      title={host.local ? `${host.name} (the hub's machine)` : host.name}
      detail={facts.filter(Boolean).join(" · ")}
      actions={<HostMenu host={host} />}
    >
      <UpgradeAdvice host={host} />
      <Mechanism host={host} />
      <Shortfall host={host} />
      {host.labels.length > 0 && (
        <span className="row wrap tags">
          {host.labels.map((label) => (
            <span key={label} className="tag truncate">
              {label}
            </span>
          ))}
        </span>
      )}
    </ListRow>
  );
}

export function Hosts() {
  return (
    <>
      <Section
        title="Hosts"
        description="The machines that run your agents."
        actions={
          <Button icon={Plus} onClick={addHost}>
            Add a host
          </Button>
        }
      >
        <List label="Hosts">
          {useTable(hosts).rows.map((host) => (
            <HostRow key={host.id} host={host} />
          ))}
        </List>
      </Section>
      <Network />
    </>
  );
}
