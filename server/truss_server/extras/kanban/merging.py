"""One round's decisions. A side has changed if it differs from its link; if both have, the card wins."""

import copy
from collections.abc import Mapping

from truss_api import limits
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.kanban_pb2 import KanbanEdit, KanbanSync, KanbanTask
from truss_api.v1.task_pb2 import Task
from truss_api.v1.task_service_pb2 import TaskDraft
from truss_api.wording import title_for_agents
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Transaction
from truss_server.extras import cards
from truss_server.extras.kanban.rows import SyncedTask, links_of, save_link

_STATUSES = {
    pb.COLUMN_BACKLOG: "todo",
    pb.COLUMN_PLANNED: "ready",
    pb.COLUMN_IN_PROGRESS: "running",
    **dict.fromkeys((pb.COLUMN_NEEDS_APPROVAL, pb.COLUMN_VERIFYING, pb.COLUMN_REVIEW), "review"),
    pb.COLUMN_BLOCKED: "blocked",
    pb.COLUMN_COMPLETE: "done",
}
_MOVES = {"todo": pb.TASK_ACTION_SHELVE, "ready": pb.TASK_ACTION_PLAN, "blocked": pb.TASK_ACTION_BLOCK}
_ARCHIVED = "archived"
# So that a first round's message stays small. The rest follow in the next.
MOST_EDITS = 50


def view_of(task: Task) -> KanbanTask:
    # The harness would take up one that is ready, whatever that waits for here.
    column = pb.COLUMN_BLOCKED if task.column == pb.COLUMN_PLANNED and task.waiting_for else task.column
    status = "running" if task.kanban.claim == pb.CLAIM_WANTED else _STATUSES[column]
    return KanbanTask(title=title_for_agents(task), body=task.brief.prompt, status=status)


async def decide(tx: Transaction, sync: KanbanSync, tasks: Mapping[str, KanbanTask]) -> list[KanbanEdit]:
    """Takes in what changed there, and returns what is to change there."""
    links = await links_of(tx, sync)
    edits = []
    linked, known = {link.task_id for link in links}, {link.remote.id for link in links}
    # One of ours that is not linked was made in a round that was cut short, and is found again below.
    for task in (each for each in tasks.values() if each.id not in known and not each.ours):
        if task.status not in ("done", _ARCHIVED):
            links.append(await _bring_in(tx, sync, task))
    for link in (each for each in links if each.remote.status != _ARCHIVED):
        before = copy.deepcopy(link)
        remote = tasks.get(link.remote.id) or KanbanTask(id=link.remote.id, status=_ARCHIVED)
        edit = KanbanEdit(task_id=link.task_id, id=remote.id, expected=remote)
        if await cards.get(tx, link.task_id):
            async with cards.editing(tx, link.task_id, sync.harness) as mover:
                _merge(mover, link, remote, edit, sync.harness)
        elif remote.status == _ARCHIVED:
            link.remote.status = _ARCHIVED
        else:
            edit.status = _ARCHIVED
        if link != before:
            await save_link(tx, sync, link)
        if edit.comment or edit.HasField("title") or edit.HasField("body") or edit.HasField("status"):
            edits.append(edit)
    for card in await cards.in_project(tx, sync.id):
        if card.race_id or card.state == pb.TASK_STATE_COMPLETE:
            continue
        if card.id not in linked and card.kanban.id not in tasks:
            local = view_of(card)
            edits.append(KanbanEdit(task_id=card.id, title=local.title, body=local.body, status=local.status))
    await cards.settle(tx)
    return sorted(edits, key=lambda edit: edit.status != "running")[:MOST_EDITS]


async def record(tx: Transaction, sync: KanbanSync, edit: KanbanEdit, result: KanbanTask) -> None:
    """Of an edit that was made. What did not take is left as changed here, and so is tried again."""
    link = next((each for each in await links_of(tx, sync) if each.task_id == edit.task_id), None) if edit.id else None
    link = link or SyncedTask(edit.task_id, KanbanTask(), result)
    link.remote.ours = result.ours
    for name in ("title", "body", "status"):
        if edit.HasField(name) and getattr(edit, name).strip() == getattr(result, name).strip():
            setattr(link.local, name, getattr(edit, name))
            setattr(link.remote, name, getattr(result, name))
    await save_link(tx, sync, link)
    if await cards.get(tx, edit.task_id):
        async with cards.editing(tx, edit.task_id, sync.harness) as mover:
            kanban = mover.card.kanban
            kanban.id = result.id
            if kanban.claim == pb.CLAIM_WANTED and result.status == "running" and result.ours:
                kanban.claim = pb.CLAIM_HELD


async def _bring_in(tx: Transaction, sync: KanbanSync, task: KanbanTask) -> SyncedTask:
    """It comes into Backlog, and then moves as if it had been moved there."""
    home = Task(project_id=sync.id, host_id=sync.host_id, root=sync.root, target=sync.target)
    home.kanban.id = task.id
    draft = TaskDraft(title=one_line(task.title) or task.id, brief=pb.Brief(prompt=_bounded(task.body)))
    card = await cards.create(tx, home, draft, sync.harness, planned=False)
    link = SyncedTask(card.id, view_of(card), KanbanTask(id=task.id, title=task.title, body=task.body, status="todo"))
    await save_link(tx, sync, link)
    return link


def _merge(mover: cards.Mover, link: SyncedTask, remote: KanbanTask, edit: KanbanEdit, there: str) -> None:
    card, local = mover.card, view_of(mover.task)
    if remote.status == _ARCHIVED:
        if (cards.is_idle(mover.task) or card.kanban.claim == pb.CLAIM_THEIRS) and not mover.task.pushing:
            mover.set_aside(pb.TASK_ACTION_SHELVE)
            mover.explain(f"Its task was archived in {there}, and is no longer kept in step.")
        card.ClearField("kanban")
        link.remote.status = _ARCHIVED
        return
    card.kanban.id = remote.id
    for name in ("title", "body"):
        ours, theirs = getattr(local, name), getattr(remote, name)
        changed_there = theirs != getattr(link.remote, name)
        if ours != getattr(link.local, name):
            setattr(edit, name, ours)
            if changed_there and ours != theirs:
                edit.comment += f"Its {name} was changed in Truss too, which wins. Here it was:\n\n{theirs}\n\n"
        elif changed_there and (name == "title" or cards.is_editable(mover.task)):
            if name == "body":
                card.brief.prompt = _bounded(theirs)
            elif one_line(theirs):
                card.title, card.title_from = one_line(theirs), ""
            setattr(link.local, name, getattr(view_of(mover.task), name))
            setattr(link.remote, name, theirs)
    _merge_status(mover, link, remote, edit, there)


def _merge_status(mover: cards.Mover, link: SyncedTask, remote: KanbanTask, edit: KanbanEdit, there: str) -> None:
    card, ours = mover.task, view_of(mover.task).status
    if card.job.handing_in or card.pushing:  # a move could cut that short, so it waits for a later round
        return
    moved_here, moved_there = ours != link.local.status, remote.status != link.remote.status
    free = cards.is_idle(card) or card.kanban.claim == pb.CLAIM_THEIRS
    if moved_there and remote.status == "running" and not remote.ours and not cards.has_begun(card):
        # Even if the card was moved here meanwhile: the work has begun there.
        mover.begun_elsewhere()
        edit.comment += f"For Truss to check and merge this, commit to the branch {card.branch} in {card.root}."
        link.local.status = link.remote.status = "running"
    elif moved_there and not moved_here and free and remote.status in _MOVES:
        mover.set_aside(_MOVES[remote.status], f"Blocked in {there}.")
        link.local.status = link.remote.status = remote.status
    elif moved_there and not moved_here and free and remote.status in ("review", "done"):
        mover.said_to_be_done(there)
        link.remote.status = remote.status
    elif moved_here or moved_there or card.kanban.claim == pb.CLAIM_WANTED:
        edit.status = ours


def _bounded(text: str) -> str:
    return limits.utf8_head(text.encode(), cards.DRAFT_BYTES // 2)
