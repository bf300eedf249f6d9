/** What an operator can do about a worktree's remote branch and its pull request. */

import { CiState, JobState } from "@proto/pull_pb";
import { NextStep, type Work, WorkState } from "@proto/work_pb";
import {
  ExternalLink,
  Eye,
  GitPullRequest,
  GitPullRequestCreate,
  HeartPulse,
  Link,
  MessagesSquare,
  RefreshCw,
  Upload,
  Wrench,
} from "lucide-react";
import { hub } from "@/api/hub";
import { pulls } from "@/pulls/api";
import { askToKeepGreen } from "@/pulls/open";
import { openPullOf, webAddress } from "@/pulls/words";
import { onDemand } from "@/shell/onDemand";
import { copyText } from "@/ui/Copy";
import { showDialog } from "@/ui/Dialog";
import { toast } from "@/ui/Toasts";
import type { Offer } from "./offers";
import { SendBackDialog } from "./SendBack";
import { AT_REST, ENDED, failedItsChecks, isPushable } from "./words";

const PullDialog = onDemand(() => import("./PullDialog"));
const PushDialog = onDemand(() => import("./PushDialog"));

function openOrEdit(work: Work): Offer {
  const run = () => showDialog(<PullDialog shown={work} />);
  const failed = failedItsChecks(work);
  if (openPullOf(work)) {
    return { title: failed ? "Push it as a draft…" : "Edit the pull request…", icon: GitPullRequest, run };
  }
  return { title: failed ? "Open a draft pull request…" : "Open a pull request…", icon: GitPullRequestCreate, run };
}

/** With no pull request to say where that goes, a dialog does. */
function push(work: Work): Offer {
  const pull = openPullOf(work);
  if (!pull) return { title: "Push the branch…", icon: Upload, run: () => showDialog(<PushDialog shown={work} />) };
  const run = () => pulls.pushWork({ worktreeId: work.id, commit: work.verification?.commit });
  return { title: pull.ci === CiState.FAILED ? "Push the fix" : `Push to ${pull.label}`, icon: Upload, run };
}

export function fixJobs({ id: worktreeId, pull }: Work, sessionId?: string): Offer {
  const several = (pull?.jobs ?? []).filter(({ state }) => state === JobState.FAILED).length > 1;
  const run = () => hub.work.sendWorkBack({ worktreeId, sessionId, failedJobs: true });
  return { title: `Have the agent fix the ${several ? "jobs" : "job"}`, icon: Wrench, run };
}

function leaveDraft({ id: worktreeId, verification }: Work): Offer {
  const run = () => pulls.pushWork({ worktreeId, commit: verification?.commit, pull: { draft: false } });
  return { title: "Mark it ready for review", icon: Eye, run };
}

export function refreshPull(work: Work): Offer {
  const known = openPullOf(work);
  async function run() {
    const found = openPullOf((await pulls.refreshPull({ worktreeId: work.id })).work ?? {});
    if (found?.problem) toast(found.problem);
    else if (!known) toast(found ? `Found ${found.label}.` : `${work.forgeName} has no open pull request for it.`);
  }
  return { title: known ? `Read ${known.label} again` : "Look for its pull request", icon: RefreshCw, run };
}

export const keepGreen = ({ id, projectId }: Work): Offer => ({
  title: "Keep it green…",
  icon: HeartPulse,
  run: () => askToKeepGreen(projectId, id),
});

export function pullStepsOf(work: Work, sessionId?: string) {
  const sendReview = () => showDialog(<SendBackDialog worktreeId={work.id} sessionId={sessionId} />);
  return {
    [NextStep.OPEN_PULL]: openOrEdit(work),
    [NextStep.PUSH]: push(work),
    [NextStep.FIX_JOBS]: fixJobs(work, sessionId),
    [NextStep.ANSWER_REVIEW]: { title: "Send the review to the agent…", icon: MessagesSquare, run: sendReview },
    [NextStep.LEAVE_DRAFT]: leaveDraft(work),
  };
}

/** All but the next step. */
export function pullOffers(work: Work, sessionId?: string): (Offer | false | undefined)[] {
  const { state, nextStep, remote, pull, verification } = work;
  const open = openPullOf(work);
  const onForge = !ENDED.includes(state) && !!(open || work.forgeName);
  const pushable = isPushable(work);
  const ready = pushable && state === WorkState.READY;
  const isThere = [open?.headCommit, work.push?.commit].includes(verification?.commit);
  const url = pull && webAddress(pull.url);
  const unless = (step: NextStep, offer: Offer) => nextStep !== step && offer;
  return [
    onForge && pushable && unless(NextStep.OPEN_PULL, openOrEdit(work)),
    (open ? ready : pushable && !!remote) && !isThere && unless(NextStep.PUSH, push(work)),
    ready && isThere && open?.draft && unless(NextStep.LEAVE_DRAFT, leaveDraft(work)),
    AT_REST.includes(state) && open?.ci === CiState.FAILED && unless(NextStep.FIX_JOBS, fixJobs(work, sessionId)),
    onForge && keepGreen(work),
    onForge && refreshPull(work),
    !!url && {
      title: `Open ${pull.label} on ${pull.forgeName}`,
      icon: ExternalLink,
      run: () => void window.open(url, "_blank", "noopener,noreferrer"),
    },
    !!url && { title: `Copy the link to ${pull.label}`, icon: Link, run: () => copyText(url) },
  ];
}
