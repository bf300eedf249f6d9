import { MessageSquare } from "lucide-react";
import { useEffect, useMemo } from "react";
import { sessions, useRow } from "@/data/tables";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { attentionOf, titleOf } from "@/sessions/status";
import { onDemand } from "@/shell/onDemand";
import { type PanelProps, usePanel, useTab } from "@/shell/panel";
import { Empty } from "@/ui/Status";
import { ChatScope } from "./ChatScope";
import { Conversation } from "./Conversation";
import { SubagentTranscript } from "./SubagentTranscript";
import { Screen } from "./screen/Screen";

const RewoundTranscript = onDemand(() => import("./RewoundTranscript"), "the chat");

/**
 * With `item` it opens at that item, and marks it and its `words`. With `subagent` it shows that subagent's own transcript,
 * and with `rewind` the turns that this set aside.
 * For a chat in a worktree, `view` is what stands beside it, and Changes there takes `checkpoint` and `path`;
 * Preview takes `preview` and `page`.
 */
export default function ChatPanel({ params }: PanelProps<"session" | "subagent" | "rewind">) {
  const { session: sessionId, subagent, rewind } = params;
  const { setParams } = usePanel();
  useSessionTab(sessionId, subagent ? "Subagent of " : rewind && "Rewound in ");
  // Each request to open the panel makes new params, so asking for the same item again goes there again.
  const target = useMemo(
    () =>
      params.item
        ? { itemId: params.item, words: params.words, onLeave: () => setParams({ item: undefined, words: undefined }) }
        : undefined,
    [params, setParams],
  );

  if (!sessionId) {
    return (
      <Empty icon={MessageSquare} title="No chat is chosen">
        <p>Pick one in the sidebar, or start a new one.</p>
      </Empty>
    );
  }
  if (subagent)
    return <SubagentTranscript sessionId={sessionId} rewindId={rewind} subagentId={subagent} target={target} />;
  if (rewind) return <RewoundTranscript sessionId={sessionId} rewindId={rewind} target={target} />;
  return (
    <ChatScope key={sessionId} sessionId={sessionId}>
      {(session, outline) =>
        session.id === sessionId ? (
          <Screen session={session} params={params}>
            <Conversation session={session} outline={outline} target={target} />
          </Screen>
        ) : (
          <UseWholeId sessionId={session.id} />
        )
      }
    </ChatScope>
  );
}

/** An address may hold just a prefix of the id, but changes can be watched only by the whole of it. */
function UseWholeId({ sessionId }: { sessionId: string }) {
  const { setParams } = usePanel();
  useEffect(() => setParams({ session: sessionId }), [setParams, sessionId]);
  return null;
}

/** `part` goes before the title, where the panel shows something other than the conversation. */
function useSessionTab(sessionId: string, part: string): void {
  const session = useRow(sessions, sessionId);
  const { hostId = "", harness } = session ?? {};
  const icon = useMemo(() => harness && <HarnessBadge hostId={hostId} harness={harness} />, [hostId, harness]);
  const title = session && `${part}${titleOf(session)}`;
  useTab({ title, icon, badge: session && !part ? attentionOf(session) : undefined });
}
