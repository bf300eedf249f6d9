from truss_api.errors import Reason, TrussError
from truss_api.v1 import session_pb2, watch_pb2
from truss_api.v1.session_pb2 import Session
from truss_api.v1.work_pb2 import Work
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.table import Table, View, followed_as
from truss_server.core.store.transaction import Reader
from truss_server.work.states import ENDED
from truss_server.work.view import work_of
from truss_server.work.worktree_pb2 import Worktree


def columns_of(worktree: Worktree) -> dict[str, object]:
    return {
        "project_id": worktree.project_id,
        "state": worktree.state,
        "in_use": bool(worktree.state) and (worktree.state not in ENDED or bool(worktree.session_ids)),
        "folder": worktree.folder or worktree.planned_folder,
        "folder_host_id": worktree.folder_host_id,
        "job_host_id": worktree.job.host_id,
        "tidying": bool(worktree.tidy_job_id),
        "below_id": worktree.footing.below_id,
    }


WORKTREES = Table[Worktree]("worktrees", "worktree", Worktree.FromString, columns_of, lambda _: ())
# Those that have been begun, as the API shows them.
WORK = View[Work](
    "begun_worktrees", "work", lambda row: work_of(Worktree.FromString(row["data"])), followed_as(watch_pb2.TOPIC_WORK)
)


async def find_worktree(db: Reader, prefix: str, *, begun: bool = True) -> Worktree:
    """By the start of its own id, which is its card's too, or of that of a chat in it."""
    chats = "SELECT id, worktree_id FROM sessions WHERE id >= ?1 AND id < ?2 LIMIT 2"
    own = "SELECT id FROM worktrees WHERE id >= ?1 AND id < ?2 LIMIT 1"
    bounds = prefix, prefix + "\U0010ffff"
    if prefix and await db.rows(chats, *bounds):
        if await db.rows(own, *bounds):
            raise TrussError(Reason.AMBIGUOUS_ID, f"{prefix!r} fits a chat and a worktree. Give more of it.")
        chat = await SESSIONS.find(db, prefix)
        if not chat.worktree_id:
            advice = f"Give it a worktree with `trussctl worktree add {chat.id[:8]}`."
            raise TrussError(Reason.NOT_FOUND, f"That chat works in the checkout. {advice}")
        prefix = chat.worktree_id
    worktree = await WORKTREES.find(db, prefix)
    if begun and not worktree.state:
        raise TrussError(Reason.NOT_FOUND, f"That card has no worktree yet. Run `trussctl task run {worktree.id[:8]}`.")
    return worktree


async def find_worktree_id(db: Reader, prefix: str) -> str:
    return (await find_worktree(db, prefix)).id


async def companions_of(db: Reader, worktree: Worktree) -> list[Worktree]:
    """The other members of its train that its job is for, in order."""
    return [other for each in worktree.seat.with_ids if (other := await WORKTREES.get(db, each))]


async def checkout_of(db: Reader, worktree_id: str) -> tuple[str, str]:
    worktree = await WORKTREES.find(db, worktree_id)
    return worktree.host_id, worktree.root


async def worktree_round(db: Reader, host_id: str, folder: str) -> Worktree | None:
    """The one whose folder this is, or is in."""
    within = (
        "in_use AND folder_host_id = ?1 AND folder != '' AND substr(?2 || '/', 1, length(folder) + 1) = folder || '/'"
    )
    found = await WORKTREES.select(db, within, host_id, folder)
    return next((each for each in found if each.root != (each.folder or each.planned_folder)), None)


async def chats_in(db: Reader, worktree_id: str) -> list[Session]:
    """Those that are not archived, oldest first."""
    return await SESSIONS.select(db, "worktree_id = ? AND NOT archived", worktree_id)


async def fittest_chat(db: Reader, worktree: Worktree, prefix: str = "") -> Session | None:
    """The one to tell of the worktree, which a person named by `prefix`."""

    def fitness(chat: Session) -> tuple[bool, bool, bool, int]:
        holds_the_lease = worktree.card.leased and chat.id == worktree.card.session_id
        return holds_the_lease, chat.id.startswith(prefix), not chat.archived, chat.activity_time.ToNanoseconds()

    return max(await SESSIONS.select(db, "worktree_id = ?", worktree.id), key=fitness, default=None)


async def users_of(db: Reader, worktree: Worktree) -> list[Session]:
    """The chats that keep its folder: all but those that its card's runs started."""
    return [chat for chat in await chats_in(db, worktree.id) if chat.id not in worktree.card.run_session_ids]


def is_at_work(chat: Session) -> bool:
    has_work = bool(chat.active_turn_id or chat.queued_turns or chat.rewinding)
    return chat.state != session_pb2.SESSION_STATE_CLOSED and has_work
