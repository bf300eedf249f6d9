/** Review comments: the hub's, with what has been typed in this browser and not saved yet laid over them. */

import { create as message } from "@bufbuild/protobuf";
import { type Comment, CommentService } from "@proto/comment_pb";
import { ChangeSchema, Topic } from "@proto/watch_pb";
import { create } from "zustand";
import { messageOf, reasonOf } from "@/api/errors";
import { clientOf } from "@/api/hub";
import { table } from "@/data/Table";
import { rowsOf, sessions, useTable } from "@/data/tables";
import { newId } from "@/lib/ids";
import { stored } from "@/lib/stored";
import type { Anchor } from "./anchors";

/** The worktrees or chats whose comments are reviewed together. New ones go to the first. */
export type Review = string | readonly string[];

export interface Place extends Anchor, Pick<Comment, "path" | "diff"> {
  /** The id of its worktree, or of its chat. */
  owner: string;
}

export interface ShownComment extends Place {
  id: string;
  text: string;
  outdated?: boolean;
  /** What another device has made of it since this one began to edit it. */
  theirs?: string;
  /** Why it could not be saved. */
  error?: string;
}

interface Draft extends Place {
  id: string;
  text: string;
  /** The hub's text that it was edited from. Absent for a new comment. */
  base?: string;
  /** New with each change, so that saving it again after a reload adds no second comment. */
  version: string;
}

export const commentService = clientOf(CommentService);

const rows = table(Topic.COMMENTS, "comment", commentService.listComments, (page) => page.comments);
/** The revision up to which `saved` knows all. An answer from before it is stale. */
let known = 0n;
/** Threads and findings are among them. */
export const saved: typeof rows = {
  ...rows,
  async load(signal) {
    const cursor = await rows.load(signal);
    known = cursor?.revision ?? 0n;
    return cursor;
  },
  apply(changes) {
    rows.apply(changes);
    known = changes.at(-1)?.revision ?? known;
  },
};

const useDrafts = stored<Partial<Record<string, Draft>>>("comment-drafts", {});
/** By comment: its save, while that is under way, or why it failed. */
const useSaves = create<Partial<Record<string, { running?: Promise<void>; error?: string }>>>(() => ({}));

const savedComment = (id: string) => saved.useStore.getState().rows.get(id);
/** A chat in a worktree stands for that. */
const ownerFor = (id: string) => sessions.useStore.getState().rows.get(id)?.worktreeId || id;
const ownersOf = (review: Review) => [review].flat().map(ownerFor);

function placeOf({ worktreeId, sessionId, path, diff, line, oldSide, quote, before, after }: Comment): Place {
  return { owner: worktreeId || sessionId, path, diff, line, oldSide, quote, before, after };
}

function commentsIn(review: Review): ShownComment[] {
  const [owners, drafts, saves] = [new Set(ownersOf(review)), useDrafts.getState(), useSaves.getState()];
  const own = rowsOf(saved).filter(({ thread, finding }) => !thread && !finding);
  const kept = own.map((comment): ShownComment => {
    const { id, text, outdated } = comment;
    const draft = drafts[id];
    const clashes = draft && !saves[id]?.running && text !== draft.base && text !== draft.text;
    return { ...placeOf(comment), id, outdated, text: draft?.text ?? text, theirs: clashes ? text : undefined };
  });
  const unsaved = Object.values(drafts).flatMap((draft) => (draft && !savedComment(draft.id) ? [draft] : []));
  return [...kept, ...unsaved]
    .filter(({ owner }) => owners.has(ownerFor(owner)))
    .map((comment) => ({ ...comment, error: saves[comment.id]?.error }));
}

export function useOwners(review: Review): string[] {
  sessions.useStore(() => ownersOf(review).join());
  return ownersOf(review);
}

/** Those that a person wrote in Truss, oldest first. */
export function useComments(review: Review): ShownComment[] {
  useTable(saved);
  useDrafts();
  useSaves();
  useOwners(review);
  return commentsIn(review);
}

export const isWritten = (comment: ShownComment) => comment.text.trim() !== "";

function putDraft(draft: Omit<Draft, "version">): void {
  useDrafts.setState({ [draft.id]: { ...draft, version: newId() } });
}

export function discardDraft(id: string): void {
  useDrafts.setState(({ [id]: _, ...others }) => others, true);
  useSaves.setState(({ [id]: save }) => ({ [id]: { running: save?.running } }));
}

/** Returns its id. */
export function startComment(place: Place, text = ""): string {
  const id = newId().slice(0, 16);
  putDraft({ ...place, id, text });
  return id;
}

export function typeComment(id: string, text: string): void {
  const [draft, comment] = [useDrafts.getState()[id], savedComment(id)];
  if (draft) putDraft({ ...draft, text });
  else if (comment) putDraft({ ...placeOf(comment), id, text, base: comment.text });
}

/** Settles a clash in favour of what was typed here. */
export function keepMine(id: string): Promise<void> {
  const draft = useDrafts.getState()[id];
  if (draft) putDraft({ ...draft, base: savedComment(id)?.text });
  return saveComment(id);
}

/** One that is empty is deleted. It never fails: what went wrong shows on the comment. */
export const saveComment = (id: string) => inTurn(id, () => save(id));
export const deleteComment = (id: string) => inTurn(id, () => remove(id));

/** Fails unless the hub has all of the review's comments as they are shown here. */
export async function saveReview(review: Review): Promise<void> {
  await Promise.all(commentsIn(review).map(({ id }) => saveComment(id)));
  const unsaved = commentsIn(review).find(({ id }) => useDrafts.getState()[id]);
  if (!unsaved) return;
  const why = unsaved.error ?? "It has been edited elsewhere too. Choose which to keep.";
  throw new Error(`A comment on ${unsaved.path} is not saved. ${why}`);
}

function inTurn(id: string, work: () => Promise<void>): Promise<void> {
  const finish = (error?: string) => {
    if (useSaves.getState()[id]?.running === running) useSaves.setState({ [id]: { error } });
  };
  const running: Promise<void> = Promise.resolve(useSaves.getState()[id]?.running)
    .then(work)
    .then(
      () => finish(),
      (error) => finish(reasonOf(error) === "CHANGED_MEANWHILE" ? undefined : messageOf(error)),
    );
  useSaves.setState({ [id]: { running } });
  return running;
}

/** Shows a comment that an RPC returned, without waiting to be told of it. */
export function takeAnswer(comment: Comment | undefined): void {
  if (comment && comment.revision > known) {
    rows.apply([message(ChangeSchema, { kind: { case: "comment", value: comment } })]);
  }
}

async function save(id: string): Promise<void> {
  const draft = useDrafts.getState()[id];
  if (!draft) return;
  if (draft.text === draft.base) return discardDraft(id);
  if (!draft.text.trim()) {
    // What another device wrote meanwhile stays.
    return savedComment(id)?.text === draft.base ? remove(id) : discardDraft(id);
  }
  takeAnswer((await edit(draft)) ?? (await add(draft)));
  const latest = useDrafts.getState()[id];
  if (latest && latest.text !== draft.text) putDraft({ ...latest, base: draft.text });
  else discardDraft(id);
}

/** Gives nothing for one that the hub lacks. One that was sent while it was being edited is then added anew. */
async function edit({ id: commentId, text, base, version }: Draft): Promise<Comment | undefined> {
  if (base === undefined && !savedComment(commentId)) return undefined;
  const request = { requestId: `edit-${version}`, commentId, text, oldText: base ?? "" };
  return (await commentService.editComment(request).catch(unlessGone))?.comment;
}

async function add({ owner, base: _, version, ...comment }: Draft): Promise<Comment | undefined> {
  const request = { requestId: `add-${version}`, comment: { ...comment, worktreeId: owner } };
  return (await commentService.addComment(request)).comment;
}

async function remove(id: string): Promise<void> {
  if (savedComment(id)) await forgetComment(id);
  discardDraft(id);
}

/** Deletes it on the hub, and here without waiting to be told. */
export async function forgetComment(id: string): Promise<void> {
  await commentService.deleteComment({ commentId: id }).catch(unlessGone);
  rows.apply([message(ChangeSchema, { kind: { case: "deletion", value: { id } } })]);
}

export function unlessGone(error: unknown): undefined {
  if (reasonOf(error) !== "NOT_FOUND") throw error;
}
