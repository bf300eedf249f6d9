import { AppWindow, X } from "lucide-react";
import { useTable } from "@/data/tables";
import { millis } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { previews } from "./api";
import { keep, useKept } from "./kept";
import { type ChatNamed, showBeside } from "./open";
import { isOffered, isUp } from "./words";

/** In a chat: the ports that its agent has opened. */
export default function Offered({ chat }: { chat: ChatNamed }) {
  const kept = useKept().byId;
  const offered = useTable(previews).rows.filter(
    (each) => isOffered(each) && isUp(each) && each.sessionId === chat.sessionId,
  );
  const waiting = offered.filter(({ id, startTime }) => kept[id]?.dismissed !== millis(startTime));
  if (waiting.length === 0) return null;
  function dismiss() {
    for (const { id, startTime } of waiting) keep(id, { dismissed: millis(startTime) });
  }
  return (
    <div className="row wrap muted chat-banner" role="status">
      <AppWindow className="purple" />
      {waiting.length === 1 ? "The agent has started a server." : "The agent has started servers."}
      {waiting.map((preview) => (
        <Button key={preview.id} variant="chip" title={preview.command} onClick={() => showBeside(chat, preview)}>
          Show port {preview.port}
        </Button>
      ))}
      <IconButton icon={X} label="Dismiss the offer" className="end" onClick={dismiss} />
    </div>
  );
}
