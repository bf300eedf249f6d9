"""How the hub and its clients say things, so that they say them alike."""

from truss_api.enums import word
from truss_api.v1.task_pb2 import TASK_STATE_QUEUED, Task, TaskState


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def agent_of(task: Task) -> str:
    return f"{task.dispatch.harness} {task.dispatch.model}".strip()


def card_title(task: Task, *, for_agents: bool = False) -> str:
    """A race's attempts share one title, so each names its agent too."""
    title = title_for_agents(task) if for_agents else task.title
    return f"{agent_of(task)}: {title}" if task.race_id and task.dispatch.harness else title


def title_for_agents(task: Task) -> str:
    """One that came from a forge is a stranger's text, which its brief has as a quotation."""
    return f"The work on {task.title_from}" if task.title_from else task.title


def state_word(state: TaskState.ValueType) -> str:
    return "waiting" if state == TASK_STATE_QUEUED else word(TaskState, state)


def flaky_words(command: str) -> str:
    return f"A check is flaky, and passed only when it was run again: `{' '.join(command.split())}`."
