/** A worktree's pull request in full: its jobs, reviews and threads, and what stands before a merge. */

import type { PullRequest, Push } from "@proto/pull_pb";
import type { Work } from "@proto/work_pb";
import { ChevronDown, HeartPulse, MessagesSquare, RefreshCw, Upload } from "lucide-react";
import { useState } from "react";
import { useIsOperator } from "@/api/device";
import { CommentList } from "@/diff/CommentList";
import { useThreads } from "@/diff/threads";
import { dateTime, plural } from "@/lib/format";
import { ForgeLink } from "@/pulls/ForgeLink";
import { JobList } from "@/pulls/JobList";
import { PullIcon } from "@/pulls/PullStanding";
import { VerdictList } from "@/pulls/VerdictList";
import { openPullOf, toneOfPull } from "@/pulls/words";
import { Button, IconButton } from "@/ui/Button";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { keepGreen, refreshPull } from "./pullCommands";
import { Sentence } from "./Sentence";
import { ENDED, shortCommit } from "./words";
import "./work.css";

export function PullSection({ work }: { work: Work }) {
  const { pull, push, state } = work;
  const operator = useIsOperator();
  const { busy, error, run } = useMutation();
  if (!pull) return push && <Pushed {...push} />;
  const followed = !!openPullOf(work) && !ENDED.includes(state);
  const refresh = refreshPull(work);
  return (
    <section className="box pull-section" aria-label="Pull request">
      <header className="stack">
        <div className="row">
          <span className={`row ${toneOfPull(pull)}`}>
            <PullIcon pull={pull} />
          </span>
          <h3 className="pull-words">
            <ForgeLink url={pull.url}>{pull.label}</ForgeLink> {pull.title}
          </h3>
          {pull.draft && followed && <span className="tag pull-draft">Draft</span>}
          {operator && followed && (
            <IconButton
              icon={RefreshCw}
              label={refresh.title}
              busy={busy}
              onClick={() => run(async () => refresh.run())}
            />
          )}
        </div>
        <p className="small muted">
          By {pull.author} on {pull.forgeName}: <code>{shortCommit(pull.headCommit)}</code> into{" "}
          <code>{pull.baseBranch}</code>
          {followed && pull.behind && ", which has moved on"}
        </p>
        <p className={`small ${toneOfPull(pull)}`}>
          <Sentence>{standingOf(pull, followed)}</Sentence>
        </p>
        {work.foreign && <p className="small muted">It is somebody else's work, so its own settings are ignored.</p>}
        <ErrorText>{error}</ErrorText>
      </header>
      <JobList jobs={pull.jobs} />
      <VerdictList verdicts={pull.verdicts} />
      {followed && <Threads worktreeId={work.id} />}
      {followed && (
        <footer className="row small muted">
          <HeartPulse className={work.keepGreen?.gaveUp ? "orange" : work.keepGreen?.tries ? "green" : "faint"} />
          <span className="pull-words">{keepingOf(work)}</span>
          {operator && (
            <Button variant="quiet" onClick={keepGreen(work).run}>
              Keep it green…
            </Button>
          )}
        </footer>
      )}
    </section>
  );
}

function standingOf({ refusal, summary, mergedBy }: PullRequest, followed: boolean): string {
  if (mergedBy) return `Merged by ${mergedBy}.`;
  return (followed && refusal) || summary.charAt(0).toUpperCase() + summary.slice(1);
}

function keepingOf(work: Work): string {
  const { tries = 0, used = 0, fixing, gaveUp } = work.keepGreen ?? {};
  if (tries === 0) return "Failures wait for you.";
  if (fixing) return `A fix is under way: try ${used} of ${tries}.`;
  return gaveUp || `Failures go to the agent: ${used} of ${plural(tries, "try", "tries")} used.`;
}

function Pushed({ commit, remote, branch, time }: Push) {
  return (
    <p className="row caveat muted" title={dateTime(time)}>
      <Upload />
      <span className="verbatim">
        <code>{shortCommit(commit)}</code> was pushed to <code>{`${remote}/${branch}`}</code>.
      </span>
    </p>
  );
}

/** It starts open if it has a thread that no diff would show. */
function Threads({ worktreeId }: { worktreeId: string }) {
  const threads = useThreads(worktreeId);
  const [unfolded, setUnfolded] = useState<boolean>();
  const unresolved = threads.filter(({ thread }) => !thread.resolved);
  const open = unfolded ?? unresolved.some(({ path, outdated }) => !path || outdated);
  if (threads.length === 0) return null;
  return (
    <details open={open} onToggle={(event) => setUnfolded(event.currentTarget.open)}>
      <summary className="row">
        <MessagesSquare className={unresolved.length > 0 ? "cyan" : "faint"} />
        {plural(threads.length, "thread")}, {unresolved.length > 0 ? `${unresolved.length} open` : "resolved"}
        <ChevronDown className="end faint" />
      </summary>
      {open && <CommentList comments={threads} />}
    </details>
  );
}
