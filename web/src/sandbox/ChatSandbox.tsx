import { SandboxLevel } from "@proto/sandbox_pb";
import type { Session } from "@proto/session_pb";
import { hub } from "@/api/hub";
import { hosts, useRow } from "@/data/tables";
import { useTranscript } from "@/data/useTranscript";
import { Dialog } from "@/ui/Dialog";
import { Loading } from "@/ui/Status";
import { GrantedOpenings } from "./GrantedOpenings";
import { Mechanism, Shortfall } from "./HostSupport";
import { useHolder } from "./holder";
import { LevelChoice } from "./LevelChoice";
import { levelOfNextTurn } from "./levels";
import { ReachedHosts } from "./ReachedHosts";
import { wordsFor } from "./words";

function Terms({ session }: { session: Session }) {
  const { id: sessionId, reachedHosts } = session;
  const level = levelOfNextTurn(session);
  const host = useRow(hosts, session.hostId);
  const holder = useHolder(session);
  return (
    <>
      <LevelChoice
        value={level}
        host={host}
        onChange={(sandbox) => hub.sessions.updateSession({ sessionId, sandbox })}
      />
      {level !== session.sandbox && (
        <p className="small orange" role="status">
          Until its agent is started again, that runs at the level “{wordsFor(session.sandbox)?.name}”.
        </p>
      )}
      {host && <Shortfall host={host} />}
      {level !== SandboxLevel.OFF && <GrantedOpenings holder={holder} />}
      {(level === SandboxLevel.NETWORK || reachedHosts.length > 0) && (
        <ReachedHosts reached={reachedHosts} holder={holder} />
      )}
      {host && level !== SandboxLevel.OFF && <Mechanism host={host} />}
    </>
  );
}

export default function ChatSandbox({ sessionId }: { sessionId: string }) {
  // The list of chats leaves out the hosts that each has reached.
  const [, { session, deleted, error }] = useTranscript(sessionId);
  return (
    <Dialog title="Sandbox" description="What this chat's agent, and all that it starts, may do." wide>
      {deleted && <p className="muted">This chat was deleted.</p>}
      {!deleted && (session ? <Terms session={session} /> : <Loading what="the chat" error={error} />)}
    </Dialog>
  );
}
