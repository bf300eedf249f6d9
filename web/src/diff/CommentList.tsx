import { AnyComment, type Shown } from "./AnyComment";

/** By file and line, as the agent gets them. */
export function CommentList({ comments }: { comments: Shown[] }) {
  return (
    <ul className="review-list">
      {comments
        .toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line)
        .map((comment) => (
          <li key={comment.id}>
            <AnyComment comment={comment} listed />
          </li>
        ))}
    </ul>
  );
}
