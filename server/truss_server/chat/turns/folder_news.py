"""Telling a fork's model that it works in another folder than the one that its first turns name."""

from truss_api import prefaces
from truss_api.v1.session_pb2 import Session
from truss_server.chat.turns import handoff
from truss_server.core.store.transaction import Transaction


async def tell(tx: Transaction, session: Session, title: str, text: str) -> None:
    await handoff.tell(tx, session.id, title, text, subject=_subject_of(session))


async def tell_again(tx: Transaction, session: Session) -> None:
    """If a rewind has set that news aside."""
    sql = "SELECT rewind_id FROM items WHERE session_id = ? AND id GLOB ?"
    told = await tx.rows(sql, session.id, f"{prefaces.ASIDE}{_subject_of(session)}*")
    if told and all(row["rewind_id"] for row in told):
        text = (
            f"this chat is a fork, and works in {session.folder}. "
            "Any other folder that the earlier turns worked in is another chat's: work only in this one."
        )
        await tell(tx, session, "The agent will be told that it works in a worktree of its own", text)


def _subject_of(session: Session) -> str:
    return f"worktree-{session.worktree_id}-"
