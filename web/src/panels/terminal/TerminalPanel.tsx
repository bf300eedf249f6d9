import { CircleAlert } from "lucide-react";
import { useEffect, useState } from "react";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { useHost } from "@/harnesses/choosing";
import { newId } from "@/lib/ids";
import { OnHost } from "@/projects/states";
import { currentSession } from "@/shell/current";
import { type PanelProps, usePanel } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { Empty, Loading } from "@/ui/Status";
import { FONT } from "./Screen";
import { TerminalView } from "./TerminalView";

// xterm.js measures a character once, so the font must be there first.
await document.fonts.load(`${FONT.fontSize}px ${FONT.fontFamily}`).catch(console.info);

export default function TerminalPanel({ params: { terminal, host = "", folder } }: PanelProps<"terminal">) {
  if (terminal) return <TerminalView key={terminal} hostId={host} terminalId={terminal} />;
  return <NewTerminal hostId={host} folder={folder} />;
}

function NewTerminal(asked: { hostId: string; folder?: string }) {
  const [chat] = useState(() => (asked.hostId ? undefined : currentSession()));
  const [anyHost] = useHost();
  const hostId = asked.hostId || chat?.hostId || anyHost?.id || "";
  return (
    <OnHost hostId={hostId} what="a terminal">
      <Opening hostId={hostId} folder={asked.folder ?? chat?.folder} sessionId={chat?.id} />
    </OnHost>
  );
}

function Opening(where: { hostId: string; folder?: string; sessionId?: string }) {
  const { setParams } = usePanel();
  const [requestId, setRequestId] = useState(newId);
  const { value, error } = useRequest(requestId, () => hub.terminals.openTerminal({ ...where, requestId }));
  const opened = value?.terminal;
  useEffect(() => {
    if (opened) setParams({ host: opened.hostId, terminal: opened.id, folder: undefined });
  }, [opened, setParams]);
  if (!error) return <Loading what="a terminal" />;
  return (
    <Empty icon={CircleAlert} title="Could not open a terminal">
      <p className="verbatim">{error}</p>
      <Button onClick={() => setRequestId(newId())}>Try again</Button>
    </Empty>
  );
}
