import { ApprovalState } from "@proto/approval_pb";
import { HostState } from "@proto/host_pb";
import type { Session } from "@proto/session_pb";
import { type Turn, TurnState } from "@proto/turn_pb";
import { ArrowDown, Check, Pencil, RotateCcw, Square, TextCursor } from "lucide-react";
import { type DragEvent, useEffect, useRef, useState } from "react";
import { hub } from "@/api/hub";
import { absenceOf } from "@/data/hostWords";
import type { Outline } from "@/data/Transcript";
import { hosts, useHarnessOf, useRow } from "@/data/tables";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { shortPath } from "@/lib/format";
import { usePage } from "@/lib/page";
import { lacks, levelOfNextTurn } from "@/sandbox/levels";
import { type Command, useCommands } from "@/shell/commands";
import { useReading } from "@/shell/current";
import { onDemand } from "@/shell/onDemand";
import { usePanel } from "@/shell/panel";
import { Dot } from "@/ui/Status";
import { useAim } from "@/ui/slips";
import { reportFailure } from "@/ui/Toasts";
import { Composer, stopTurn } from "./composer/Composer";
import { useUploads } from "./composer/useUploads";
import { useChat } from "./context";
import { Log, type LogHandle } from "./log/Log";
import type { Target } from "./log/useJump";
import { RewordingBanner } from "./rewind/RewordingBanner";
import { reword } from "./rewind/rewording";

const HeldByBudget = onDemand(() => import("@/insight/HeldByBudget"));
const Offered = onDemand(() => import("@/previews/Offered"));
const SandboxRefusal = onDemand(() => import("./SandboxRefusal"));

interface ConversationProps {
  session: Session;
  outline: Outline;
  target?: Target;
}

/** The transcript with the composer under it. */
export function Conversation({ session, outline, target }: ConversationProps) {
  const chat = useChat();
  const { operator } = chat;
  const { active } = usePanel();
  const log = useRef<LogHandle>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const uploads = useUploads(session.id);
  const [dragging, setDragging] = useState(false);
  useMarkRead(session);
  useCatchUp(session);

  useEffect(() => {
    // A keyboard on a screen would cover the chat, and a click inside the chat has chosen where the focus goes.
    const input = field.current;
    if (!active || matchMedia("(pointer: coarse)").matches || input?.closest(".panel")?.matches(":focus-within"))
      return;
    if (!document.activeElement?.closest("[role=dialog]")) input?.focus({ preventScroll: true });
  }, [active]);

  const asked = outline.items.find(({ kind }) => kind.case === "approval" && kind.value.state === ApprovalState.OPEN);
  const meansRequest = useAim(asked?.id);
  const meansTurn = useAim(session.activeTurnId);
  function allow() {
    if (document.activeElement?.closest(".approval") || !meansRequest()) return;
    log.current?.allowInView();
    field.current?.focus();
  }
  const last = outline.turns.findLast(
    ({ prompt, startTime, state }) => prompt?.text && (startTime || state === TurnState.SENT),
  );
  function rewindTo(turn: Turn, again: boolean) {
    log.current?.toTurn(turn);
    reword(turn, again);
  }
  const group = "This chat";
  const commands: (Command | false)[] = [
    session.openApprovals > 0 && {
      title: "Allow the request",
      group,
      icon: Check,
      shortcut: "Mod+Enter",
      operator: true,
      run: allow,
    },
    session.activeTurnId !== "" && {
      title: "Stop the turn",
      group,
      icon: Square,
      shortcut: "Mod+.",
      operator: true,
      run: () => meansTurn() && stopTurn(session),
    },
    !!last && {
      title: "Edit the last prompt and rewind",
      group,
      icon: Pencil,
      operator: true,
      run: () => rewindTo(last, false),
    },
    !!last && {
      title: "Try the last prompt again",
      group,
      icon: RotateCcw,
      operator: true,
      run: () => rewindTo(last, true),
    },
    { title: "Write a message", group, icon: TextCursor, operator: true, run: () => field.current?.focus() },
    { title: "Jump to the latest", group, icon: ArrowDown, run: () => log.current?.toEnd() },
  ];
  useCommands(commands.filter((command) => command !== false));

  /** Says whether it is files that are dragged, and not a tab or some text. */
  function takes(event: DragEvent): boolean {
    const taken = operator && event.dataTransfer.types.includes("Files");
    if (taken) event.preventDefault();
    return taken;
  }
  const hasRows = outline.items.length > 0 || outline.hasOlder || outline.rewinds.length > 0;
  const blank = !hasRows && !session.activeTurnId && !session.importing;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the composer has a button that does the same
    <div
      className="chat"
      onDragOver={(event) => setDragging(takes(event))}
      onDragLeave={() => setDragging(false)}
      onDrop={(event) => {
        setDragging(false);
        // A prompt that is being edited takes what is dropped on it.
        if (!event.defaultPrevented && takes(event)) void uploads.add([...event.dataTransfer.files]);
      }}
    >
      <HostBanner session={session} />
      {operator && <Offered chat={chat} />}
      {operator && <RewordingBanner outline={outline} onShow={(turn) => log.current?.toTurn(turn)} />}
      {session.heldBy && <HeldByBudget session={session} />}
      {blank ? <Opening session={session} /> : <Log ref={log} outline={outline} target={target} />}
      {session.reviewing && session.archived ? (
        <p className="muted chat-footer">This review has ended, and its copy is gone. Ask for another to go on.</p>
      ) : operator ? (
        <Composer
          session={session}
          outline={outline}
          field={field}
          uploads={uploads}
          onSent={() => log.current?.toEnd()}
          onAllow={allow}
        />
      ) : (
        <p className="muted chat-footer">This browser can read the chat, but not write in it.</p>
      )}
      {dragging && <div className="chat-drop">Drop to attach</div>}
    </div>
  );
}

function useMarkRead({ id: sessionId, unread }: Session): void {
  const { operator } = useChat();
  const attended = usePage((page) => page.visible && page.focused);
  const inView = usePanel().visible && attended;
  useEffect(() => {
    useReading.setState({ [sessionId]: inView });
    return () => useReading.setState({ [sessionId]: false });
  }, [inView, sessionId]);
  const seen = inView && operator && unread;
  useEffect(() => {
    if (seen) reportFailure(hub.sessions.updateSession({ sessionId, unread: false }));
  }, [seen, sessionId]);
}

/** Coming back to a chat brings in the turns that were taken in its harness's own terminal meanwhile. */
function useCatchUp({ id: sessionId, handedOut }: Session): void {
  const { operator } = useChat();
  const attended = usePage((page) => page.visible && page.focused);
  const wanted = usePanel().active && operator && handedOut && attended;
  useEffect(() => {
    if (wanted) reportFailure(hub.sessions.catchUpSession({ sessionId }));
  }, [wanted, sessionId]);
}

function Opening({ session }: { session: Session }) {
  const { hostName, home } = useChat();
  const harness = useHarnessOf(session);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls in a low window, so the keyboard must reach it
    <div className="empty" tabIndex={0}>
      <span className="empty-icon">
        <HarnessBadge {...session} />
      </span>
      <h2>What should {harness?.title || session.harness} work on?</h2>
      <p>
        It runs on {hostName}, in <code>{shortPath(session.folder, { home })}</code>
      </p>
      {harness?.warning && <p className="orange">{harness.warning}</p>}
    </div>
  );
}

function HostBanner({ session }: { session: Session }) {
  const host = useRow(hosts, session.hostId);
  if (!host) return null;
  if (host.online) return lacks(host, levelOfNextTurn(session)) && <SandboxRefusal host={host} />;
  let outlook = "Messages are kept until it joins with a new code, from Settings → Hosts.";
  if (host.state === HostState.JOINED) outlook = "Messages and answers are kept until it returns.";
  if (host.state === HostState.REMOVED) outlook = "This chat can be read and exported.";
  return (
    <p className="row muted chat-banner" role="status">
      <Dot tone="orange" /> {host.name} {absenceOf(host)}. {outlook}
    </p>
  );
}
