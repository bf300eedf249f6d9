"""Where an opinion is stored: on its worktree, which for a comparison is that of the card that is raced."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truss_api.v1.session_pb2 import Session
from truss_link.host_work_pb2 import Repository
from truss_link.opinions_pb2 import ReviewCopy
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.rows import root_of
from truss_server.work import hooks
from truss_server.work.opinions.rules import is_working
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.worktree_pb2 import StoredOpinion, Worktree


def opinion_in(worktree: Worktree, *, of_race: bool) -> StoredOpinion:
    return worktree.comparison if of_race else worktree.opinion


@asynccontextmanager
async def editing_opinion(tx: Transaction, worktree_id: str, *, of_race: bool) -> AsyncIterator[StoredOpinion]:
    async with changing(tx, worktree_id) as machine:
        yield opinion_in(machine.worktree, of_race=of_race)
    if of_race:
        await hooks.comparison_changed(tx, worktree_id)


async def opinion_of(db: Reader, chat: Session) -> StoredOpinion | None:
    """The one that a chat is giving. None once that has ended."""
    worktree = await WORKTREES.get(db, chat.reviewing.worktree_id) or Worktree()
    opinion = opinion_in(worktree, of_race=chat.reviewing.of_race)
    return opinion if is_working(opinion) and opinion.shown.session_id == chat.id else None


async def repository_on(db: Reader, host_id: str, worktree: Worktree) -> Repository:
    root = worktree.root if host_id == worktree.host_id else await root_of(db, worktree.project_id, host_id)
    return Repository(root=root, project_id=worktree.project_id)


async def copy_for(db: Reader, chat: Session) -> ReviewCopy | None:
    """None unless it is a reviewer's."""
    if not chat.HasField("reviewing"):
        return None
    worktree = await WORKTREES.get(db, chat.reviewing.worktree_id) or Worktree(project_id=chat.project_id)
    repository = await repository_on(db, chat.host_id, worktree)
    copy = ReviewCopy(repository=repository, commit=chat.reviewing.commit, takes_findings=not chat.reviewing.of_race)
    reviewed = [await WORKTREES.get(db, each) for each in (worktree.id, *worktree.comparison.shown.attempts)]
    copy.gets_environment = all(each and not each.foreign for each in reviewed)
    return copy
