"""Writing, ordering and finding cards."""

import json
from collections.abc import Iterable

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.task_pb2 import Task
from truss_server.board.board import refresh_dependents, set_waiting, working_on
from truss_server.board.rows import TASKS, last_position
from truss_server.core.names import required_name
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.rows import PROJECTS

DRAFT_BYTES = 256 * limits.KIB
_MOST_LISTED = 50


def from_draft(draft: rpc.TaskDraft) -> Task:
    """Raises if it is not fit to be a card."""
    task = Task(title=required_name("A card", draft.title), brief=draft.brief, labels=_labels(draft.labels))
    task.risk, task.checks[:] = _known_risk(draft.risk) or pb.RISK_MEDIUM, _checks(draft.checks)
    return task


async def create(tx: Transaction, home: Task, draft: rpc.TaskDraft, creator: str, *, planned: bool) -> Task:
    """`home` brings its project, host, root and target, and any place in a chain."""
    task = from_draft(draft)
    task.id, task.creator = new_id(), creator
    task.MergeFrom(home)
    task.branch, task.position = f"truss/card-{task.id}", await last_position(tx) + 1
    task.state = pb.TASK_STATE_PLANNED if planned or draft.dependencies else pb.TASK_STATE_BACKLOG
    task.create_time.FromDatetime(tx.now)
    task.state_time.FromDatetime(tx.now)
    async with working_on(tx, task):
        await _depend(tx, task, draft.dependencies)
    return task


async def update(tx: Transaction, task: Task, request: rpc.UpdateTaskRequest, actor: str) -> None:
    limits.check_size("The card", request.ByteSize(), DRAFT_BYTES)
    given = {field.name for field, _ in request.ListFields()}
    async with working_on(tx, task, actor) as machine:
        if given - {"request_id", "task_id", "title", "labels"}:
            machine.require(pb.TASK_ACTION_EDIT)
        proof = list(task.checks), task.target
        if "title" in given:
            task.title = required_name("A card", request.title)
        if "labels" in given:
            task.labels[:] = _labels(request.labels.values)
        if "brief" in given:
            task.brief.CopyFrom(request.brief)
        if "dependencies" in given:
            await _depend(tx, task, request.dependencies.values)
        if "checks" in given:
            task.checks[:] = _checks(request.checks.values)
        if "target" in given:
            target = branch_name(request.target)
            if target != task.target:
                task.target, task.fork_point = target, ""
        task.risk = _known_risk(request.risk) or task.risk
        if proof != (list(task.checks), task.target):
            machine.redefined()
    await refresh_dependents(tx, task.id)


async def place(tx: Transaction, task: Task, before_id: str) -> None:
    """Above that card, or else last."""
    position = await last_position(tx) + 1
    if before_id:
        below = await TASKS.find(tx, before_id)
        above = await tx.value("SELECT ifnull(max(position), ?1 - 2) FROM tasks WHERE position < ?1", below.position)
        if above < (middle := (above + below.position) / 2) < below.position:
            position = middle
        else:  # the gap is used up, so all that follows in its column goes to the end, after this card
            rest = await TASKS.select(
                tx, "lane = ? AND position >= ? AND id != ?", below.column, below.position, task.id
            )
            for offset, other in enumerate(sorted(rest, key=lambda each: each.position), 1):
                other.position = position + offset
                await TASKS.save(tx, other)
    task.position = position
    await TASKS.save(tx, task)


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


def branch_name(text: str) -> str:
    name = text.strip()
    if not name or name.startswith(("-", "truss/card-")) or not name.isprintable() or len(name) > 250:
        raise TrussError(Reason.INVALID, f"{name[:80]!r} is not a branch that a card can be merged into.")
    return name


async def _depend(tx: Transaction, task: Task, prefixes: Iterable[str]) -> None:
    needed = {found.id: found for found in [await TASKS.find(tx, each) for each in _bounded("dependencies", prefixes)]}
    if any(each.race_id for each in needed.values()):
        raise TrussError(Reason.INVALID, "An attempt may be dropped. Depend on the card that is raced instead.")
    unvisited, seen = list(needed.values()), set(needed)
    while unvisited and task.revision:  # nothing depends on a card that is not stored yet
        other = unvisited.pop()
        if other.id == task.id:
            raise TrussError(Reason.INVALID, "That would make the card wait for itself.")
        unvisited += [await TASKS.find(tx, each) for each in other.dependencies if each not in seen]
        seen.update(other.dependencies)
    task.dependencies[:] = needed
    await set_waiting(tx, task)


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
