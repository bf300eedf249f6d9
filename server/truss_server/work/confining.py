"""The sandbox of a worktree's set-up, checks and hooks, which run what its agents wrote."""

from truss_api.v1.session_pb2 import Session
from truss_link.terms_pb2 import SandboxTerms
from truss_server.chat.sandbox.terms import common_to, terms_of
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Reader
from truss_server.work import hooks
from truss_server.work.from_pull import level_for
from truss_server.work.rows import companions_of, users_of
from truss_server.work.worktree_pb2 import Worktree


async def terms_of_job(db: Reader, worktree: Worktree, host_id: str) -> SandboxTerms:
    """On the host that does it. A train's checks run the work of all its members, so the narrowest counts."""
    return common_to([await _terms_for(db, each, host_id) for each in (worktree, *await companions_of(db, worktree))])


async def _terms_for(db: Reader, worktree: Worktree, host_id: str) -> SandboxTerms:
    """The narrowest of what its card's run and its chats would have there."""
    unchosen = Session(project_id=worktree.project_id, task_id=worktree.id)
    unchosen.chosen_sandbox = await level_for(db, worktree, host_id)
    agents = await users_of(db, worktree)
    if worktree.HasField("card"):
        unchosen.chosen_sandbox = await hooks.level_of_run(db, worktree.id) or unchosen.chosen_sandbox
        agents.append(unchosen)
    agents = agents or await SESSIONS.select(db, "worktree_id = ?", worktree.id) or [unchosen]
    for agent in agents:
        agent.host_id = host_id
    return common_to([await terms_of(db, agent) for agent in agents])
