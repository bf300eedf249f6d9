import type { Session } from "@proto/session_pb";
import { CommentService } from "@proto/comment_pb";
import { clientOf } from "@/api/hub";
import { ReviewBar } from "@/diff/ReviewBar";
import { openChat } from "@/sessions/open";
import { titleOf } from "@/sessions/status";

/** Sends a review's comments as a prompt to one of these chats, the first by default. */
export function SendComments({ review, chats }: { review: string; chats: Session[]; root?: string }) {
  return (
    <ReviewBar
      review={review}
      recipients={chats.map((chat) => ({ value: chat.id, name: titleOf(chat) }))}
      send={async (comments, sessionId) => {
        const service = clientOf(CommentService);
        for (const comment of comments) await service.addComment({ comment: { ...comment, sessionId } });
        await service.sendComments({ sessionId });
        openChat(sessionId);
      }}
    />
  );
}
