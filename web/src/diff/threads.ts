/** A pull request's threads, and the replies that are being typed to them. This browser keeps those until they are sent. */

import type { Comment, Thread } from "@proto/comment_pb";
import type { Remark } from "@proto/forge_pb";
import { create } from "zustand";
import { useTable } from "@/data/tables";
import { newId } from "@/lib/ids";
import { stored } from "@/lib/stored";
import { commentService, type Review, saved, takeAnswer, useOwners } from "./review";

export type ThreadComment = Comment & { thread: Thread };

/** Oldest first. */
export function useThreads(review: Review): ThreadComment[] {
  const owners = useOwners(review);
  return useTable(saved).rows.filter(
    (comment): comment is ThreadComment => !!comment.thread && owners.includes(comment.worktreeId),
  );
}

/** The agent has not been given it, and it still stands. */
export const isUnsent = ({ resolved, sentIds }: Thread, { id }: Remark) => !resolved && !sentIds.includes(id);

/** The text of each stranger's remark that the person has chosen to send. One that is edited must be chosen again. */
const usePicks = create<Partial<Record<string, string>>>(() => ({}));
const pickKey = (comment: ThreadComment, remark: Remark) => `${comment.id} ${remark.id}`;

export function usePick(comment: ThreadComment, remark: Remark): [boolean, (picked: boolean) => void] {
  const key = pickKey(comment, remark);
  const picked = usePicks((picks) => picks[key] === remark.text);
  return [picked, (wanted) => usePicks.setState({ [key]: wanted ? remark.text : undefined })];
}

/** The threads that go to the agent with a review's comments, and the strangers' remarks that were chosen to. */
export function useOutgoing(review: Review): { threads: ThreadComment[]; remarkIds: string[] } {
  const picks = usePicks();
  const going = (comment: ThreadComment) =>
    comment.thread.remarks
      .filter((remark) => isUnsent(comment.thread, remark))
      .filter((remark) => remark.mayWrite || picks[pickKey(comment, remark)] === remark.text);
  const threads = useThreads(review).filter((comment) => going(comment).length > 0);
  return { threads, remarkIds: threads.flatMap(going).flatMap(({ id, mayWrite }) => (mayWrite ? [] : id)) };
}

interface Reply {
  text: string;
  /** New with each change, so that sending it again after a reload posts no second reply. */
  version: string;
}

const useReplies = stored<Partial<Record<string, Reply>>>("reply-drafts", {});

/** Undefined until one is begun. */
export const useReply = (commentId: string) => useReplies((replies) => replies[commentId]?.text);

export function typeReply(commentId: string, text: string): void {
  useReplies.setState({ [commentId]: { text, version: newId() } });
}

export function discardReply(commentId: string): void {
  useReplies.setState(({ [commentId]: _, ...others }) => others, true);
}

export async function sendReply(commentId: string): Promise<void> {
  const reply = useReplies.getState()[commentId];
  if (!reply?.text.trim()) return;
  const { text, version } = reply;
  takeAnswer((await commentService.replyToThread({ requestId: `reply-${version}`, commentId, text })).comment);
  if (useReplies.getState()[commentId]?.version === version) discardReply(commentId);
}

export async function resolveThread(commentId: string, reopen: boolean): Promise<void> {
  takeAnswer((await commentService.resolveThread({ commentId, reopen })).comment);
}
