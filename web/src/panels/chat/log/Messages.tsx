import type { ChatMessage, Item } from "@proto/item_pb";
import { type Turn, TurnState } from "@proto/turn_pb";
import { ChartNoAxesGantt, History } from "lucide-react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { dateTime, duration } from "@/lib/format";
import { confirmRestore } from "@/projects/open";
import { forkChat } from "@/sessions/actions";
import { isUnderWay, timeTaken } from "@/sessions/tools";
import { openPanel } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { Output } from "@/text/Output";
import { IconButton } from "@/ui/Button";
import { CopyButton } from "@/ui/Copy";
import { reportFailure, toast } from "@/ui/Toasts";
import { AttachmentView } from "../Attachment";
import { draftOf } from "../composer/draft";
import { type Chat, useChat, useLive } from "../context";
import { Fold, type Folding } from "../Fold";
import { reword } from "../rewind/rewording";
import { asMarkdown, ItemText } from "./ItemText";

const RewindForm = onDemand(() => import("../rewind/RewindForm"));

const ENDED = [TurnState.COMPLETED, TurnState.FAILED, TurnState.CANCELLED, TurnState.INTERRUPTED];

export function UserMessage({ item, message, turn }: { item: Item; message: ChatMessage; turn?: Turn }) {
  const chat = useChat();
  const { text, heldSize, textSize } = useLive(item);
  const { session } = chat.transcript.outline;
  const rewording = draftOf(chat.sessionId).useStore(({ rewording }) =>
    chat.operator && rewording?.turnId === turn?.id ? rewording : undefined,
  );
  const ended = !!turn && ENDED.includes(turn.state);
  return (
    <div className="chat-prompt">
      {(!rewording || rewording.again) && (
        <div className="chat-bubble">
          {message.steered && <p className="small purple">Steered</p>}
          {turn?.elsewhere && <p className="small muted">In its own terminal</p>}
          <ItemText item={item} draw={(text) => <Output text={text} />} />
          {message.attachments.length > 0 && (
            <div className="row wrap">
              {message.attachments.map((attachment, index) => (
                <AttachmentView key={index} attachment={attachment} />
              ))}
            </div>
          )}
        </div>
      )}
      {rewording && turn && <RewindForm turn={turn} rewording={rewording} />}
      <div className="row chat-prompt-bar" hidden={!!rewording}>
        <div className="row chat-actions">
          <span className="faint">{dateTime(item.createTime)}</span>
          {heldSize === textSize && <CopyButton text={text} label="Copy the prompt" />}
          <ShowCall item={item} />
          {chat.operator && ended && !session?.reviewing && (
            <IconButton
              icon={History}
              label="Restore to before this turn"
              onClick={() => reportFailure(offerRestore(chat, turn))}
            />
          )}
        </div>
        {chat.operator && session && !session.reviewing && turn && (
          <>
            <button
              type="button"
              title="Go back to before this prompt, and change it"
              onClick={() => reword(turn, false)}
            >
              Edit and rewind
            </button>
            <button
              type="button"
              title="Go back to before this prompt, and send it again"
              onClick={() => reword(turn, true)}
            >
              Try again
            </button>
            {ended && (
              <button
                type="button"
                title="Go on from the end of this turn in a new chat"
                onClick={() => forkChat(session, turn.number)}
              >
                Fork
              </button>
            )}
          </>
        )}
      </div>
    </div>
  );
}

function ShowCall({ item }: { item: Item }) {
  const show = () => openPanel("trajectory", { session: item.sessionId, item: item.id });
  if (item.rewindId) return null;
  return <IconButton icon={ChartNoAxesGantt} label="Show its model call" onClick={show} />;
}

/** Only the host knows whether it has a snapshot, since a turn that changed nothing leaves no row. */
async function offerRestore(chat: Chat, turn: Turn): Promise<void> {
  const { sessionId, folder, hostId } = chat;
  const pages = await allPages((page) => hub.checkpoints.listCheckpoints({ hostId, folder, sessionId, ...page }));
  if (pages.some((page) => page.checkpoints.some(({ id }) => id === turn.id))) confirmRestore(chat, turn.id);
  else
    toast("There is no snapshot from before this turn. Snapshots are taken in git projects, and old ones are pruned.");
}

export function AgentMessage({ item }: { item: Item }) {
  const { text, heldSize, textSize } = useLive(item);
  return (
    <div className="chat-block chat-reply">
      <ItemText item={item} draw={asMarkdown} />
      {!isUnderWay(item) && heldSize === textSize && (
        <div className="chat-actions">
          <ShowCall item={item} />
          <CopyButton text={text} label="Copy the reply" />
        </div>
      )}
    </div>
  );
}

export function ThoughtRow({ item, ...folding }: { item: Item } & Folding) {
  const { text } = useLive(item);
  const thinking = isUnderWay(item);
  const taken = timeTaken(item);
  const lines = (thinking ? text.slice(-400) : text.slice(0, 400)).replaceAll("**", "").trim().split("\n");
  return (
    <div className="chat-line">
      <Fold label={thinking ? "Thinking" : taken >= 1000 ? `Thought for ${duration(taken)}` : "Thought"} {...folding}>
        {!folding.open && <span className="truncate faint">{lines.at(thinking ? -1 : 0)}</span>}
      </Fold>
      {folding.open && (
        <div className="chat-detail">
          <ItemText item={item} draw={asMarkdown} />
        </div>
      )}
    </div>
  );
}
