import type { GetVitalsResponse, Process, SessionTree } from "@proto/vitals_pb";
import { type ReactNode, useState } from "react";
import { sessions, useRow } from "@/data/tables";
import { plural } from "@/lib/format";
import { PanelLink } from "@/shell/PanelLink";
import { revealed } from "@/text/invisible";
import { Section } from "@/ui/Page";
import { Segments } from "@/ui/Segments";
import { size } from "./charts";

const ORDERS = { cpu: "CPU", memory: "Memory" };
const SHOWN = 10;

function Table({ label, children }: { label: string; children: ReactNode }) {
  return (
    <table className="data-table" aria-label={label}>
      <thead>
        <tr>
          {["Process", "PID", "CPU", "Memory"].map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
      </thead>
      {children}
    </table>
  );
}

function withoutProgram(command: string, name: string): string {
  const [program = ""] = command.split(" ", 1);
  return `/${program}`.endsWith(`/${name}`) ? command.slice(program.length + 1) : command;
}

function Rows({ processes, indent = 0 }: { processes: Process[]; indent?: number }) {
  return processes.map(({ pid, name, command, cpuPercent, memory, depth }) => (
    <tr key={pid}>
      <th scope="row" title={command} style={{ paddingLeft: 14 * Math.min(depth + indent, 8) }}>
        {revealed(name)} <code className="faint">{revealed(withoutProgram(command, name))}</code>
      </th>
      <td className="faint">{pid}</td>
      <td>{cpuPercent.toFixed(0)}%</td>
      <td>{size(memory)}</td>
    </tr>
  ));
}

function Tree({ tree }: { tree: SessionTree }) {
  const session = useRow(sessions, tree.sessionId);
  return (
    <tbody>
      <tr className="monitor-session">
        <th scope="rowgroup">
          <PanelLink name="chat" params={{ session: tree.sessionId }} className="link">
            {session?.title || "New chat"}
          </PanelLink>{" "}
          <span className="faint">
            {session?.harness}, {plural(tree.processCount, "process", "processes")}
          </span>
        </th>
        <td />
        <td>{tree.cpuPercent.toFixed(0)}%</td>
        <td>{size(tree.memory)}</td>
      </tr>
      <Rows processes={tree.processes} indent={1} />
    </tbody>
  );
}

export function SessionTrees({ vitals }: { vitals: GetVitalsResponse }) {
  return (
    <Section title="Sessions" description="Each harness, with all that it started. 100% is one core.">
      {vitals.sessions.length > 0 ? (
        <Table label="Sessions' processes">
          {vitals.sessions.map((tree) => (
            <Tree key={tree.sessionId} tree={tree} />
          ))}
        </Table>
      ) : (
        <p className="small faint">No harness is running on this host.</p>
      )}
    </Section>
  );
}

export function TopProcesses({ vitals }: { vitals: GetVitalsResponse }) {
  const [order, setOrder] = useState<keyof typeof ORDERS>("cpu");
  const sorted = order === "cpu" ? vitals.top : vitals.top.toSorted((a, b) => Number(b.memory - a.memory));
  return (
    <Section
      title="Top processes"
      actions={<Segments label="Order" value={order} choices={ORDERS} onChange={setOrder} />}
    >
      <Table label="Top processes">
        <tbody>
          <Rows processes={sorted.slice(0, SHOWN)} />
        </tbody>
      </Table>
    </Section>
  );
}
