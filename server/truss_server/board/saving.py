"""Stores what a card's machine decides, and carries that to its chats, its race and the cards that wait for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_api.wording import card_title, title_for_agents
from truss_server.board import run_chats
from truss_server.board.card import CardMachine
from truss_server.board.card_pb2 import Card
from truss_server.board.rows import TASKS, dependents_of, is_card, last_position, parts_of, store
from truss_server.board.view import OVER
from truss_server.chat.grants.rows import GRANTS, revoke
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work import saving as worktrees
from truss_server.work.pulls import pushing
from truss_server.work.stacks.following import done_without_a_merge

ACTOR = "the board"


@asynccontextmanager
async def working_on(tx: Transaction, task_id: str, actor: str = ACTOR) -> AsyncIterator[CardMachine]:
    """The card as it is now, saved afterwards if it changed. Call `settle` once the write's cards are done with."""
    machine = CardMachine(await parts_of(tx, task_id), tx.now)
    yield machine
    await save(tx, machine, actor)


async def save(tx: Transaction, machine: CardMachine, actor: str = ACTOR) -> None:
    parts, before = machine.parts, machine.before
    card = machine.card
    tx.project_id, tx.task_id = parts.worktree.project_id, card.id
    machine.follow()
    if machine.is_due_a_draft:
        await pushing.end_in_draft(tx, machine.work)
    up_to_date = card.revision > parts.worktree.revision
    if parts == before and up_to_date and not (machine.run.effects or machine.work.jobs.to_send):
        return
    transition = machine.note_transition()
    ended = card.state in OVER and before.card.state not in OVER
    if ended and card.logged_state == pb.TASK_STATE_COMPLETE:
        card.position = await last_position(tx) + 1  # so that Complete has the latest merge first
    await run_chats.end(tx, machine, put_away=before.worktree.card.run_session_ids if ended else ())
    prompt = await run_chats.address_prompt(tx, machine)
    await worktrees.save(tx, machine.work)
    task = await store(tx, parts)
    if transition:
        await tx.log(actor, None, transition, subject=card_title(task))
    if prompt:
        await run_chats.send(tx, task.id, task.lease.session_id, prompt)
    if ended:
        await _let_go(tx, machine)
    if task.race_id and task.state != pb.TASK_STATE_DROPPED and (transition or task.column != machine.column_before):
        await _follow_attempts(tx, task.race_id)
    if transition and transition.before == pb.TASK_STATE_RACING:
        await end_race(tx, task)
    tx.project_id, tx.task_id = task.project_id, task.id


async def _let_go(tx: Transaction, machine: CardMachine) -> None:
    await drop_grants(tx, machine.card.id)
    if machine.parts.worktree.workspace != pb.WORKSPACE_WORKTREE:  # the checkout is the person's again
        await worktrees.let_chats_go(tx, machine.card.id)
    await refresh_dependents(tx, machine.card.id)
    if machine.card.race.winner_id:
        await done_without_a_merge(tx, machine.card.id)


async def _attempts(db: Reader, race: pb.Race) -> list[Task]:
    return [each for attempt_id in race.attempt_ids if (each := await TASKS.get(db, attempt_id))]


async def _follow_attempts(tx: Transaction, task_id: str) -> None:
    if await tx.value("SELECT state FROM tasks WHERE id = ?", task_id) == pb.TASK_STATE_RACING:
        async with working_on(tx, task_id) as machine:
            machine.attempts_are(await _attempts(tx, machine.card.race))


async def end_race(tx: Transaction, task: Task) -> None:
    """Drops every attempt but the winner. With a winner, each goes on the scoreboard."""
    winner_id = task.race.winner_id
    for attempt in await _attempts(tx, task.race):
        passed = attempt.column in (pb.COLUMN_REVIEW, pb.COLUMN_COMPLETE)
        if attempt.id != winner_id:
            async with working_on(tx, attempt.id) as machine:
                machine.drop("Another attempt was merged." if winner_id else "Its race was called off.")
        if winner_id and attempt.lease.fence:
            await _score(tx, await TASKS.find(tx, attempt.id), won=attempt.id == winner_id, passed=passed)


async def _score(tx: Transaction, attempt: Task, *, won: bool, passed: bool) -> None:
    session = await SESSIONS.get(tx, attempt.lease.session_id)
    await tx.execute(
        "INSERT INTO race_results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(attempt.project_id, attempt.dispatch.harness, session.model if session else attempt.dispatch.model),
        *(won, passed, attempt.cost_usd if attempt.HasField("cost_usd") else None),
        *(attempt.work_seconds, attempt.race_id),
    )


async def set_waiting(db: Reader, card: Card) -> None:
    needed = [await TASKS.find(db, each) for each in card.dependencies]
    del card.waiting_for[:]
    card.waiting_for.extend(
        pb.TaskRef(id=each.id, title=title_for_agents(each)) for each in needed if each.state != pb.TASK_STATE_COMPLETE
    )


async def refresh_dependents(tx: Transaction, task_id: str) -> None:
    about = tx.project_id, tx.task_id
    for dependent in await dependents_of(tx, task_id):
        async with working_on(tx, dependent.id) as machine:
            if not await is_card(tx, task_id):
                machine.card.dependencies.remove(task_id)
            await set_waiting(tx, machine.card)
    tx.project_id, tx.task_id = about


async def drop_grants(tx: Transaction, task_id: str) -> None:
    for grant in await GRANTS.select(tx, "task_id = ?", task_id):
        await revoke(tx, grant)
