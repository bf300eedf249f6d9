/** What a host can enforce, why not more, and the choice to go without. */

import type { Host } from "@proto/host_pb";
import { SandboxLevel } from "@proto/sandbox_pb";
import type { ReactNode } from "react";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { Button } from "@/ui/Button";
import { FormDialog, showDialogOnTop } from "@/ui/Dialog";
import { reportFailure } from "@/ui/Toasts";
import { lacks } from "./levels";
import "./sandbox.css";

const setUnconfined = ({ id: hostId }: Host, unconfined: boolean) => hub.hosts.updateHost({ hostId, unconfined });

function offerToGoWithout(host: Host): void {
  showDialogOnTop(
    <FormDialog
      title={`Run agents on ${host.name} with no sandbox?`}
      action="Run with no sandbox"
      danger
      onSubmit={() => setUnconfined(host, true)}
    >
      <p>Agents, set-up and checks there can do whatever you can: read your keys and logins, and change any file.</p>
      <p className="muted">That holds until it can enforce a sandbox, or you take it back in Settings → Hosts.</p>
    </FormDialog>,
  );
}

function GoingWithout({ host }: { host: Host }) {
  if (!host.unconfined) return <Button onClick={() => offerToGoWithout(host)}>Run with no sandbox…</Button>;
  return <Button onClick={() => reportFailure(setUnconfined(host, false))}>Require a sandbox</Button>;
}

/** Why the host lacks a level, and how to mend that. Nothing for one that has them all. `children` are more buttons. */
export function Shortfall({ host, children }: { host: Host; children?: ReactNode }) {
  const operator = useIsOperator();
  if (!lacks(host, SandboxLevel.NETWORK)) return null;
  const hasNone = lacks(host, SandboxLevel.FILES);
  const outcome = host.unconfined
    ? "Agents run unconfined there, and one that was given a level does not start."
    : "It starts no agent that should have one.";
  return (
    <div className="stack small sandbox-shortfall">
      <p className="verbatim">
        <b className={hasNone ? "red" : "orange"}>
          {hasNone ? `${host.name} cannot enforce a sandbox. ${outcome}` : `${host.name} cannot limit the network.`}
        </b>{" "}
        <span className="muted">{host.sandbox?.problem}</span>
      </p>
      {operator && (
        <div className="row wrap">
          {hasNone && !host.poolId && <GoingWithout key={`${host.unconfined}`} host={host} />}
          {children}
        </div>
      )}
    </div>
  );
}

/** How it confines, and where that holds less than it should. Nothing for a host that cannot. */
export function Mechanism({ host }: { host: Host }) {
  const { sandbox, name } = host;
  if (!sandbox?.levels.length) return null;
  const confined = lacks(host, SandboxLevel.NETWORK) ? "files" : "files and the network";
  return (
    <div className="small muted sandbox-mechanism">
      <p>
        {name} can confine {confined}, with {sandbox.mechanism}.
      </p>
      {sandbox.gaps.length > 0 && (
        <ul aria-label="Where it holds less">
          {sandbox.gaps.map((gap) => (
            <li key={gap}>{gap}</li>
          ))}
        </ul>
      )}
    </div>
  );
}
