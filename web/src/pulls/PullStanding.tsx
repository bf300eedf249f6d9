import { type PullRequest, PullState } from "@proto/pull_pb";
import { GitMerge, GitPullRequest, GitPullRequestClosed, GitPullRequestDraft } from "lucide-react";
import "./pulls.css";
import { pullInBrief, toneOfPull } from "./words";

export function PullIcon({ pull }: { pull: PullRequest }) {
  if (pull.state === PullState.MERGED) return <GitMerge />;
  if (pull.state === PullState.CLOSED) return <GitPullRequestClosed />;
  return pull.draft ? <GitPullRequestDraft /> : <GitPullRequest />;
}

/** One line, for a card or a row of a list. */
export function PullStanding({ pull }: { pull?: PullRequest }) {
  if (!pull) return null;
  return (
    <span className={`row small pull-standing ${pull.problem ? "orange" : toneOfPull(pull)}`} title={pull.problem}>
      <PullIcon pull={pull} />
      <span>
        {pullInBrief(pull)}
        {pull.problem && " (may be out of date)"}
      </span>
    </span>
  );
}
