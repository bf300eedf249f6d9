import type { Terminal } from "@proto/terminal_pb";
import { SquareTerminal, X } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { hosts, rowsOf, useTable } from "@/data/tables";
import { addCommands } from "@/shell/commands";
import { openPanel, useDock } from "@/shell/dock";
import { PanelLink } from "@/shell/PanelLink";
import { addToSlot } from "@/shell/slots";
import { IconButton } from "@/ui/Button";
import { confirmEnd, terminals, terminalTitle } from "./terminals";

const running = (all: Terminal[]) => all.filter(({ exitCode }) => exitCode === undefined);
const paramsOf = ({ hostId, id }: Terminal) => ({ host: hostId, terminal: id });

function RunningTerminals() {
  const shown = running(useTable(terminals).rows);
  const active = useDock((dock) => dock.active?.params.terminal);
  if (shown.length === 0) return null;
  return (
    <div>
      <h2>Terminals</h2>
      <ul aria-label="Terminals">
        {shown.map((terminal) => (
          <li key={terminal.id} className="side-line">
            <PanelLink
              name="terminal"
              params={paramsOf(terminal)}
              className="side-row"
              title={terminal.folder}
              aria-current={terminal.id === active ? "page" : undefined}
            >
              <SquareTerminal />
              <span className="truncate">{terminalTitle(terminal)}</span>
              <span className="end side-note" />
            </PanelLink>
            <span className="side-actions">
              <IconButton icon={X} label={`End ${terminalTitle(terminal)}`} onClick={() => confirmEnd(terminal)} />
            </span>
          </li>
        ))}
      </ul>
    </div>
  );
}

addToSlot("sidebar", function Terminals() {
  return useIsOperator() && <RunningTerminals />;
});

addCommands(() =>
  [
    ...running(rowsOf(terminals)).map((terminal) => ({
      title: terminalTitle(terminal),
      detail: terminal.folder,
      run: () => openPanel("terminal", paramsOf(terminal)),
    })),
    ...rowsOf(hosts)
      .filter((host) => host.online)
      .map(({ id, name }) => ({
        title: `New terminal on ${name}`,
        detail: "in the home folder",
        run: () => openPanel("terminal", { host: id }),
      })),
  ].map((command) => ({ ...command, group: "Terminals", icon: SquareTerminal, operator: true })),
);
