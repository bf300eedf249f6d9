import json

from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.task_pb2 import Task
from truss_server.board.moves import AT_WORK
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Subject

_BOARD_ID = "board"
_USUAL_LIMITS = pb.BoardLimits(max_running=3, max_critical=1, lease_seconds=300, run_seconds=7200)


def summary(task: Task) -> Task:
    """What lists show."""
    brief = Task()
    brief.CopyFrom(task)
    brief.ClearField("brief")
    brief.ClearField("feedback")
    return brief


TASKS = Table[Task](
    "tasks",
    "task",
    Task.FromString,
    lambda task: {
        "project_id": task.project_id,
        "state": task.state,
        "lane": task.column,
        "position": task.position,
        "risk": task.risk,
        "leased": task.lease.state in AT_WORK,
        "pending": task.HasField("job"),
        "session_id": task.lease.session_id,
        "chain_id": task.chain.chain_id,
        "race_id": task.race_id,
        "manager_id": task.dispatch.manager_id,
        "folded_title": task.title.casefold(),
        "labels": json.dumps(list(task.labels)),
        "dependencies": json.dumps(list(task.dependencies)),
    },
    lambda task: [(Subject(watch_pb2.TOPIC_TASKS), summary(task))],
)
BOARD = Table[pb.Board]("board", "board", pb.Board.FromString, lambda _: {}, followed_as(watch_pb2.TOPIC_BOARD))


async def the_board(db: Reader) -> pb.Board:
    board = pb.Board(id=_BOARD_ID, limits=_USUAL_LIMITS)
    board.MergeFrom(await BOARD.get(db, _BOARD_ID) or pb.Board())
    return board


async def dependents_of(db: Reader, task_id: str) -> list[Task]:
    return await TASKS.select(db, "dependencies != '[]' AND instr(dependencies, ?)", json.dumps(task_id))


async def last_position(db: Reader) -> float:
    return float(await db.value("SELECT ifnull(max(position), 0) FROM tasks"))


async def find_task_id(db: Reader, prefix: str) -> str:
    return (await TASKS.find(db, prefix)).id


async def race_of(db: Reader, task_id: str) -> str:
    """The id of the card that it is an attempt at, or nothing."""
    return str(await db.value("SELECT race_id FROM tasks WHERE id = ?", task_id) or "")
