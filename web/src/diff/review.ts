/** Comments on diff lines, kept in this browser until they are sent. A review is any string that names a set of them. */

import { stored } from "@/lib/stored";
import { type Anchor, type LineComment, type LineComments, sameAnchor } from "./comments";

export interface FileComment extends LineComment {
  path: string;
  /** Which diff of the file it is on, as the agent is told: "staged", "commit 1a2b3c4". May be empty. */
  diff: string;
}

const useReviews = stored<Partial<Record<string, FileComment[]>>>("reviews", {});
const NONE: FileComment[] = [];

export const useComments = (review: string) => useReviews((reviews) => reviews[review] ?? NONE);

export function changeComments(review: string, change: (comments: FileComment[]) => FileComment[]): void {
  useReviews.setState(({ [review]: before = NONE, ...others }) => {
    const after = change(before);
    return after.length > 0 ? { ...others, [review]: after } : others;
  }, true);
}

/** Those of `all` that are on one diff of one file. */
export function commentsOn(review: string, all: FileComment[], { path, diff }: Pick<FileComment, "path" | "diff">) {
  const here = (comment: FileComment) => comment.path === path && comment.diff === diff;
  const at = (anchor: Anchor) => (comment: FileComment) => here(comment) && sameAnchor(comment, anchor);
  return {
    list: all.filter(here),
    put: (comment) =>
      changeComments(review, (comments) => {
        const index = comments.findIndex(at(comment));
        return comments.toSpliced(index < 0 ? comments.length : index, 1, { ...comment, path, diff });
      }),
    remove: (anchor) => changeComments(review, (comments) => comments.filter((comment) => !at(anchor)(comment))),
  } satisfies LineComments;
}
