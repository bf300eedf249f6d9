"""What a worktree's work was to achieve."""

from truss_api.v1.turn_pb2 import Turn
from truss_server.chat.turns.rows import TURNS
from truss_server.core.store.transaction import Reader
from truss_server.work import hooks
from truss_server.work.opinions.prompts import GOAL_BYTES
from truss_server.work.worktree_pb2 import Worktree

_PROMPT_BYTES = GOAL_BYTES // 2
_OF_ITS_CHATS = "rewind_id = '' AND session_id IN (SELECT id FROM sessions WHERE worktree_id = ? AND parent_id = '')"


async def goal_of(db: Reader, worktree: Worktree) -> str:
    """Its card's brief, or else its chats' prompts since it was last merged."""
    if worktree.HasField("card"):
        return await hooks.goal_of_card(db, worktree.id)
    merged = worktree.last_landed.time.ToNanoseconds()
    turns = [turn for turn in await TURNS.select(db, _OF_ITS_CHATS, worktree.id) if _was_sent_after(turn, merged)]
    return fitted([turn.prompt.text for turn in turns]) or worktree.title


def fitted(prompts: list[str]) -> str:
    """The first, which sets the goal, and as many of the latest as there is room for. A fork repeats its source's."""
    texts = [_start_of(text) for text in dict.fromkeys(prompts) if text.strip()]
    labelled = [f"Prompt {number}:\n{text}" for number, text in enumerate(texts, 1)]
    latest: list[str] = []
    room = GOAL_BYTES - sum(len(text.encode()) for text in texts[:1])
    for text in reversed(labelled[1:]):
        room -= len(text.encode())
        if room < 0:
            break
        latest.insert(0, text)
    gap = ["(Some prompts are left out.)"] if len(latest) < len(labelled) - 1 else []
    return "\n\n".join([*labelled[:1], *gap, *latest])


def _was_sent_after(turn: Turn, nanoseconds: int) -> bool:
    return turn.HasField("start_time") and turn.create_time.ToNanoseconds() > nanoseconds


def _start_of(text: str) -> str:
    data = text.strip().encode()
    return (
        data[: _PROMPT_BYTES - 100].decode(errors="ignore") + " …" if len(data) > _PROMPT_BYTES - 100 else text.strip()
    )
