import { useEffect, useMemo } from "react";
import { AnyComment, type Shown } from "./AnyComment";
import { anchorOf, findLine, lineNumbered } from "./anchors";
import { passFocusTo } from "./CommentBox";
import type { LineComments } from "./comments";
import { useFindings } from "./findings";
import type { Line } from "./lines";
import type { Patch } from "./patches";
import { commentService, type Review, startComment, useComments } from "./review";
import { useThreads } from "./threads";

/** Gives each file's comments, by its path. With no review, lines take none. */
export function useLineComments(review: Review, diff: string, patches: readonly Patch[]) {
  const all: Shown[] = [...useThreads(review), ...useFindings(review), ...useComments(review)];
  useFollowing(all, patches);
  const [owner] = [review].flat();
  return (path: string): LineComments | undefined => {
    if (!owner) return undefined;
    const here = all.filter((comment) => comment.path === path);
    return {
      any: here.some((comment) => comment.diff === diff),
      start: (line, lines) => passFocusTo(startComment({ owner, path, diff, ...anchorOf(line, lines) })),
      boxes: (lines) => boxesOf(here, diff, lines),
    };
  };
}

/** A comment shows in any diff that has its line. In the one that it was written on, it shows even without. */
function boxesOf(comments: Shown[], diff: string, lines: readonly Line[]) {
  const boxes: ReturnType<LineComments["boxes"]> = new Map();
  for (const comment of comments) {
    const found = findLine(comment, lines);
    if (!found && comment.diff !== diff) continue;
    const line = found ?? lineNumbered(comment, lines);
    const box = <AnyComment key={comment.id} comment={comment} at={found} />;
    boxes.set(line, [...(boxes.get(line) ?? []), box]);
  }
  return boxes;
}

/** When a commented file changes, it has the hub look for the lines, and so move the comments on every device. */
function useFollowing(comments: Shown[], patches: readonly Patch[]): void {
  const owners = [...new Set(comments.map((each) => ("owner" in each ? each.owner : each.worktreeId)))].join();
  const paths = [...new Set(comments.map(({ path }) => path))].join("\0");
  const hunks = useMemo(() => {
    const commented = new Set(paths.split("\0"));
    return patches.flatMap(({ change, hunks }) => (commented.has(change.path) ? [hunks] : [])).join();
  }, [patches, paths]);
  useEffect(() => {
    for (const worktreeId of owners.split(",").filter(Boolean)) {
      // If this fails they stay where they were, and a send-back looks again.
      commentService.listComments({ worktreeId, pageSize: 1 }).catch(() => {});
    }
  }, [owners, hunks]);
}
