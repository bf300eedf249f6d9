"""The jobs that a worktree gives its hosts: what each asks, where it goes, and which one is waited for."""

from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb
from truss_link.job_pb2 import Job
from truss_server.core.fields import picked
from truss_server.core.names import printable
from truss_server.work import gate, stacking
from truss_server.work.proof import proof_of
from truss_server.work.states import has_open_pull
from truss_server.work.worktree_pb2 import Worktree

CARD_BRANCHES = "truss/card-"


def other_host_id(worktree: Worktree) -> str:
    """A host that does not merge it, and keeps its folder. A pool's runner keeps nothing."""
    if worktree.on_runner or worktree.folder_host_id == worktree.host_id:
        return ""
    return worktree.folder_host_id


def branch_hosts(worktree: Worktree) -> list[str]:
    return list(filter(None, (worktree.host_id, other_host_id(worktree))))


def commits_for_it(worktree: Worktree) -> bool:
    """The person's own checkout is theirs again once a lease is over, and work done outside Truss always is."""
    if worktree.card.outside:
        return False
    return worktree.workspace == task_pb2.WORKSPACE_WORKTREE or worktree.card.leased


def has_made_up_name(worktree: Worktree) -> bool:
    """Its branch is to get a readable one, since it is on no remote yet."""
    if worktree.HasField("push") or worktree.HasField("pull"):
        return False
    return worktree.branch in (worktree.made_up_branch, f"{CARD_BRANCHES}{worktree.id}")


def _push_of(worktree: Worktree) -> Job.Push:
    asked = worktree.asked
    push = Job.Push(reviewed=worktree.verification, proof=proof_of(worktree), name=has_made_up_name(worktree))
    push.unproved = not asked.was_ready
    push.unread = worktree.mending.HasField("fix")
    push.folder_elsewhere = bool(other_host_id(worktree))
    if asked.HasField("pull"):
        push.pull.CopyFrom(Job.Push.Pull(**picked(asked.pull, Job.Push.Pull.DESCRIPTOR.fields_by_name)))
    return push


def is_on_trial(worktree: Worktree) -> bool:
    """Its forge is to merge it, once it has passed together with the rest of its train."""
    in_train = bool(worktree.merge.pull_url) and worktree.merge.HasField("train")
    return in_train and worktree.id not in worktree.seat.journey.cleared_ids


def _build_of(worktree: Worktree) -> Job.BuildMerge:
    merge, seat = worktree.merge, worktree.seat
    build = Job.BuildMerge(reviewed=worktree.verification, method=merge.method, message=merge.message)
    build.trial = is_on_trial(worktree)
    build.below_commit = seat.below_commit
    for each in gate.owed_by(worktree):
        build.owed.add(commands=each.commands, subfolder=each.subfolder)
    if list(seat.journey.suspect_ids) == [worktree.id]:
        build.failed_check = seat.journey.failed_check
    return build


class Jobs:
    """Lists what is to be sent. A worktree waits for one job at a time."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self.to_send: list[Job] = []

    def give(self, host_id: str = "", *, after_edit: bool = False) -> None:
        """The one that its state calls for, afresh."""
        self._await(self._called_for(after_edit), host_id)

    def build_for_another(self) -> Job:
        """What another member's job has to know, to merge this one too."""
        return self._addressed(Job(build_merge=_build_of(self._worktree)), self._worktree.host_id)

    def hand_in(self) -> None:
        self._await(Job(hand_in=Job.HandIn()))
        self._worktree.job.handing_in = True

    def cancel(self) -> None:
        """Calls off the one that it waits for, unless that is saving a runner's work."""
        worktree = self._worktree
        if worktree.HasField("job") and not worktree.job.handing_in:
            self._send(Job(cancel=Job.Cancel()), worktree.job.host_id)
            worktree.ClearField("job")

    def tidy(self, host_id: str, *, dropped: bool = False, trash: bool = False) -> None:
        job = self._send(Job(tidy=Job.Tidy(dropped=dropped, trash=trash)), host_id)
        if host_id == self._worktree.folder_host_id:
            self._worktree.tidy_job_id = job.id
            self._worktree.tidy_to_trash = trash

    def name(self) -> None:
        self._send(Job(name=Job.Name()), self._worktree.folder_host_id)

    def watch(self, host_id: str) -> None:
        """Has a host that holds its branch say when that, or its folder, changes."""
        self.to_send.append(self._addressed(Job(watch=Job.Watch(reviewed=self._worktree.verification)), host_id))

    def end_watch(self, host_id: str) -> None:
        self.to_send.append(self._addressed(Job(cancel=Job.Cancel()), host_id))

    def _called_for(self, after_edit: bool) -> Job:
        worktree, asked, merge = self._worktree, self._worktree.asked, self._worktree.merge
        match worktree.state:
            case pb.WORK_STATE_PREPARING:
                prepare = Job.Prepare(merge_target=asked.merge_target, moved_session_id=asked.moved_session_id)
                prepare.snapshot = asked.snapshot
                prepare.forked_session_id = asked.forked_session_id
                prepare.start_point = "HEAD" if asked.moved_session_id else worktree.start_point
                prepare.afresh = bool(worktree.merged_commit)
                return Job(prepare=prepare)
            case pb.WORK_STATE_SYNCING:
                return Job(sync=Job.Sync(rebase=asked.rebase, leave_conflicts=asked.leave_conflicts))
            case pb.WORK_STATE_PUSHING:
                return Job(push=_push_of(worktree))
            case pb.WORK_STATE_MERGING:
                return Job(build_merge=_build_of(worktree))
            case pb.WORK_STATE_LANDING:
                land = Job.Land(onto=merge.onto, commit=merge.commit, method=merge.method, message=merge.message)
                land.other_ids.extend(worktree.seat.with_ids)
                return Job(land=land, merged_commit=merge.reviewed_commit)
        verify = Job.Verify(commit=commits_for_it(worktree), catch_up=not worktree.card.leased, after_edit=after_edit)
        if worktree.state == pb.WORK_STATE_CHECKING:  # or else its agent asked, and is still at work
            verify.replay = not worktree.card.outside
            verify.awaited_session_id = worktree.card.session_id if worktree.card.leased else ""
        return Job(verify=verify)

    def _await(self, job: Job, host_id: str = "") -> None:
        worktree = self._worktree
        away_host_id = "" if job.HasField("push") else worktree.away_host_id
        host_id = host_id or away_host_id or worktree.host_id
        if worktree.job.host_id not in ("", host_id):
            self.cancel()
        self._send(job, host_id)
        worktree.job.CopyFrom(task_pb2.PendingJob(id=job.id, host_id=host_id))
        worktree.tidy_job_id = ""

    def _send(self, job: Job, host_id: str) -> Job:
        self._worktree.job_count += 1
        job.id = f"{self._worktree.id}-{self._worktree.job_count}"
        self.to_send.append(self._addressed(job, host_id))
        return job

    def _addressed(self, job: Job, host_id: str) -> Job:
        worktree = self._worktree
        facts = Job(
            worktree_id=worktree.id,
            fence=worktree.card.fence,
            title=printable(worktree.title),
            project_id=worktree.project_id,
            host_id=host_id,
            away=host_id != worktree.host_id,
            root=worktree.root,
            subfolder=worktree.subfolder,
            folder=worktree.planned_folder if host_id == worktree.folder_host_id else "",
            workspace=worktree.workspace,
            branch=worktree.branch,
            target=worktree.target,
            fork_point=worktree.fork_point,
            merged_commit=worktree.merged_commit,
            included=worktree.included,
            checks=worktree.checks,
            pushed=worktree.push if worktree.HasField("push") else None,
            foreign=worktree.foreign,
            below=stacking.below_of(worktree),
            bases=stacking.bases_of(worktree),
        )
        job.MergeFrom(facts)
        # A merge goes the way that its word was given for, whatever has become of the pull request since.
        is_merge = job.WhichOneof("kind") in ("build_merge", "land")
        if worktree.merge.pull_url if is_merge else has_open_pull(worktree):
            job.pull.CopyFrom(worktree.pull)
            job.pull.ClearField("jobs")
        return job
