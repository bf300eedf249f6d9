import { type Preview, PreviewState } from "@proto/preview_pb";
import type { Session } from "@proto/session_pb";
import { CircleAlert, CircleStop, Hourglass, Play } from "lucide-react";
import { styled } from "@/text/ansi";
import { Button } from "@/ui/Button";
import { Empty, ErrorText } from "@/ui/Status";
import type { Server } from "./commands";
import { TellButton } from "./TellButton";
import { isOffered, labelOf } from "./words";

const LINES_TOLD = 60;

interface Props {
  preview: Preview;
  server: Server;
  chat?: Session;
  log: string;
}

function endOf(log: string): string {
  const pieces = styled(log).map(({ text }) => text);
  return pieces.join("").split("\n").slice(-LINES_TOLD).join("\n");
}

/** Stands where the page would be. */
export function NotRunning({ preview, server, chat, log }: Props) {
  const { state, why, command } = preview;
  const name = labelOf(preview);
  if (state === PreviewState.STARTING || (server.waking && !server.error)) {
    return (
      <Empty icon={Hourglass} title={`Starting ${name}…`}>
        <p role="status">{why || "Its page shows as soon as it answers."}</p>
        <p className="mono faint">{command}</p>
        <ErrorText>{server.error}</ErrorText>
      </Empty>
    );
  }
  const exited = state === PreviewState.EXITED;
  return (
    <Empty icon={exited ? CircleAlert : CircleStop} title={exited ? `${name} has exited` : `${name} is stopped`}>
      {why && <p className="verbatim">{why}</p>}
      <p className="mono faint">{command}</p>
      <ErrorText>{server.error}</ErrorText>
      <div className="row wrap">
        {!isOffered(preview) && (
          <Button variant="primary" icon={Play} busy={server.busy} disabled={!server.online} onClick={server.start}>
            {exited ? "Start again" : "Start"}
          </Button>
        )}
        {exited && log && (
          <TellButton
            key={preview.terminalId}
            chat={chat}
            preview={preview}
            said={() => ({ note: "The preview's server has exited. Find out why, and mend it.", log: endOf(log) })}
          />
        )}
      </div>
    </Empty>
  );
}
