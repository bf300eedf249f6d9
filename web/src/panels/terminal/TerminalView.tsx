import type { Terminal } from "@proto/terminal_pb";
import { CircleStop, CloudOff, Eraser, Power, Search } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { hosts, useRow } from "@/data/tables";
import { usePage } from "@/lib/page";
import { Note } from "@/projects/states";
import { useCommands } from "@/shell/commands";
import { usePanel, useTab } from "@/shell/panel";
import { Button, IconButton } from "@/ui/Button";
import { reportFailure } from "@/ui/Toasts";
import { FindBar } from "./FindBar";
import { Screen } from "./Screen";
import "./Terminal.css";
import { TouchKeys } from "./TouchKeys";
import { closeTerminal, confirmEnd, terminals, terminalTitle } from "./terminals";

function Ended({ hostId, terminal }: { hostId: string; terminal?: Terminal }) {
  const { close, setParams } = usePanel();
  const code = terminal?.exitCode;
  const how = code === undefined ? "" : code < 0 ? ` by signal ${-code}` : ` with status ${code}`;
  const again = () => setParams({ terminal: undefined, host: hostId, folder: terminal?.folder });
  const actions = (
    <>
      <Button onClick={again}>New terminal</Button>
      <Button onClick={() => (terminal ? reportFailure(closeTerminal(terminal).then(close)) : close())}>Close</Button>
    </>
  );
  return (
    <Note icon={CircleStop} tone="faint" actions={actions}>
      This terminal has ended{how}.
    </Note>
  );
}

export function TerminalView({ hostId, terminalId }: { hostId: string; terminalId: string }) {
  const { visible, active } = usePanel();
  const phone = usePage((page) => page.phone);
  const terminal = useRow(terminals, terminalId);
  const host = useRow(hosts, hostId);
  const box = useRef<HTMLDivElement>(null);
  const [screen, setScreen] = useState<Screen>();
  const [ended, setEnded] = useState(false);
  const [finding, setFinding] = useState(false);
  const { columns, rows } = terminal?.size ?? {};

  useEffect(() => {
    const made = new Screen(box.current as HTMLElement, { hostId, terminalId }, () => setEnded(true));
    setScreen(made);
    return () => made.dispose();
  }, [hostId, terminalId]);
  useEffect(() => screen?.setVisible(visible), [screen, visible]);
  useEffect(() => {
    if (columns && rows) screen?.adopt({ columns, rows });
  }, [screen, columns, rows]);
  useEffect(() => {
    if (active && visible && !finding && !document.querySelector("[role=menu]")) screen?.xterm.focus();
  }, [screen, active, visible, finding]);

  useTab({ title: terminal && `${terminalTitle(terminal)}${host && !host.local ? ` on ${host.name}` : ""}` });
  const group = "Terminal";
  useCommands([
    { title: "Find in this terminal", group, icon: Search, shortcut: "Mod+Shift+F", run: () => setFinding(true) },
    { title: "Clear this terminal", group, icon: Eraser, run: () => screen?.xterm.clear() },
    ...(terminal ? [{ title: "End this terminal…", group, icon: Power, run: () => confirmEnd(terminal) }] : []),
  ]);

  return (
    <div className="tool terminal-view">
      {host && !host.online && !ended && (
        <Note icon={CloudOff}>{host.name} is offline. What you type is sent when it is back.</Note>
      )}
      {ended && <Ended hostId={hostId} terminal={terminal} />}
      <div className="terminal-area">
        <div ref={box} className="terminal-box" />
        {screen && finding ? (
          <FindBar search={screen.search} onClose={() => setFinding(false)} />
        ) : (
          <div className="row terminal-actions">
            <IconButton icon={Search} label="Find in this terminal" onClick={() => setFinding(true)} />
            {terminal && !ended && (
              <IconButton icon={Power} label="End this terminal" onClick={() => confirmEnd(terminal)} />
            )}
          </div>
        )}
      </div>
      {phone && screen && <TouchKeys xterm={screen.xterm} />}
    </div>
  );
}
