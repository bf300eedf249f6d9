import { CommentBox } from "./CommentBox";
import type { ShownComment } from "./review";
import { ThreadBox } from "./ThreadBox";
import type { ThreadComment } from "./threads";

/** By file and line, as the agent gets them. */
export function CommentList({ comments }: { comments: (ShownComment | ThreadComment)[] }) {
  return (
    <ul className="review-list">
      {comments
        .toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line)
        .map((comment) => (
          <li key={comment.id}>
            {"thread" in comment ? <ThreadBox comment={comment} listed /> : <CommentBox comment={comment} listed />}
          </li>
        ))}
    </ul>
  );
}
