/** What an operator can do to a worktree, for its button, its menu and the palette. */

import { NextStep, type Work, WorkFailure_Kind, WorkState } from "@proto/work_pb";
import {
  Copy,
  ExternalLink,
  FlaskConical,
  FlaskConicalOff,
  GitBranch,
  GitMerge,
  ListChecks,
  MessageSquarePlus,
  Pencil,
  RefreshCw,
  Square,
  StickyNote,
  Target,
  Trash2,
  Undo2,
  Wrench,
} from "lucide-react";
import type { ReactNode } from "react";
import { hub } from "@/api/hub";
import { plural } from "@/lib/format";
import { changingFiles } from "@/projects/useLive";
import { newChat } from "@/sessions/actions";
import type { Command } from "@/shell/commands";
import { openPanel } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { copyText } from "@/ui/Copy";
import { showDialog } from "@/ui/Dialog";
import { toast } from "@/ui/Toasts";
import { CardDialog, DropDialog, EditorDialog, RenameDialog, TargetDialog } from "./dialogs";
import { type Offer, ofWorktree } from "./offers";
import { pullOffers, pullStepsOf } from "./pullCommands";
import { SendBackDialog } from "./SendBack";
import { AT_REST, ENDED, hasOwnFolder, waitsForGreen } from "./words";

const MergeDialog = onDemand(() => import("./MergeDialog"));

const STOPPABLE = [WorkState.CHECKING, WorkState.MERGE_QUEUED, WorkState.MERGING];
const MERGE_STEPS = [NextStep.MERGE, NextStep.MERGE_WHEN_GREEN];

function check({ id: worktreeId, status }: Work): Offer {
  const title = status?.uncommitted ? "Commit and check" : "Run the checks";
  return { title, icon: ListChecks, run: () => hub.work.checkWork({ worktreeId }) };
}

function merge(work: Work, title = "Merge…"): Offer {
  return { title, icon: GitMerge, run: () => showDialog(<MergeDialog shown={work} />) };
}

export function callOff({ id: worktreeId, state }: Work): Offer {
  const title = state === WorkState.CHECKING ? "Stop the checks" : "Call off the merge";
  return { title, icon: Square, run: () => hub.work.stopWork({ worktreeId }) };
}

export function resolve({ id: worktreeId }: Work, sessionId?: string): Offer {
  const run = () => hub.work.sendWorkBack({ worktreeId, sessionId, mergeTarget: true });
  return { title: "Hand it to the agent", icon: Wrench, run };
}

function fix({ id: worktreeId, state, status }: Work, sessionId?: string): Offer {
  // What failed only as merged cannot be seen, or mended, without the target's news.
  const mergeTarget = state === WorkState.READY && !!status?.behind;
  const run = () => hub.work.sendWorkBack({ worktreeId, sessionId, failure: true, mergeTarget });
  return { title: "Have the agent fix it", icon: Wrench, run };
}

function sync({ id: worktreeId }: Work, title: string, rebase = false): Offer {
  return { title, icon: rebase ? GitBranch : RefreshCw, run: () => hub.work.syncWork({ worktreeId, rebase }) };
}

function syncTitle({ state, failure }: Work): string {
  if (state === WorkState.FAILED) return "Try again";
  return failure?.kind === WorkFailure_Kind.REMOTE_MOVED ? "Bring their commits in" : "Sync";
}

export function tryInCheckout({ id: worktreeId, tried: takeOut }: Work): Offer {
  async function run() {
    const { paths } = await changingFiles(hub.work.tryWork({ worktreeId, takeOut }));
    const files = plural(paths.length, "file");
    toast(takeOut ? `Put ${files} of the checkout back.` : `Changed ${files} in the checkout. Nothing is committed.`);
  }
  return takeOut
    ? { title: "Take it out of the checkout", icon: FlaskConicalOff, run }
    : { title: "Try it in the checkout", icon: FlaskConical, run };
}

/** `sessionId` is the chat to prompt, if the step is for an agent. */
export function nextStepOf(work: Work, sessionId?: string): Command | undefined {
  const offers = {
    [NextStep.UNSPECIFIED]: undefined,
    [NextStep.CHECK]: check(work),
    [NextStep.FIX]: fix(work, sessionId),
    [NextStep.RESOLVE]: resolve(work, sessionId),
    [NextStep.MERGE]: merge(work),
    [NextStep.MERGE_WHEN_GREEN]: merge(work, "Merge when green…"),
    [NextStep.SYNC]: sync(work, syncTitle(work)),
    ...pullStepsOf(work, sessionId),
  };
  return ofWorktree([offers[work.nextStep]])[0];
}

/** All but the next step, in sections. */
export function otherCommands(work: Work, sessionId?: string): Command[][] {
  const { id: worktreeId, state, nextStep, target, taskId } = work;
  const atRest = AT_REST.includes(state);
  const still = atRest && !work.agentBusy;
  const ended = ENDED.includes(state);
  const folder = hasOwnFolder(work);
  const changed = !!work.status?.fileCount;
  const chat = sessionId ?? work.sessionIds[0];
  const asking = (title: string, icon: Offer["icon"], dialog: ReactNode): Offer => ({
    title,
    icon,
    run: () => showDialog(dialog),
  });
  const steps = [
    (STOPPABLE.includes(state) || waitsForGreen(work)) && callOff(work),
    still && state === WorkState.READY && !work.stack && !MERGE_STEPS.includes(nextStep) && merge(work),
    still && (changed || !!work.verification) && nextStep !== NextStep.CHECK && check(work),
    atRest && asking("Send back…", Undo2, <SendBackDialog worktreeId={worktreeId} sessionId={sessionId} />),
    still && folder && sync(work, `Sync: merge ${target} in`),
    still && folder && sync(work, `Sync: rebase onto ${target}`, true),
    state === WorkState.DROPPED && sync(work, "Take it up again"),
    (work.tried || (atRest && folder && changed && !work.foreign)) && tryInCheckout(work),
  ];
  const edits = [
    atRest && asking("Rename the branch…", Pencil, <RenameDialog work={work} />),
    atRest && asking("Change the target…", Target, <TargetDialog work={work} />),
    !!taskId && { title: "Open its card", icon: StickyNote, run: () => openPanel("card", { task: taskId }) },
    !taskId && atRest && !!chat && asking("Make a card of it…", StickyNote, <CardDialog work={work} chatId={chat} />),
    folder && {
      title: "Another chat here…",
      icon: MessageSquarePlus,
      run: () => newChat({ worktreeId }),
    },
  ];
  const places = [
    folder && asking("Open in editor…", ExternalLink, <EditorDialog work={work} />),
    folder && { title: "Copy the path", icon: Copy, run: () => copyText(work.folder) },
  ];
  const droppable = ended ? folder : ![WorkState.PUSHING, WorkState.LANDING].includes(state);
  const drop = asking(ended ? "Remove its folder…" : "Drop…", Trash2, <DropDialog work={work} />);
  const sections = [steps, pullOffers(work, sessionId), edits, places, [droppable && { ...drop, danger: true }]];
  return sections.map(ofWorktree).filter((section) => section.length > 0);
}
