import type { Session } from "@proto/session_pb";
import { hub } from "@/api/hub";
import { ReviewBar } from "@/diff/ReviewBar";
import { openChat } from "@/sessions/open";
import { titleOf } from "@/sessions/status";

/** Sends a review's comments as a prompt to one of these chats, the first by default. */
export function SendComments({ review, chats, root }: { review: string; chats: Session[]; root?: string }) {
  return (
    <ReviewBar
      review={review}
      recipients={chats.map((chat) => ({ value: chat.id, name: titleOf(chat) }))}
      send={async (comments, sessionId) => {
        const below = root && chats.find(({ id }) => id === sessionId)?.folder !== root;
        await hub.turns.sendPrompt({ sessionId, comments, text: below ? `The paths are from ${root}.` : "" });
        openChat(sessionId);
      }}
    />
  );
}
