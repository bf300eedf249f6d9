"""What ends every write, as part of it, so that nothing derived is ever out of step."""

from truss_server.approvals.questions import prompt_with_answers
from truss_server.feed.causes import follow_changes
from truss_server.store.transaction import Transaction
from truss_server.tasks.happenings import follow_sessions


async def follow_up(tx: Transaction) -> None:
    await prompt_with_answers(tx)
    await follow_sessions(tx)
    await follow_changes(tx)
