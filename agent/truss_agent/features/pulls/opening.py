"""What a Push job does to a pull request, before the push and after it. Each step is safe to repeat."""

import contextlib
from dataclasses import replace

from truss_agent.features.forges.repository import Wording
from truss_agent.features.pulls.ends import Ends, Place, place_of
from truss_agent.features.pulls.proof import has_proof, with_proof
from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.pulls.tracked import Tracked
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import PULL_STATE_MERGED, Push
from truss_link.job_pb2 import Job
from truss_link.templates import filled


async def require_pushable(pulls: Pulls, git: Git, ends: Ends, job: Job) -> None:
    """Raises if the push should not be made. A proved commit may be pushed while its forge's API is down."""
    wish, tracked, place = job.push, pulls.of_job(job), await place_of(pulls.forges, git, ends)
    if wish.HasField("pull") and not (place or tracked.is_open):
        raise _no_forge(ends)
    try:
        await pulls.look(tracked, place)
    except TrussError as error:
        has_no_login = error.reason is Reason.FORGE_LOGIN and not tracked.is_open
        if wish.HasField("pull") or (wish.unproved and not has_no_login):
            raise
        if wish.unproved and await pulls.reader.branches.may_have_a_pull(git, tracked.followed):
            why = "Its checks failed, and its branch has a pull request, which may be ready for review."
            raise TrussError(error.reason, f"{why} {error.message}") from error
    pull = tracked.pull
    if pull.state == PULL_STATE_MERGED:
        why = f"{pull.label} has been merged meanwhile, so nothing was pushed."
        raise TrussError(Reason.MOVE_REFUSED, f"{why} Go on from there with `trussctl worktree sync {_id(job)}`.")
    if wish.unread and await pulls.merges_by_itself(job.worktree_id):
        why = f"{pull.label} is set to merge by itself, and nobody has read this commit."
        raise TrussError(Reason.MOVE_REFUSED, f"{why} Review it and push it yourself, or turn off auto-merge.")
    if wish.unproved and not _ends_as_draft_or_none(tracked, wish):
        advice = f"Mend them, or make it a draft with `trussctl worktree pr {_id(job)} --draft`."
        raise TrussError(Reason.MOVE_REFUSED, f"Its checks failed, which allows only a draft. {advice}")
    if wish.unproved and tracked.is_open and not pull.draft:  # first, so that no reviewer is shown it as ready
        repository = await pulls.repository(tracked)
        await repository.reword_pull(pull.number, replace(await repository.read_wording(pull.number), draft=True))


async def after_push(pulls: Pulls, git: Git, ends: Ends, job: Job, pushed: Push) -> None:
    """Opens or updates the pull request, and spools its news. With none asked for, the forge cannot fail the job."""
    tracked = pulls.of_job(job)
    with contextlib.nullcontext() if job.push.HasField("pull") else contextlib.suppress(TrussError):
        if tracked.is_open:
            await _update(pulls, tracked, job)
        elif job.push.HasField("pull") and (place := await place_of(pulls.forges, git, ends)):
            await _open(pulls, tracked, place, job.push)
        else:
            return
        with contextlib.suppress(TrussError):  # it is there, and polling tells the rest
            await pulls.read_until(tracked, lambda pull: pull.head_commit == pushed.commit)


def _no_forge(ends: Ends) -> TrussError:
    remotes = " and ".join(dict.fromkeys((ends.head_remote, ends.base_remote)))
    advice = "Name it with `trussctl forge add URL --kind KIND`, or only push."
    return TrussError(Reason.NO_FORGE, f"Truss knows no forge that has {remotes}. {advice}")


def _ends_as_draft_or_none(tracked: Tracked, wish: Job.Push) -> bool:
    if wish.pull.HasField("draft"):
        return wish.pull.draft
    return tracked.pull.draft if tracked.is_open else not wish.HasField("pull")


async def _open(pulls: Pulls, tracked: Tracked, place: Place, wish: Job.Push) -> None:
    repository = await pulls.forges.repository(tracked.git, place.address)
    asked = wish.pull
    body = asked.body
    if not asked.HasField("body"):
        body = filled(await pulls.reader.branches.template(tracked.git, tracked.followed.target), asked.drafted_body)
    wording = Wording(asked.title or asked.drafted_title, with_proof(body, wish.proof), asked.draft)
    try:
        number = await repository.open_pull(place.head, place.base_branch, wording)
    except TrussError as error:
        # It was made and the answer was lost, or somebody else was quicker.
        number = 0
        with contextlib.suppress(TrussError):
            number = await repository.find_pull(place.head)
        if not number:
            raise TrussError(error.reason, f"It was pushed, but no pull request was opened. {error.message}") from error
    await pulls.reader.read(tracked, repository, number)


async def _update(pulls: Pulls, tracked: Tracked, job: Job) -> None:
    """A body that has never had a proof gets one only when the pull request is asked for, and if it is the person's."""
    repository, asked = await pulls.repository(tracked), job.push.pull
    before = await repository.read_wording(tracked.pull.number)
    body = asked.body if asked.HasField("body") else before.body
    if has_proof(before.body) or asked.HasField("body") or (job.push.HasField("pull") and not job.foreign):
        body = with_proof(body, job.push.proof)
    wanted = Wording(asked.title or before.title, body, asked.draft if asked.HasField("draft") else before.draft)
    if wanted != before:
        await repository.reword_pull(tracked.pull.number, wanted)


def _id(job: Job) -> str:
    return job.worktree_id[:8]
