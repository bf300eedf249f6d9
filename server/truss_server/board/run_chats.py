"""What a run does to its chats: starts one, prompts it, and ends it."""

from collections.abc import Iterable

from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.session_pb2 import Session
from truss_api.wording import card_title
from truss_server.board import handoff
from truss_server.board.card import CardMachine
from truss_server.board.run import EndSession, Prompt
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.rows import next_number
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.harnesses.rows import HARNESSES
from truss_server.work.places import working_folder
from truss_server.work.pulls import keep_green
from truss_server.work.rows import is_at_work


async def end(tx: Transaction, machine: CardMachine, put_away: Iterable[str]) -> None:
    """Closes the chats whose lease is over, and archives those to be put away, unless a person has set one to work."""
    for effect in machine.run.effects:
        if isinstance(effect, EndSession) and await SESSIONS.get(tx, effect.session_id):
            await lifecycle.close(tx, effect.session_id)
    for chat_id in put_away:
        chat = await SESSIONS.get(tx, chat_id)
        if chat and not is_at_work(chat):
            async with editing(tx, chat_id) as session:
                session.archived = True


async def address_prompt(tx: Transaction, machine: CardMachine) -> str:
    """The text that the run has for its agent, if it has any. It starts a chat for that, if the lease has none."""
    prompt = next((each for each in machine.run.effects if isinstance(each, Prompt)), None)
    if prompt is None or not machine.run.leased:
        return ""
    lease = machine.parts.run.lease
    if await SESSIONS.get(tx, lease.session_id):
        text = prompt.text or handoff.rework(machine.task)
    else:
        machine.run.started(await _new_chat(tx, machine))
        text = f"{prompt.preface}\n\n{handoff.brief(machine.task)}".lstrip()
    lease.seen_turn = await next_number(tx, lease.session_id) - 1
    return text


async def send(tx: Transaction, task_id: str, chat_id: str, text: str) -> None:
    turn = await turns.enqueue(tx, chat_id, text, ())
    await keep_green.prompted_by_run(tx, task_id, turn)
    await turns.advance(tx, chat_id)


async def _new_chat(tx: Transaction, machine: CardMachine) -> Session:
    task = machine.task
    dispatch = task.dispatch
    draft = Session(
        title=one_line(card_title(task)),
        folder=working_folder(machine.parts.worktree),
        project_id=task.project_id,
        task_id=task.id,
        worktree_id=task.id,
        approval_mode=dispatch.approval_mode,
        chosen_sandbox=dispatch.sandbox,
    )
    # If the harness has gone since the dispatch, the turn fails and says so.
    gone = Harness(name=dispatch.harness, host_id=dispatch.host_id)
    harness = await HARNESSES.get(tx, f"{dispatch.host_id}/{dispatch.harness}") or gone
    return await lifecycle.create(tx, draft, harness, dispatch.model)
