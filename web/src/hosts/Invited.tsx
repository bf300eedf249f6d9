import { HostState, type Invitation } from "@proto/host_pb";
import { CircleCheck, TriangleAlert } from "lucide-react";
import { hosts, useRow } from "@/data/tables";
import { dateTime } from "@/lib/format";
import { newChat } from "@/sessions/actions";
import { Button } from "@/ui/Button";
import { ShellCommand } from "@/ui/Copy";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { Spinner } from "@/ui/Status";
import "./hosts.css";

export function Warnings({ sentences }: { sentences: string[] }) {
  return sentences.map((sentence) => (
    <p key={sentence} className="host-warning orange small" role="alert">
      <TriangleAlert />
      {sentence.replaceAll("`", "")}
    </p>
  ));
}

/** The line to paste, until its node arrives. */
export function Invited({ hostId, name, invitation }: { hostId: string; name: string; invitation: Invitation }) {
  const host = useRow(hosts, hostId);
  const joined = host?.state === HostState.JOINED;
  const arrived = joined && host.online;
  return (
    <Dialog
      title={`Paste this on ${name}`}
      description="It installs the node for that user, joins this hub and starts a service. It needs Python 3.11 or uv."
      wide
    >
      {!arrived && (
        <>
          <ShellCommand>{invitation.installLine}</ShellCommand>
          <Warnings sentences={invitation.warnings} />
          <details className="small">
            <summary className="faint">Truss is installed there already</summary>
            <ShellCommand>{`truss-node join ${invitation.code}`}</ShellCommand>
          </details>
        </>
      )}
      <div className={`box row host-arrival ${arrived ? "green" : "muted"}`} role="status" data-arrived={arrived}>
        {arrived ? <CircleCheck /> : <Spinner />}
        {arrived ? (
          <span>
            <b>{name} is online.</b> {host.platform}, with {host.harnesses.join(", ") || "no harness yet"}.
          </span>
        ) : joined ? (
          `${name} has joined. Its node is starting…`
        ) : (
          `Waiting for ${name}. The code works once, until ${dateTime(invitation.expireTime)}.`
        )}
      </div>
      <footer className="row end">
        <Button onClick={closeDialog}>{arrived ? "Done" : "Finish later"}</Button>
        {arrived && (
          <Button variant="primary" onClick={() => newChat({ hostId })}>
            Start a chat there
          </Button>
        )}
      </footer>
    </Dialog>
  );
}
