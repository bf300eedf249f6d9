"""A pull request's title and body, drafted from what is pushed anyway. A chat's words go only if they are asked for."""

from truss_api import limits
from truss_api.v1.forge_pb2 import Ticket
from truss_api.v1.item_pb2 import SPEAKER_USER
from truss_api.v1.pull_service_pb2 import PullExtras
from truss_api.v1.session_pb2 import Session
from truss_api.wording import plural
from truss_server.chat.exports.markdown import fenced
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.names import printable
from truss_server.core.store.transaction import Reader
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work.proof import code, public
from truss_server.work.pull_view import issues_of
from truss_server.work.worktree_pb2 import Worktree

_LISTED_FILES = 20
_SUMMARY_CHARACTERS = 8_000
_TRANSCRIPT_CHARACTERS = 30_000
_MESSAGE_CHARACTERS = 4_000


async def title_of(db: Reader, worktree: Worktree) -> str:
    """A card's title, or else that of its commit's message."""
    subject = worktree.verification.message.partition("\n")[0]
    return printable(
        await _public(db, worktree, worktree.title if worktree.HasField("card") else subject or worktree.title)
    )


async def body_of(db: Reader, worktree: Worktree) -> str:
    """What its commits say, the files that they change, and the issues that it closes."""
    subject, _, rest = worktree.verification.message.partition("\n")
    says_more = worktree.HasField("card") and subject != worktree.title
    summary = _joined(subject if says_more else "", rest.strip())[:_SUMMARY_CHARACTERS]
    closes = "\n".join(f"Closes {_reference(issue)}" for issue in issues_of(worktree))
    return _joined(await _public(db, worktree, summary), await _changes(db, worktree), closes)


async def extras_of(db: Reader, worktree: Worktree, extras: PullExtras) -> str:
    chats = await SESSIONS.select(db, "worktree_id = ?", worktree.id) if extras.ListFields() else []
    cost = _cost(chats) if extras.cost else ""
    transcript = await _public(db, worktree, await _transcript(db, chats)) if extras.transcript else ""
    return _joined(cost, transcript)


async def whole_body_of(db: Reader, worktree: Worktree, extras: PullExtras) -> str:
    return _joined(await body_of(db, worktree), await extras_of(db, worktree, extras))


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


async def _public(db: Reader, worktree: Worktree, text: str) -> str:
    return public(text, worktree, [host.name for host in await HOSTS.select(db)])


def _reference(issue: Ticket) -> str:
    return issue.label or issue.url


async def _changes(db: Reader, worktree: Worktree) -> str:
    checked = worktree.verification
    if not checked.file_count:
        return ""
    sql = "SELECT path FROM checked_paths WHERE worktree_id = ? ORDER BY path LIMIT ?"
    lines = [f"- {code(path)}" for (path,) in await db.rows(sql, worktree.id, _LISTED_FILES)]
    if lines and (more := checked.file_count - len(lines)) > 0:
        lines.append(f"- and {more:,} more")
    return _joined(
        f"Changes {plural(checked.file_count, 'file')}, +{checked.added} -{checked.removed}:", "\n".join(lines)
    )


def _cost(chats: list[Session]) -> str:
    costs = [chat.cost_usd for chat in chats if chat.HasField("cost_usd")]
    if not costs:
        return "Cost: not reported."
    models = ", ".join(map(code, dict.fromkeys(chat.model for chat in chats if chat.model)))
    about = "about " if any(chat.cost_estimated for chat in chats) else ""
    return f"Cost: {about}${sum(costs):.2f}{f', on {models}' if models else ''}."


async def _transcript(db: Reader, chats: list[Session]) -> str:
    """Prompts and replies, oldest first, as far as there is room. Tools' output may hold anything, so it never goes."""
    said, room = [], _TRANSCRIPT_CHARACTERS
    sql = "SELECT * FROM items WHERE session_id = ? AND rewind_id = '' AND kind = 'message' ORDER BY position LIMIT ?"
    for chat in chats:
        for item in await items.assemble(db, await db.rows(sql, chat.id, limits.DEFAULT_PAGE_ROWS)):
            if item.parent_id or not item.text.strip():
                continue
            text = item.text if len(item.text) <= _MESSAGE_CHARACTERS else f"{item.text[:_MESSAGE_CHARACTERS]}…"
            block = f"**{'Prompt' if item.message.speaker == SPEAKER_USER else 'Agent'}**\n\n{fenced(text)}"
            room -= len(block)
            if room >= 0:
                said.append(block)
    if not said:
        return ""
    return _joined(
        "<details><summary>Transcript</summary>", *said, "The rest is left out." if room < 0 else "", "</details>"
    )
