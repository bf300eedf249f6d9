import { Column, Risk, type Task, TaskState } from "@proto/task_pb";
import type { Tone } from "@/ui/Status";

export const COLUMNS = new Map([
  [Column.BACKLOG, "Backlog"],
  [Column.PLANNED, "Planned"],
  [Column.IN_PROGRESS, "In Progress"],
  [Column.NEEDS_APPROVAL, "Needs Approval"],
  [Column.VERIFYING, "Verifying"],
  [Column.REVIEW, "Review"],
  [Column.BLOCKED, "Blocked"],
  [Column.COMPLETE, "Complete"],
]);

export const RISKS = new Map([
  [Risk.LOW, "Low"],
  [Risk.MEDIUM, "Medium"],
  [Risk.HIGH, "High"],
  [Risk.CRITICAL, "Critical"],
]);
export const RISK_CHOICES = [...RISKS].map(([risk, name]) => ({ value: String(risk), name }));

export const BRIEF_SECTIONS = {
  prompt: "Goal",
  scope: "Scope",
  plannedChanges: "Planned changes",
  risks: "Risks",
  deliverables: "Deliverables",
  completionCriteria: "Completion criteria",
  followUpNotes: "Follow-up notes",
} as const;
export type BriefSection = keyof typeof BRIEF_SECTIONS;

export const UNDER_WAY = [
  ...[TaskState.AWAITING_APPROVAL, TaskState.RUNNING, TaskState.VERIFYING, TaskState.PREPARING],
  ...[TaskState.RATE_LIMITED, TaskState.EXTERNAL, TaskState.RACING, TaskState.QUEUED],
];
export const IN_REVIEW = [TaskState.REVIEW, TaskState.MERGE_QUEUED, TaskState.MERGING, TaskState.LANDING];

interface Standing {
  text: string;
  tone: Tone;
  pulse?: boolean;
}

const STANDINGS: Partial<Record<TaskState, Standing>> = {
  [TaskState.BACKLOG]: { text: "Backlog", tone: "faint" },
  [TaskState.PLANNED]: { text: "Planned", tone: "faint" },
  [TaskState.AWAITING_APPROVAL]: { text: "Needs approval", tone: "orange" },
  [TaskState.QUEUED]: { text: "Waiting", tone: "cyan" },
  [TaskState.PREPARING]: { text: "Setting up", tone: "green", pulse: true },
  [TaskState.RUNNING]: { text: "Running", tone: "green", pulse: true },
  [TaskState.RATE_LIMITED]: { text: "Rate-limited", tone: "orange" },
  [TaskState.EXTERNAL]: { text: "External", tone: "cyan" },
  [TaskState.VERIFYING]: { text: "Checking", tone: "cyan", pulse: true },
  [TaskState.REVIEW]: { text: "Ready for review", tone: "purple" },
  [TaskState.MERGE_QUEUED]: { text: "Waiting to merge", tone: "cyan" },
  [TaskState.MERGING]: { text: "Checking the merge", tone: "cyan", pulse: true },
  [TaskState.LANDING]: { text: "Landing", tone: "cyan", pulse: true },
  [TaskState.BLOCKED]: { text: "Blocked", tone: "red" },
  [TaskState.COMPLETE]: { text: "Merged", tone: "green" },
  [TaskState.RACING]: { text: "Racing", tone: "pink" },
  [TaskState.DROPPED]: { text: "Dropped", tone: "faint" },
};

export function standingOf({ state, column, lease, agentBusy, pushing, merge }: Task): Standing {
  if (pushing) return { text: "Pushing", tone: "cyan", pulse: true };
  if (state === TaskState.REVIEW && merge?.whenGreen) return { text: "Merges when green", tone: "cyan" };
  if (lease?.stale) return { text: "Its host is silent", tone: "orange" };
  if (state === TaskState.RACING && column === Column.REVIEW) return { text: "Ready to compare", tone: "purple" };
  if (state === TaskState.RACING && column === Column.BLOCKED) return { text: "No attempt passed", tone: "red" };
  if (state !== TaskState.BLOCKED && column === Column.BLOCKED) return { text: "Waiting", tone: "faint" };
  if (column === Column.NEEDS_APPROVAL) return { text: "Needs approval", tone: "orange" };
  if (state === TaskState.RUNNING && lease?.held) return { text: "Waiting for its budget", tone: "orange" };
  if (state === TaskState.RUNNING && !agentBusy) return { text: "Idle", tone: "orange" };
  return STANDINGS[state] ?? { text: "Unknown", tone: "faint" };
}

/** It is in Review, and something is under way that its column does not tell. */
export const isOnItsWay = ({ pushing, merge }: Task) => pushing || !!merge?.whenGreen;

export const agentOf = ({ dispatch }: Task) => [dispatch?.harness, dispatch?.model].filter(Boolean).join(" ");

/** A race's attempts share one title, so each names its agent too. */
export const cardTitle = (task: Task) =>
  task.raceId && task.dispatch?.harness ? `${agentOf(task)}: ${task.title}` : task.title;

/** What it costs to stop or move a card that is racing. */
export function raceAtStake({ race }: Task): string {
  const ready = race?.ready ? `, ${race.ready} of them ready for review` : "";
  return `All ${race?.attemptIds.length} attempts are dropped${ready}. Their branches stay.`;
}
