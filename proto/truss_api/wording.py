"""How the hub and its clients say things, so that they say them alike."""

from truss_api.enums import word
from truss_api.v1.task_pb2 import TASK_STATE_QUEUED, Task, TaskState


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def agent_of(task: Task) -> str:
    return f"{task.dispatch.harness} {task.dispatch.model}".strip()


def card_title(task: Task) -> str:
    """A race's attempts share one title, so each names its agent too."""
    return f"{agent_of(task)}: {task.title}" if task.race_id and task.dispatch.harness else task.title


def state_word(state: TaskState.ValueType) -> str:
    return "waiting" if state == TASK_STATE_QUEUED else word(TaskState, state)
