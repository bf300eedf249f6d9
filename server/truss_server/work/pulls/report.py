"""ReadPull: a pull request in Markdown, for an agent to read."""

from collections.abc import Iterator

from truss_api import limits
from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2 as pb
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.token_pb2 import Token
from truss_api.wording import plural
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.auth.roles import AGENTS
from truss_server.core.quoting import named, quoted
from truss_server.core.store.transaction import Reader
from truss_server.work import forge_jobs, pull_prompts, threads
from truss_server.work.pulls.green_rules import is_a_strangers
from truss_server.work.rows import find_worktree
from truss_server.work.view import work_of
from truss_server.work.worktree_pb2 import Worktree

_JOBS_BYTES = 8 * limits.KIB
_THREADS_BYTES = 32 * limits.KIB
_VERDICTS = {pb.Verdict.KIND_APPROVED: "has approved", pb.Verdict.KIND_CHANGES_REQUESTED: "asks for changes"}


async def read(db: Reader, prefix: str, caller: Token) -> str:
    is_agent = caller.role in AGENTS
    worktree = await (_own_worktree(db, prefix, caller) if is_agent else find_worktree(db, prefix))
    if not worktree.HasField("pull"):
        return "This branch has no pull request that Truss knows of. The user opens one from Truss."
    unresolved = [each for each in await threads.threads_of(db, worktree.id) if not each.thread.resolved]
    return pull_prompts.cautioned(
        *_standing(worktree, writers_only=is_agent),
        *_jobs(worktree, withheld=is_agent and is_a_strangers(worktree)),
        *_verdicts(worktree.pull, writers_only=is_agent),
        *_threads(unresolved, writers_only=is_agent),
    )


async def _own_worktree(db: Reader, prefix: str, caller: Token) -> Worktree:
    chat = await SESSIONS.get(db, caller.session_id)
    if not (chat and chat.worktree_id):
        raise TrussError(Reason.NOT_FOUND, "Only an agent in a worktree has a pull request. Ask the user about it.")
    if not chat.worktree_id.startswith(prefix):
        raise TrussError(Reason.FORBIDDEN, "An agent can read only its own pull request. Leave the worktree out.")
    return await find_worktree(db, chat.worktree_id)


def _standing(worktree: Worktree, *, writers_only: bool) -> Iterator[str]:
    pull = work_of(worktree).pull
    state = "a draft" if pull.draft and pull.state == pb.PULL_STATE_OPEN else word(pb.PullState, pull.state)
    yield f"# Pull request {named(pull.label)}, into {named(pull.base_branch)}"
    yield f"It is {state}, at commit {pull.head_commit[:12]}: {named(pull.url)}"
    if pull.author_may_write or not writers_only:
        yield quoted("Its title", pull.title)
    if worktree.status.uncommitted or worktree.status.commit not in ("", pull.head_commit):
        yield "The branch here differs from that commit, which is what the jobs and reviews are of."
    if pull.blocks:
        reasons = ", ".join(word(pb.MergeBlock, block) for block in pull.blocks)
        yield f"What the forge holds against a merge: {reasons}. Only the user merges."
    elif pull.behind:
        yield "Its target has commits that it lacks."
    if pull.problem:
        yield quoted("This may be out of date", pull.problem)


def _jobs(worktree: Worktree, *, withheld: bool) -> Iterator[str]:
    pull, sent_ids = worktree.pull, worktree.mending.sent_job_ids
    failed = forge_jobs.failed(pull)
    yield "## Jobs"
    if not pull.jobs:
        yield "None has been reported."
    elif withheld:
        yield f"{len(failed)} of {len(pull.jobs)} failed. This is a stranger's work: ask the user to send their logs."
        failed = [job for job in failed if job.id in sent_ids]
    else:
        listed = "\n".join(f"{word(pb.JobState, job.state)}: {job.name}" for job in pull.jobs)
        yield quoted("Each one's state and name", listed, _JOBS_BYTES)
    yield pull_prompts.failures(failed)


def _verdicts(pull: pb.PullRequest, *, writers_only: bool) -> Iterator[str]:
    shown = [each for each in pull.verdicts if each.may_write or not writers_only]
    yield "## Reviews"
    lines = (f"- {named(each.reviewer)} {_VERDICTS.get(each.kind, 'has been asked')}." for each in shown)
    yield "\n".join(lines) or "There is none."


def _threads(unresolved: list[Comment], *, writers_only: bool) -> Iterator[str]:
    yield "## Unresolved comments"
    room = _THREADS_BYTES
    strangers = cut = 0
    for comment in unresolved:
        shown = threads.fit_for_an_agent(comment) if writers_only else [each.id for each in comment.thread.remarks]
        if not shown:
            strangers += 1
        elif room <= 0:
            cut += 1
        else:
            passage = pull_prompts.conversation(comment, shown)
            room -= len(passage.encode())
            yield passage
    if strangers:
        yield f"Left out: {plural(strangers, 'comment')} by people who may not write to the repository."
    if cut:
        yield f"Left out for want of room: {plural(cut, 'later comment')}."
    if not unresolved:
        yield "There is none."
