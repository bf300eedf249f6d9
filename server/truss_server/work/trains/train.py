"""The rules of one train, over its members' machines. Like those, it reads no clock and touches nothing.

It goes in tries. The members of a try are merging, and the others queued. One of them holds the job for all: to build
and check one commit, and then to land it. The first try has them all. After a failure the next has the first half of
those that failed, and whatever passes lands at once. So the one at fault ends up in a try of its own, on a target that
has all that it fails with, and is blamed as any lone merge is. A try also has to pass the checks of those that have
landed, and the project's if a try with those has failed, or else the failure could be lost as the train is split.
"""

import copy
from collections.abc import Collection, MutableSequence, Sequence

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import PendingJob
from truss_link import job_pb2 as link
from truss_link.job_pb2 import JobOutcome
from truss_server.work import gate
from truss_server.work.jobs import is_on_trial, other_host_id
from truss_server.work.machine import WorktreeMachine
from truss_server.work.states import MERGING, RIDING
from truss_server.work.trains import words

# After this many, the cause is taken to be the host's or the target's, and the train stops.
MOST_MISHAPS = 2

Members = Sequence[WorktreeMachine]


class Train:
    def __init__(self, members: Members) -> None:
        """`members` are in order. Its callers save them all afterwards."""
        self.members = members
        self._journey = copy.deepcopy(members[0].worktree.seat.journey)

    def go_on(self, hosts_online: Collection[str]) -> None:
        """Makes up for those that have left, and gives the job that is due, if one is."""
        if landing := self._in(pb.WORK_STATE_LANDING):
            if not any(member.worktree.HasField("job") for member in landing):
                for member in landing:
                    member.landing_lost("Its host was removed.")
            return
        self._close_ranks()
        if not self._in(pb.WORK_STATE_MERGING):
            for member in self._next_try():
                other = other_host_id(member.worktree)
                member.begin_merge(first_ask=other if other in hosts_online else "")
        self._note_journey()
        self._have_it_built()

    def stop(self, why: str) -> None:
        """For all that have not begun to land."""
        for member in self._in(*MERGING):
            member.leave_train(why)

    def job_ended(self, holder: WorktreeMachine, outcome: JobOutcome) -> None:
        job = copy.deepcopy(holder.worktree.job)
        state = holder.worktree.state
        tried = self._with(holder)
        holder.worktree.ClearField("job")
        del holder.worktree.seat.with_ids[:]
        if not tried:  # one has just left, so the rest are built again
            return
        if state == pb.WORK_STATE_LANDING:
            self._landed(tried, job, outcome)
        elif outcome.dropouts:
            self._lose(tried, job, outcome.dropouts)
        elif outcome.failure and tried[1:]:
            self._suspect(tried, outcome.failed_check)
        elif outcome.failure:
            self._failed_alone(holder, job, outcome)
        else:
            self._pass_gate(tried, job, outcome)
        self._note_journey()

    # Who is tried next.

    def _close_ranks(self) -> None:
        """Whoever has to follow one that has left goes too. What was found out with that one no longer holds."""
        for member in self._in(*MERGING):
            if not self._are_riding(member.worktree.seat.after_ids):
                member.leave_train(words.ORPHANED)
        if not self._are_riding(self._journey.suspect_ids):
            self._forget_suspects()
        if not self._are_riding(self._journey.cleared_ids):
            del self._journey.cleared_ids[:]

    def _next_try(self) -> Members:
        queued, journey = self._in(pb.WORK_STATE_MERGE_QUEUED), self._journey
        if cleared := _among(queued, journey.cleared_ids):
            return cleared[:1]
        if suspects := _among(queued, journey.suspect_ids):
            return suspects[: max(len(suspects) // 2, 1)]
        if all(member.worktree.seat.later for member in queued):
            for member in queued:
                member.worktree.seat.later = False
        return [member for member in queued if not member.worktree.seat.later]

    def _have_it_built(self) -> None:
        """Once no other host is still being asked whether a folder was edited."""
        tried = self._in(pb.WORK_STATE_MERGING)
        for member in tried:
            if member.worktree.job.host_id == member.worktree.host_id and not self._with(member):
                member.jobs.cancel()
                del member.worktree.seat.with_ids[:]
        if not tried or any(member.worktree.HasField("job") for member in tried):
            return
        # A stranger's code is checked as a stranger's, which goes by whose job it is.
        _give_job(sorted(tried, key=lambda member: not member.worktree.foreign))
        for member in self._in(*MERGING):
            if member.worktree.merge.HasField("train"):
                member.job_waits(words.progress(member.worktree, len(tried)))

    # What came of a try.

    def _lose(self, tried: Members, job: PendingJob, dropouts: Sequence[link.Dropout]) -> None:
        """The others stay as they are, and are built again."""
        for dropout in dropouts:
            for member in _among(self._in(pb.WORK_STATE_MERGING), [dropout.worktree_id]):
                if dropout.try_later and member is not tried[0]:
                    self._put_off(member)
                else:
                    self._refuse(member, job, dropout.outcome)

    def _put_off(self, first: WorktreeMachine) -> None:
        """It waits, with all that has to follow it."""
        ids = {first.worktree.id}
        for member in self._in(*MERGING):
            if member is first or not ids.isdisjoint(member.worktree.seat.after_ids):
                ids.add(member.worktree.id)
                member.worktree.seat.later = True
                member.wait_in_train()
        if not ids.isdisjoint(self._journey.suspect_ids):
            self._forget_suspects()

    def _suspect(self, tried: Members, failed_check: str) -> None:
        self._journey.suspect_ids[:] = _ids(tried)
        self._journey.failed_check = failed_check
        self._owe_checks_of([member for member in tried if not member.worktree.checks])
        for member in tried:
            member.wait_in_train()

    def _failed_alone(self, member: WorktreeMachine, job: PendingJob, outcome: JobOutcome) -> None:
        merge, cause = member.worktree.merge, outcome.cause
        if cause == link.CAUSE_REJECTED and merge.HasField("train"):
            merge.train.at_fault = True
        if cause == link.CAUSE_TARGET_FAILS and member.worktree.checks and self._journey.owed:
            member.wait_in_train()  # that check is not its own
        else:
            self._refuse(member, job, outcome)
        if cause == link.CAUSE_TARGET_FAILS:
            del self._journey.owed[:]
            for other in self._in(*MERGING):
                if not other.worktree.checks:  # so it has the same check to pass
                    other.leave_train(outcome.failure, cause)
        elif cause == link.CAUSE_UNSPECIFIED:
            self._journey.mishaps += 1
            if self._journey.mishaps >= MOST_MISHAPS:
                self.stop(outcome.failure)

    def _pass_gate(self, tried: Members, job: PendingJob, outcome: JobOutcome) -> None:
        objections = _objections(tried, job, outcome)
        for member, why in zip(tried, objections, strict=True):
            if why:
                self._refuse(member, job, JobOutcome(failure=why, project_checks=outcome.project_checks))
        if any(objections):
            return
        self._journey.mishaps = 0
        if is_on_trial(tried[0].worktree):
            self._journey.cleared_ids[:] = _ids(tried)
            for member in tried:
                member.wait_in_train()
            return
        for member in tried:
            member.begin_landing(outcome)
        for member, before, after in zip(tried, [outcome.base, *outcome.steps], outcome.steps, strict=False):
            if member.worktree.merge.HasField("train"):
                member.worktree.merge.train.before = before
                member.worktree.merge.train.after = after
        _give_job(tried)

    def _landed(self, tried: Members, job: PendingJob, outcome: JobOutcome) -> None:
        holder, *others = tried
        holder.job_ended(outcome, job)
        for member in others:
            if outcome.failure:
                member.job_ended(outcome, job)
            else:
                member.landed_with_others()
        if holder.worktree.state == pb.WORK_STATE_MERGED:
            self._count_as_landed(_ids(tried))
            self._owe_checks_of(tried)
        elif holder.worktree.merge.queued:
            _remove(self._journey.cleared_ids, _ids(tried))
        elif holder.worktree.state != pb.WORK_STATE_MERGING:  # or else the target moved, and they are built again
            self.stop(words.stopped_by(outcome.failure))

    def _refuse(self, member: WorktreeMachine, job: PendingJob, outcome: JobOutcome) -> None:
        """A pull request that may not be merged after all stops those that were checked on top of it."""
        member.job_ended(outcome, job)
        if member.worktree.state == pb.WORK_STATE_MERGED:  # its work had reached the target some other way
            self._count_as_landed([member.worktree.id])
        elif member.worktree.id in self._journey.cleared_ids and member.worktree.state == pb.WORK_STATE_READY:
            self.stop(words.stopped_by(outcome.failure))

    def _count_as_landed(self, ids: Sequence[str]) -> None:
        _remove(self._journey.suspect_ids, ids)
        _remove(self._journey.cleared_ids, ids)
        if not self._journey.suspect_ids:
            self._forget_suspects()
        for member in self._in(*MERGING):
            _remove(member.worktree.seat.after_ids, ids)

    def _owe_checks_of(self, members: Members) -> None:
        for member in members:
            if (checks := gate.checks_of(member.worktree)) not in self._journey.owed:
                self._journey.owed.append(checks)

    # Its members.

    def _in(self, *states: pb.WorkState.ValueType) -> list[WorktreeMachine]:
        return [member for member in self.members if member.worktree.state in states]

    def _are_riding(self, ids: Collection[str]) -> bool:
        return set(ids) <= set(_ids(self._in(*RIDING)))

    def _with(self, holder: WorktreeMachine) -> Members:
        """Those that its job is for, itself first. None unless they are still the whole try."""
        others = [member for member in self._in(holder.worktree.state) if member is not holder]
        return [holder, *others] if set(_ids(others)) == set(holder.worktree.seat.with_ids) else []

    def _forget_suspects(self) -> None:
        del self._journey.suspect_ids[:]
        self._journey.failed_check = ""

    def _note_journey(self) -> None:
        for member in self._in(*RIDING):
            member.worktree.seat.journey.CopyFrom(self._journey)


def _objections(tried: Members, job: PendingJob, outcome: JobOutcome) -> list[str]:
    """For each, why it may not go on with the commit that was built, or nothing."""
    worktrees = [member.worktree for member in tried]
    first, *others = worktrees
    checked_together = is_on_trial(first) if first.merge.pull_url else bool(others or gate.owed_by(first))
    if checked_together and (why := gate.unproved_together(worktrees, job, outcome)):
        return [why] * len(tried)
    # The outcome's `checks` are those of the first.
    for_others = JobOutcome(commit=outcome.commit, checks=outcome.project_checks)
    return [gate.merge_failure(each, job, outcome if each is first else for_others) for each in worktrees]


def _give_job(tried: Members) -> None:
    holder, *others = tried
    holder.worktree.seat.with_ids[:] = _ids(others)
    holder.jobs.give()


def _ids(members: Members) -> list[str]:
    return [member.worktree.id for member in members]


def _among(members: Members, ids: Collection[str]) -> list[WorktreeMachine]:
    return [member for member in members if member.worktree.id in ids]


def _remove(ids: MutableSequence[str], gone: Collection[str]) -> None:
    ids[:] = [each for each in ids if each not in gone]
