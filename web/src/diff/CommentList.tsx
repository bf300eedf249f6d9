import { CommentBox } from "./CommentBox";
import type { ShownComment } from "./review";

/** By file and line, as the agent gets them. */
export function CommentList({ comments }: { comments: ShownComment[] }) {
  return (
    <ul className="review-list">
      {comments
        .toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line)
        .map((comment) => (
          <li key={comment.id}>
            <CommentBox comment={comment} listed />
          </li>
        ))}
    </ul>
  );
}
