"""Changing a todo: at once, or for an agent that does not own it, once a person allows that."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

from tzlocal import get_localzone

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.todos import describe_deadline, describe_todo
from truss_api.v1 import approval_pb2
from truss_api.v1 import todo_pb2 as pb
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.todo_pb2 import Todo, TodoChange
from truss_api.v1.token_pb2 import Token
from truss_server.chat.approvals import rows as approvals
from truss_server.core.auth.agents import identity
from truss_server.core.edits import merged
from truss_server.core.names import required_name
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.core.time_zones import zone_named
from truss_server.extras.todos.deadlines import read_deadline
from truss_server.extras.todos.rows import TODOS
from truss_server.fleet.projects.rows import PROJECTS

_MOST_LISTED = 100


async def changed(db: Reader, before: Todo, change: TodoChange) -> Todo:
    """A copy, which is not saved."""
    for size in (change.ByteSize() - change.seen.ByteSize(), change.seen.ByteSize()):
        limits.check_size("The todo", size, limits.INLINE_BODY)
    if change.status not in pb.TodoStatus.values() or change.priority not in pb.Priority.values():
        raise TrussError(Reason.INVALID, "This hub has no such status or priority.")
    seen = _seen(before, change)
    if change.HasField("notes") and before.notes not in (seen.notes, change.notes):
        advice = "Nothing was saved. Copy your text, and make the change again on the notes as they are now."
        raise TrussError(Reason.CHANGED_MEANWHILE, f"The todo's notes were changed meanwhile. {advice}")
    todo = Todo()
    todo.CopyFrom(before)
    todo.title = required_name("A todo", change.title if change.HasField("title") else todo.title)
    todo.notes = change.notes if change.HasField("notes") else todo.notes
    todo.status, todo.priority = change.status or todo.status, change.priority or todo.priority
    if change.HasField("deadline"):
        todo.ClearField("deadline")
    if change.deadline.strip():
        todo.deadline.CopyFrom(read_deadline(change.deadline, db.now, _zone(change.time_zone)))
    if change.HasField("project_id"):
        todo.project_id = change.project_id and (await PROJECTS.find(db, change.project_id)).id
    if change.HasField("labels"):
        labels = (required_name("A label", each).casefold() for each in change.labels.values if each.strip())
        todo.labels[:] = merged(seen.labels.values, dict.fromkeys(labels), before.labels)
    if change.HasField("subtasks"):
        del todo.subtasks[:]
        todo.subtasks.extend(_merged_subtasks(seen.subtasks.values, change.subtasks.values, before.subtasks))
    for text in change.finished_subtasks:
        _subtask(todo, text).done = True
    for name, value in change.fields.items():
        todo.fields[required_name("A field", name)] = value
    for name in [name for name, value in todo.fields.items() if not value]:
        del todo.fields[name]
    if max(len(todo.labels), len(todo.subtasks), len(todo.fields)) > _MOST_LISTED:
        raise TrussError(Reason.TOO_LARGE, f"A todo has at most {_MOST_LISTED} labels, subtasks and fields each.")
    limits.check_size("The todo", todo.ByteSize(), limits.INLINE_BODY)
    todo.update_time.FromDatetime(db.now)
    return todo


async def propose(tx: Transaction, todo: Todo, change: TodoChange, caller: Token) -> Approval:
    after = await changed(tx, todo, change)
    change.seen.CopyFrom(_seen(todo, change))  # the person allows this difference, whatever the todo is by then
    if change.deadline.strip():  # "tomorrow" must not move while it waits
        change.deadline = describe_deadline(after.deadline)
    lines = difflib.ndiff(describe_todo(todo).splitlines(), describe_todo(after).splitlines())
    if not (diff := [f"    {line}" for line in lines if line[0] in "+-"]):
        raise TrussError(Reason.INVALID, "That would change nothing.")
    approval = Approval(id=new_id(), kind=approval_pb2.APPROVAL_KIND_TODO, asker=identity(caller))
    approval.state = approval_pb2.APPROVAL_STATE_OPEN
    approval.title = f"Let {caller.name} change “{todo.title}”?"
    approval.description.text = "\n".join(diff)
    approval.create_time.FromDatetime(tx.now)
    await approvals.save(tx, approval)
    await tx.execute("INSERT INTO todo_changes VALUES (?, ?, ?)", approval.id, todo.id, change.SerializeToString())
    return approval


async def settle(tx: Transaction, approval: Approval) -> None:
    """Makes the change that it was asked for, if that was allowed."""
    for todo_id, data in await tx.rows("SELECT todo_id, data FROM todo_changes WHERE approval_id = ?", approval.id):
        await tx.execute("DELETE FROM todo_changes WHERE approval_id = ?", approval.id)
        if approval.answer.allowed:
            await TODOS.save(tx, await changed(tx, await TODOS.find(tx, todo_id), TodoChange.FromString(data)))


async def withdraw_all(tx: Transaction, todo_id: str) -> None:
    for (approval_id,) in await tx.rows("SELECT approval_id FROM todo_changes WHERE todo_id = ?", todo_id):
        approval = await approvals.APPROVALS.find(tx, approval_id)
        approval.state = approval_pb2.APPROVAL_STATE_LAPSED
        await approvals.save(tx, approval)
    await tx.execute("DELETE FROM todo_changes WHERE todo_id = ?", todo_id)


def _seen(todo: Todo, change: TodoChange) -> TodoChange.Seen:
    """What a change does not say that it saw is taken to be as it is now."""
    seen = change.seen
    return TodoChange.Seen(
        labels=seen.labels if seen.HasField("labels") else TodoChange.Labels(values=todo.labels),
        subtasks=seen.subtasks if seen.HasField("subtasks") else TodoChange.Subtasks(values=todo.subtasks),
        notes=seen.notes if seen.HasField("notes") else todo.notes,
    )


def _merged_subtasks(
    seen: Iterable[pb.Subtask], wanted: Iterable[pb.Subtask], present: Iterable[pb.Subtask]
) -> Iterator[pb.Subtask]:
    was, new, now = map(_ticks, (seen, wanted, present))
    ticks = now | {key: done for key, done in new.items() if done != was.get(key, False)}
    for key in merged(was, new, now):
        yield pb.Subtask(text=key[0], done=ticks.get(key, False))


def _ticks(subtasks: Iterable[pb.Subtask]) -> dict[tuple[str, int], bool]:
    """Whether each is done. A subtask is known by its text, and by how many before it have the same."""
    ticks, alike = {}, Counter[str]()
    for subtask in (each for each in subtasks if each.text.strip()):
        text = required_name("A subtask", subtask.text)
        ticks[text, alike[text]] = subtask.done
        alike[text] += 1
    return ticks


def _zone(name: str) -> ZoneInfo:
    return zone_named(name) if name else get_localzone()


def _subtask(todo: Todo, text: str) -> pb.Subtask:
    if found := [each for each in todo.subtasks if each.text.casefold() == " ".join(text.casefold().split())]:
        return found[0]
    known = "; ".join(each.text for each in todo.subtasks) or "none"
    raise TrussError(Reason.NOT_FOUND, f"The todo has no subtask {text[:80]!r}. It has: {known}.")
