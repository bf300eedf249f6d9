"""What ends every write, as part of it, so that nothing derived is ever out of step."""

from truss_server.board.happenings import follow_sessions
from truss_server.chat.approvals.questions import prompt_with_answers
from truss_server.core.store.transaction import Transaction
from truss_server.extras.feed.causes import follow_changes


async def follow_up(tx: Transaction) -> None:
    await prompt_with_answers(tx)
    await follow_sessions(tx)
    await follow_changes(tx)
