import json
from sqlite3 import Row

from truss_api.sandbox import Level
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.task_pb2 import Task
from truss_server.board.card_pb2 import Card, Run
from truss_server.board.moves import AT_WORK
from truss_server.board.view import OVER, Parts, task_of
from truss_server.core.store.table import Table, View, followed_as
from truss_server.core.store.transaction import Reader, Subject, Transaction
from truss_server.work.worktree_pb2 import Worktree

_BOARD_ID = "board"
_USUAL_LIMITS = pb.BoardLimits(max_running=3, max_critical=1, lease_seconds=300, run_seconds=7200)


def summary(task: Task) -> Task:
    """What lists show."""
    brief = Task()
    brief.CopyFrom(task)
    brief.ClearField("brief")
    brief.ClearField("feedback")
    for job in brief.pull.jobs:
        job.excerpt = ""
    return brief


def _parts(row: Row) -> Parts:
    return Parts(Card.FromString(row["data"]), Run.FromString(row["run"]), Worktree.FromString(row["worktree"]))


_CARDS = Table[Card]("tasks", "task", Card.FromString, lambda _: {}, lambda _: ())
TASKS = View[Task](
    "task_parts",
    "task",
    lambda row: task_of(_parts(row)),
    lambda task: [(Subject(watch_pb2.TOPIC_TASKS), summary(task))],
)
BOARD = Table[pb.Board]("board", "board", pb.Board.FromString, lambda _: {}, followed_as(watch_pb2.TOPIC_BOARD))


async def parts_of(db: Reader, task_id: str) -> Parts:
    (row,) = await db.rows("SELECT data, run, worktree FROM task_parts WHERE id = ?", task_id)
    return _parts(row)


async def is_card(db: Reader, task_id: str) -> bool:
    return bool(await db.value("SELECT 1 FROM tasks WHERE id = ?", task_id))


async def store(tx: Transaction, parts: Parts) -> Task:
    """Saves the card and its run. Its worktree is saved first."""
    task = task_of(parts)
    await _CARDS.save(
        tx,
        parts.card,
        run=parts.run.SerializeToString(),
        project_id=task.project_id,
        state=task.state,
        lane=task.column,
        position=task.position,
        risk=task.risk,
        leased=task.lease.state in AT_WORK,
        pending=task.HasField("job"),
        session_id=task.lease.session_id,
        chain_id=task.chain.chain_id,
        race_id=task.race_id,
        manager_id=task.dispatch.manager_id,
        folded_title=task.title.casefold(),
        labels=json.dumps(list(task.labels)),
        dependencies=json.dumps(list(task.dependencies)),
    )
    task.revision = parts.card.revision
    TASKS.publish(tx, task.revision, task)
    return task


async def remove(tx: Transaction, task: Task) -> None:
    revision = await _CARDS.delete(tx, Card(id=task.id), watch_pb2.TOPIC_TASKS)
    TASKS.publish_deletion(tx, revision, task)


async def the_board(db: Reader) -> pb.Board:
    board = pb.Board(id=_BOARD_ID, limits=_USUAL_LIMITS)
    board.MergeFrom(await BOARD.get(db, _BOARD_ID) or pb.Board())
    return board


async def dependents_of(db: Reader, task_id: str) -> list[Task]:
    return await TASKS.select(db, "dependencies != '[]' AND ? IN (SELECT value FROM json_each(dependencies))", task_id)


async def last_position(db: Reader) -> float:
    return float(await db.value("SELECT ifnull(max(position), 0) FROM tasks"))


async def find_task_id(db: Reader, prefix: str) -> str:
    return (await TASKS.find(db, prefix)).id


async def is_open_card(db: Reader, task_id: str) -> bool:
    return await is_card(db, task_id) and (await parts_of(db, task_id)).card.state not in OVER


async def level_of_run(db: Reader, task_id: str) -> Level:
    return (await TASKS.get(db, task_id) or Task()).dispatch.sandbox


async def awaited_cards(db: Reader, task_id: str) -> list[str]:
    return [each.id for each in (await TASKS.get(db, task_id) or Task()).waiting_for]


async def race_of(db: Reader, task_id: str) -> str:
    """The id of the card that it is an attempt at, or nothing."""
    return str(await db.value("SELECT race_id FROM tasks WHERE id = ?", task_id) or "")


async def dependencies_of(db: Reader, task_id: str) -> list[str]:
    return [each.id for each in (await TASKS.get(db, task_id) or Task()).waiting_for]
