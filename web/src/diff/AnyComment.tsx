import { CommentBox } from "./CommentBox";
import { FindingBox } from "./FindingBox";
import type { FindingComment } from "./findings";
import type { Line } from "./lines";
import type { ShownComment } from "./review";
import { ThreadBox } from "./ThreadBox";
import type { ThreadComment } from "./threads";

export type Shown = ShownComment | ThreadComment | FindingComment;

const isFinding = (comment: Shown): comment is FindingComment => "finding" in comment && !!comment.finding;

/** A person's comment, a pull request's thread or an agent's finding. `at` and `listed` are as for a CommentBox. */
export function AnyComment({ comment, ...place }: { comment: Shown; at?: Line; listed?: boolean }) {
  if ("owner" in comment) return <CommentBox comment={comment} {...place} />;
  return isFinding(comment) ? <FindingBox comment={comment} {...place} /> : <ThreadBox comment={comment} {...place} />;
}
