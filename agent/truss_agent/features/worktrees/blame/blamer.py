"""What follows a failed check: one more run, and then one on the target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from truss_agent.features.worktrees.blame.target_runs import TargetRuns, Tried
from truss_agent.features.worktrees.blame.verdicts import verdict
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.proving import Prover
from truss_agent.features.worktrees.runs import Check, CheckFailed, Run, failure_words, inline
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1.blame_pb2 import Blame
from truss_api.v1.task_pb2 import Evidence
from truss_link import job_pb2 as pb


@dataclass(frozen=True)
class Blamer:
    """For one job, whose outcome gets `blame` and `flaky`."""

    job: pb.Job
    outcome: pb.JobOutcome
    target_runs: TargetRuns
    # What to call the branch that the work is compared with.
    target: str
    # Tells the hub what the job is busy with.
    say: Callable[[str], None]

    async def settle(
        self, prover: Prover, failed: CheckFailed, base: str, tip: str = "", *, rerun: bool = True
    ) -> None:
        """Returns if it was flaky: every check has then passed on that commit, in a fresh checkout. Or else it raises.

        `base` is the commit without the work, and `tip` the target's, if that is later. Call it with no scratch open.
        `rerun` is false if that was its second failure on these files.
        """
        try:
            if not rerun:
                raise await self._blame(prover, failed, failed.run, base, tip or base) from None
            while later := await self._rerun(prover, failed, base, tip or base):
                failed = later
        finally:
            self.say("")

    async def _rerun(self, prover: Prover, failed: CheckFailed, base: str, tip: str) -> CheckFailed | None:
        """In a fresh checkout, where nothing that the first run left can help. Returns a later check's failure."""
        check, first = failed.check, failed.run.evidence
        self.say(f"A check failed, and is being run again: {inline(check.command)}")
        # A second failure is reported once its tests can be told from the target's, since evidence never changes.
        again = replace(prover, rerun_of=check)
        later = None
        try:
            await again.check_commit(first.commit, first.kind)
        except CheckFailed as failure:
            if failure.check == check:
                raise await self._blame(prover, failed, failure.run, base, tip) from None
            if prover.checks.index(failure.check) < prover.checks.index(check):
                raise self._not_rerun(prover, failed, failure) from None
            later = failure
        except (JobFailed, TrussError, OSError) as error:
            raise self._not_rerun(prover, failed, error) from None
        self.outcome.flaky.append(check.command)
        return later

    def _not_rerun(self, prover: Prover, failed: CheckFailed, error: Exception) -> JobFailed:
        why = valid_text(str(error)).partition("\n")[0]
        return self._failure(prover, failed, Blame(reason=f"It could not be run again in a fresh checkout. {why}"))

    async def _blame(self, prover: Prover, failed: CheckFailed, second: Run, base: str, tip: str) -> JobFailed:
        check, unreported = failed.check, [] if second is failed.run else [second.evidence]
        if check.place or check.command not in prover.settings.checks:  # only a card has it, as its goal
            _report(prover, unreported)
            return self._failure(prover, failed, Blame(kind=Blame.KIND_GOAL))
        there = await self._try(prover, check, base)
        blame = verdict(failed.run, second, there, self.target)
        blame.target_commit = base
        for run in (failed.run, second):
            run.tell_apart(set() if there.passed else there.failed_names)
        _report(prover, [*unreported, *there.evidence])
        if blame.kind == Blame.KIND_TARGET and check.own:
            blame.kind = Blame.KIND_GOAL
            blame.reason += " It is this card's goal to make it pass."
        elif blame.kind == Blame.KIND_TARGET and tip != base:
            await self._see_if_mended(prover, check, blame, tip)
        return self._failure(prover, failed, blame)

    async def _see_if_mended(self, prover: Prover, check: Check, blame: Blame, tip: str) -> None:
        now = await self._try(prover, check, tip)
        _report(prover, now.evidence)
        if now.passed:
            blame.mended_commit = tip
            blame.reason = f"It failed on {self.target} too, which has been mended since: a sync brings that in."
        elif not now.problem:
            blame.target_commit = tip

    async def _try(self, prover: Prover, check: Check, commit: str) -> Tried:
        self.say(f"A check failed twice, and is being tried on {self.target}: {inline(check.command)}")
        up_to_it = prover.checks[: prover.checks.index(check) + 1]
        checks = [each for each in up_to_it if not each.place and each.command in prover.settings.checks]
        flaky = check.command in (*self.job.flaky, *self.outcome.flaky)
        return await self.target_runs.of_last_check(
            replace(prover, checks=checks), commit, self.job.sandbox, flaky=flaky
        )

    def _failure(self, prover: Prover, failed: CheckFailed, blame: Blame) -> JobFailed:
        """It quotes the first run, whose paths are those that the agent knows."""
        blame.command = failed.check.command
        self.outcome.blame.CopyFrom(blame)
        cause = pb.CAUSE_TARGET_FAILS if blame.kind == Blame.KIND_TARGET else pb.CAUSE_REJECTED
        return JobFailed(cause, failure_words("The check", failed.run, prover.settings.timeout, blame.reason))


def _report(prover: Prover, evidence: list[Evidence]) -> None:
    for each in evidence:
        prover.report(each)
