/** What an operator can do to a card. The hub says which are open. */

import { Column, type Task, TaskAction, TaskState } from "@proto/task_pb";
import {
  Archive,
  Ban,
  CalendarCheck,
  Ellipsis,
  ExternalLink,
  Flag,
  GitMerge,
  ListChecks,
  Pencil,
  Play,
  ShieldCheck,
  Square,
  Trash2,
  Undo2,
} from "lucide-react";
import { CommandItems } from "@/shell/CommandItems";
import { allowed, type Command, runCommand } from "@/shell/commands";
import { findPanel, openPanel } from "@/shell/dock";
import { IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Menu } from "@/ui/Menu";
import { toast } from "@/ui/Toasts";
import { SendBackDialog } from "@/work/SendBack";
import { tasks } from "./api";
import { EditCard } from "./CardForm";
import { ExternalDialog, NoteDialog, RunDialog } from "./dialogs";
import { startOnTop } from "./onTop";
import { askToRace } from "./RaceDialog";
import { cardTitle, raceAtStake, UNDER_WAY } from "./words";

type Offer = Omit<Command, "group"> & { action: TaskAction };

function offersFor(task: Task, beforeTaskId = ""): Offer[] {
  const [taskId, racing] = [task.id, task.state === TaskState.RACING];
  const move = (column: Column, reason = "") => tasks.moveTask({ taskId, column, beforeTaskId, reason });
  const confirm = (title: string, action: string, description: string, work: () => Promise<unknown>) =>
    showDialog(<FormDialog {...{ title, action, description }} danger onSubmit={work} />);
  const stopping = (work: () => Promise<unknown>) => () => {
    if (racing) return confirm("Call off the race?", "Drop the attempts", raceAtStake(task), work);
    if (!UNDER_WAY.includes(task.state) || !task.agentBusy) return work();
    return confirm("Stop its agent?", "Stop", "Its branch and its files stay as they are.", work);
  };
  const description = racing ? raceAtStake(task) : cardTitle(task);
  const ask = (title: string, label: string, action: string, onSubmit: (note: string) => Promise<unknown>) => () =>
    showDialog(<NoteDialog {...{ title, description, label, action, onSubmit }} />);
  const offer = (action: TaskAction, title: string, icon: Offer["icon"], run: Offer["run"]) => ({
    ...{ action, title, icon, run },
    danger: action === TaskAction.DELETE,
  });
  return [
    offer(TaskAction.APPROVE, "Approve this run", ShieldCheck, () => tasks.approveTask({ taskId })),
    offer(TaskAction.COMPLETE, "Review", GitMerge, () => openPanel("review", { task: taskId, project: undefined })),
    offer(TaskAction.DISPATCH, "Run…", Play, () => showDialog(<RunDialog task={task} />)),
    offer(TaskAction.DISPATCH_WHEN_READY, "Run when ready…", Play, () => showDialog(<RunDialog task={task} />)),
    offer(TaskAction.RACE, "Race…", Flag, () => askToRace(task)),
    offer(TaskAction.VERIFY, "Run the checks", ListChecks, () => tasks.verifyTask({ taskId })),
    offer(
      TaskAction.STOP,
      racing ? "Call off the race…" : task.merge?.whenGreen ? "Call off the merge" : "Stop",
      Square,
      stopping(() => tasks.stopTask({ taskId })),
    ),
    offer(TaskAction.SEND_BACK, "Send back…", Undo2, () => showDialog(<SendBackDialog worktreeId={taskId} />)),
    offer(TaskAction.START_EXTERNAL, "Work on it outside…", ExternalLink, () =>
      showDialog(<ExternalDialog task={task} />),
    ),
    offer(TaskAction.EDIT, "Edit…", Pencil, async () => {
      const whole = (await tasks.getTask({ taskId })).task;
      if (whole) showDialog(<EditCard task={whole} />);
    }),
    offer(
      TaskAction.PLAN,
      "Move to Planned",
      CalendarCheck,
      stopping(() => move(Column.PLANNED)),
    ),
    offer(
      TaskAction.SHELVE,
      "Move to Backlog",
      Archive,
      stopping(() => move(Column.BACKLOG)),
    ),
    offer(
      TaskAction.BLOCK,
      "Block…",
      Ban,
      ask("Block the card", "Why", "Block", (reason) => move(Column.BLOCKED, reason)),
    ),
    offer(TaskAction.DELETE, "Delete…", Trash2, () =>
      confirm(
        "Delete the card?",
        "Delete",
        racing
          ? raceAtStake(task)
          : "Its evidence goes too. Its branch stays, and so does a worktree that holds any work.",
        () => tasks.deleteTask({ taskId }),
      ),
    ),
  ];
}

/** The card's panel gives way, since the attempts need the width. */
function compareAttempts({ id }: Task): void {
  openPanel("review", { task: id, project: undefined });
  findPanel("card", {})?.api.close();
}

/** A card can wait for one that has not started. A chat needs its branch now. */
function onTopOf(task: Task) {
  if ([TaskState.COMPLETE, TaskState.DROPPED, TaskState.RACING].includes(task.state)) return [];
  const [chat, card] = startOnTop(task);
  return task.folder || task.verification ? [card, chat] : [card];
}

/** The likeliest first. Empty for a viewer. */
export function cardCommands(task: Task): (Command & { action: TaskAction })[] {
  const planned = task.state === TaskState.PLANNED ? Column.PLANNED : undefined;
  const open = task.moves.filter(({ refusal, column }) => !refusal && column !== task.column && column !== planned);
  const offers = offersFor(task).filter(({ action }) => open.some((move) => move.action === action));
  if (task.state === TaskState.RACING || task.race?.winnerId) {
    const run = () => compareAttempts(task);
    offers.unshift({ action: TaskAction.COMPLETE, title: "Compare the attempts", icon: Flag, run });
  }
  const beforeDeleting = offers.length - Number(offers.at(-1)?.action === TaskAction.DELETE);
  offers.splice(beforeDeleting, 0, ...onTopOf(task).map((offer) => ({ ...offer, action: TaskAction.UNSPECIFIED })));
  return allowed(offers.map((offer) => ({ ...offer, group: "This card", operator: true })));
}

/** Why the card cannot be dropped there. Empty if it can. */
export function dropRefusal(task: Task, column: Column): string {
  return column === task.column ? "" : (task.moves.find((move) => move.column === column)?.refusal ?? "");
}

/** A drop on a guarded column opens what guards it. */
export function drop(task: Task, column: Column, beforeTaskId: string): void {
  const refusal = dropRefusal(task, column);
  const action = task.moves.find((move) => move.column === column)?.action;
  const reorder = { title: "Reorder", run: () => tasks.moveTask({ taskId: task.id, beforeTaskId }) };
  const chosen = column === task.column ? reorder : offersFor(task, beforeTaskId).find((it) => it.action === action);
  if (refusal) toast(refusal);
  else if (chosen) runCommand({ ...chosen, group: "" });
}

export function CardMenu({ task, tabIndex }: { task: Task; tabIndex?: number }) {
  const commands = cardCommands(task);
  if (commands.length === 0) return null;
  return (
    <Menu
      align="end"
      trigger={<IconButton icon={Ellipsis} label={`Actions: ${cardTitle(task)}`} tabIndex={tabIndex} />}
    >
      <CommandItems commands={commands} />
    </Menu>
  );
}
