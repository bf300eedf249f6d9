"""Writing, ordering and finding cards."""

import json
from collections.abc import Iterable

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.task_pb2 import Task
from truss_server.board.card import CardMachine
from truss_server.board.card_pb2 import CARD_STATE_BACKLOG, CARD_STATE_PLANNED, Card
from truss_server.board.rows import TASKS, last_position
from truss_server.board.saving import refresh_dependents, save, set_waiting, working_on
from truss_server.board.view import split
from truss_server.core.names import required_name
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.rows import PROJECTS
from truss_server.work import names, stacking
from truss_server.work.from_pull import require_unfollowed
from truss_server.work.jobs import CARD_BRANCHES
from truss_server.work.stacks import choosing
from truss_server.work.worktree_pb2 import Worktree

DRAFT_BYTES = 256 * limits.KIB
_MOST_LISTED = 50


def from_draft(draft: rpc.TaskDraft) -> Task:
    """Raises if it is not fit to be a card."""
    if draft.ticket:
        raise TrussError(Reason.INVALID, "Only a single new card can be made from an issue or a pull request.")
    task = Task(title=required_name("A card", draft.title), brief=draft.brief, labels=_labels(draft.labels))
    task.risk, task.checks[:] = _known_risk(draft.risk) or pb.RISK_MEDIUM, _checks(draft.checks)
    return task


async def begun(db: Reader, draft: rpc.TaskDraft, creator: str) -> Task:
    """What every new card has, whatever its place."""
    task = from_draft(draft)
    task.creator = creator
    task.position = await last_position(db) + 1
    task.create_time.FromDatetime(db.now)
    return task


async def create(
    tx: Transaction, home: Task, draft: rpc.TaskDraft, creator: str, *, planned: bool, start: Worktree | None = None
) -> Task:
    """`home` brings its project, host, root and target, and any place in a chain. `start` is what a ticket gives it."""
    task = await begun(tx, draft, creator)
    task.MergeFrom(home)
    task.id = new_id()
    task.branch = names.branch_name(draft.branch) if draft.branch else f"{CARD_BRANCHES}{task.id}"
    parts = split(task)
    parts.card.state = CARD_STATE_PLANNED if planned or draft.dependencies else CARD_STATE_BACKLOG
    parts.worktree.card.SetInParent()
    parts.worktree.create_time.CopyFrom(task.create_time)
    if start:
        parts.worktree.MergeFrom(start)
        await require_unfollowed(tx, start.pull.url)
    if draft.stack_on:
        choosing.start_on(parts.worktree, await choosing.find_lower(tx, draft.stack_on, task.target))
    if draft.branch:
        await names.require_own_branch(tx, parts.worktree)
    await _depend(tx, parts.card, draft.dependencies)
    machine = CardMachine(parts, tx.now)
    await save(tx, machine, creator)
    return machine.task


async def update(tx: Transaction, task: Task, request: rpc.UpdateTaskRequest, actor: str) -> None:
    limits.check_size("The card", request.ByteSize(), DRAFT_BYTES)
    given = {field.name for field, _ in request.ListFields()}
    async with working_on(tx, task.id, actor) as machine:
        card, worktree = machine.card, machine.parts.worktree
        if given - {"request_id", "task_id", "title", "labels"}:
            machine.require(pb.TASK_ACTION_EDIT)
        if "title" in given:
            title = required_name("A card", request.title)
            card.title, card.title_from = title, card.title_from if title == card.title else ""
        if "labels" in given:
            card.labels[:] = _labels(request.labels.values)
        if "brief" in given:
            card.brief.CopyFrom(request.brief)
        if "dependencies" in given:
            await _depend(tx, card, request.dependencies.values)
        card.risk = _known_risk(request.risk) or card.risk
        if "checks" in given:
            worktree.checks[:] = _checks(request.checks.values)
        target = names.target_name(request.target) if "target" in given else task.target
        stacking.require_same_target(worktree, target)
        if target != task.target:
            machine.work.retarget(target)
        elif worktree.checks != task.checks:
            machine.work.redefined()
    await refresh_dependents(tx, task.id)


async def place(tx: Transaction, task_id: str, before_id: str) -> None:
    """Above that card, or else last."""
    position = await last_position(tx) + 1
    if before_id:
        below = await TASKS.find(tx, before_id)
        above = await tx.value("SELECT ifnull(max(position), ?1 - 2) FROM tasks WHERE position < ?1", below.position)
        middle = (above + below.position) / 2
        if above < middle < below.position:
            position = middle
        else:  # the gap is used up, so all that follows in its column goes to the end, after this card
            following = "lane = ? AND position >= ? AND id != ?"
            rest = await TASKS.select(tx, following, below.column, below.position, task_id)
            for offset, other in enumerate(sorted(rest, key=lambda each: each.position), 1):
                await _put_at(tx, other.id, position + offset)
    await _put_at(tx, task_id, position)


async def _put_at(tx: Transaction, task_id: str, position: float) -> None:
    async with working_on(tx, task_id) as machine:
        machine.card.position = position


async def matching(db: Reader, given: rpc.TaskFilter, *, by_column: bool) -> tuple[str, *tuple[object, ...]]:
    """The condition on `tasks`, and its parameters. In a column, a race stands for its attempts."""
    unnarrowed = not (given.race_id or given.states)
    clauses = {
        "project_id = ?": given.project_id and (await PROJECTS.find(db, given.project_id)).id,
        "? IN (SELECT value FROM json_each(labels))": given.label.casefold(),
        "risk = ?": given.risk,
        "instr(id || ' ' || folded_title, ?)": given.text.strip().casefold(),
        "chain_id = ?": given.chain_id,
        "race_id = ?": given.race_id and (await TASKS.find(db, given.race_id)).id,
        "state != ?": unnarrowed and pb.TASK_STATE_DROPPED,
        "(race_id = '') = ?": unnarrowed and by_column,
        "state IN (SELECT value FROM json_each(?))": given.states and json.dumps(list(given.states)),
    }
    wanted = {clause: value for clause, value in clauses.items() if value}
    return " AND ".join(wanted) or "1", *wanted.values()


async def _depend(tx: Transaction, card: Card, prefixes: Iterable[str]) -> None:
    needed = {found.id: found for found in [await TASKS.find(tx, each) for each in _bounded("dependencies", prefixes)]}
    if any(each.race_id for each in needed.values()):
        raise TrussError(Reason.INVALID, "An attempt may be dropped. Depend on the card that is raced instead.")
    unvisited, seen = list(needed.values()), set(needed)
    while unvisited and card.revision:  # nothing depends on a card that is not stored yet
        other = unvisited.pop()
        if other.id == card.id:
            raise TrussError(Reason.INVALID, "That would make the card wait for itself.")
        awaited = {*other.dependencies, "" if other.stack.leaving else other.stack.below_id} - seen
        unvisited += [found for each in awaited if (found := await TASKS.get(tx, each))]
        seen.update(awaited)
    card.dependencies[:] = needed
    await set_waiting(tx, card)


def _labels(given: Iterable[str]) -> list[str]:
    return [required_name("A label", each) for each in _bounded("labels", map(str.casefold, given))]


def _checks(given: Iterable[str]) -> list[str]:
    checks = _bounded("checks", given)
    if any("\0" in each for each in checks):
        raise TrussError(Reason.INVALID, "A check cannot have a NUL character.")
    return checks


def _bounded(what: str, given: Iterable[str]) -> list[str]:
    values = list(dict.fromkeys(filter(None, map(str.strip, given))))
    if len(values) > _MOST_LISTED:
        raise TrussError(Reason.TOO_LARGE, f"A card has at most {_MOST_LISTED} {what}.")
    return values


def _known_risk(risk: pb.Risk.ValueType) -> pb.Risk.ValueType:
    if risk not in pb.Risk.values():
        raise TrussError(Reason.INVALID, f"This hub has no risk {risk}.")
    return risk
