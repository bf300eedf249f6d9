"""Which worktrees' hosts look out for a pull request."""

from truss_api.v1.work_pb2 import WORK_STATE_MERGED
from truss_link.node_pb2 import Command
from truss_link.pulls_pb2 import Follow, Followed
from truss_server.core.fields import picked
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts import outbox
from truss_server.work.pull_gate import went_astray
from truss_server.work.stacking import bases_of
from truss_server.work.states import ENDED, has_open_pull
from truss_server.work.worktree_pb2 import Worktree


def followed_of(worktree: Worktree) -> Followed:
    followed = Followed(worktree_id=worktree.id, **picked(worktree, ("root", "branch", "target", "push", "pull")))
    if bases := bases_of(worktree):
        followed.bases.CopyFrom(bases)
    if went_astray(worktree.pull):  # so that its host looks for another
        followed.ClearField("pull")
    return followed


async def tell_host(tx: Transaction, worktree: Worktree, before: Worktree) -> None:
    """Unless what it was told of `before` still holds."""
    was_followed, is_followed = _is_followed(before), _is_followed(worktree)
    if was_followed and not (is_followed and before.host_id == worktree.host_id):
        stop = Follow(followed=Followed(worktree_id=before.id), stop=True)
        await outbox.post_to(tx, before.host_id, Command(follow=stop))
    if is_followed and not (was_followed and _bearings(before) == _bearings(worktree)):
        await outbox.post_to(tx, worktree.host_id, Command(follow=Follow(followed=followed_of(worktree))))


def _is_followed(worktree: Worktree) -> bool:
    """Its target may show a merge before its pull request does, so one that is merged waits for that."""
    if worktree.state in ENDED:
        return worktree.state == WORK_STATE_MERGED and has_open_pull(worktree)
    may_have_one = worktree.status.ahead or worktree.HasField("push") or worktree.HasField("pull")
    return bool(worktree.state and may_have_one)


def _bearings(worktree: Worktree) -> tuple[object, ...]:
    """The host knows the rest of the pull request before the hub does."""
    place = worktree.host_id, worktree.root, worktree.branch, worktree.target
    return *place, worktree.push, worktree.pull.url, worktree.pull.state, bases_of(worktree)
