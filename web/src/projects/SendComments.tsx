import type { Session } from "@proto/session_pb";
import { ReviewBar } from "@/diff/ReviewBar";
import { commentService, type Review } from "@/diff/review";
import { openChat } from "@/sessions/open";
import { titleOf } from "@/sessions/status";

/** Sends a review's comments as a prompt to one of these chats, the first by default. */
export function SendComments({ review, chats }: { review: Review; chats: Session[] }) {
  return (
    <ReviewBar
      review={review}
      recipients={chats.map((chat) => ({ value: chat.id, name: titleOf(chat) }))}
      send={async (sessionId, owners, remarkIds) => {
        const fromSessionIds = [review].flat().filter((id) => id !== sessionId && owners.includes(id));
        await commentService.sendComments({ sessionId, fromSessionIds, remarkIds });
        openChat(sessionId);
      }}
    />
  );
}
