"""What keep green does next. It reads no clock and touches nothing.

    a job fails, or a writer asks for changes ─► the agent works ─► checking ─► pushing
                                                       ▲───────────────┘ rejected, while tries are left

Only a fix that began from the pull request's head, and in which no person had a hand, is pushed.
"""

from truss_api.v1 import pull_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.wording import plural
from truss_server.work import forge_jobs
from truss_server.work.states import AT_REST
from truss_server.work.worktree_pb2 import Fix, Worktree

MOST_TRIES = 10

_MOST_NAMES = 200


def is_a_strangers(worktree: Worktree) -> bool:
    """Its code, and so its jobs' names and logs, are the words of somebody who may not write to the repository."""
    return worktree.foreign and not worktree.pull.author_may_write


def is_on(worktree: Worktree) -> bool:
    is_open = worktree.pull.state == pull_pb2.PULL_STATE_OPEN
    return bool(worktree.keep_green.tries) and is_open and not is_a_strangers(worktree)


def set_tries(worktree: Worktree, tries: int) -> None:
    """One that has given up starts afresh."""
    green, mending = worktree.keep_green, worktree.mending
    if green.gave_up:
        mending.jobs_answered = mending.review_answered = False
    if green.gave_up or not tries:
        green.used = 0
        green.gave_up = ""
    green.tries = tries


def objectors(worktree: Worktree) -> set[str]:
    """The writers whose standing word is a request for changes."""
    verdicts = worktree.pull.verdicts
    return {each.reviewer for each in verdicts if each.may_write and each.kind == each.KIND_CHANGES_REQUESTED}


def note_failures(worktree: Worktree) -> None:
    names = worktree.mending.failed_names
    names[:] = list(dict.fromkeys([*names, *(job.name for job in forge_jobs.failed(worktree.pull))]))[-_MOST_NAMES:]


def note_work(worktree: Worktree) -> None:
    if worktree.agent_busy:
        worktree.mending.worked_since_check = True
    elif worktree.state in (pb.WORK_STATE_CHECKING, pb.WORK_STATE_READY):
        worktree.mending.worked_since_check = False


def is_green(worktree: Worktree) -> bool:
    """An outside CI reports its jobs one by one, so it may seem to have passed before the one that fails is known."""
    pull = worktree.pull
    passed = pull.ci in (pull_pb2.CI_STATE_PASSED, pull_pb2.CI_STATE_UNSPECIFIED)
    return passed and {job.name for job in pull.jobs} >= set(worktree.mending.failed_names) and not objectors(worktree)


def has_changed_from(worktree: Worktree, commit: str) -> bool:
    status = worktree.status
    return bool(status.uncommitted or status.operation or status.diverged) or status.commit not in ("", commit)


def is_in_a_run(worktree: Worktree) -> bool:
    return worktree.card.leased or bool(worktree.card.hold)


def may_begin(worktree: Worktree) -> bool:
    """It is idle, and as far as its host has said, holds nothing but the pull request's head."""
    head = worktree.pull.head_commit
    in_use = worktree.agent_busy or is_in_a_run(worktree) or worktree.HasField("job")
    if in_use or worktree.state not in AT_REST or worktree.pull.problem or has_changed_from(worktree, head):
        return False
    if worktree.state == pb.WORK_STATE_READY:
        return worktree.verification.commit == head and not worktree.card.outside
    return worktree.status.commit == head and not worktree.HasField("card")


def has_an_open_fix(worktree: Worktree) -> bool:
    """What is done in its folder now would become part of that."""
    return worktree.mending.HasField("fix") and worktree.mending.fix.stage != Fix.STAGE_PUSHING


def has_a_try_left(worktree: Worktree) -> bool:
    return worktree.keep_green.used < worktree.keep_green.tries


def spent_words(worktree: Worktree) -> str:
    count = worktree.keep_green.used
    left = "jobs still fail" if forge_jobs.failed(worktree.pull) else "changes are still asked for"
    return f"The agent has made {plural(count, 'attempt')}, and {left}."
