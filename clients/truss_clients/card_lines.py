"""A card in words, and what its diff does not show."""

from truss_api.v1.task_pb2 import TASK_STATE_RACING, TASK_STATE_REVIEW, TASK_STATE_RUNNING, LeftOut, Task, Verification
from truss_api.wording import flaky_words, plural, state_word
from truss_clients.lines import without_traceback
from truss_clients.literal import exact, literal_line
from truss_clients.pull_lines import pull_line


def state_of(task: Task) -> str:
    held = task.state == TASK_STATE_RUNNING and task.lease.held
    return "waiting for its budget" if held else state_word(task.state)


def standing(task: Task) -> str:
    pull = f"{pull_line(task.pull)}." if task.state == TASK_STATE_REVIEW and task.HasField("pull") else ""
    waits = "It is being pushed." if task.pushing else "It merges when green." if task.merge.when_green else ""
    return " ".join(
        filter(None, (f"{state_of(task).capitalize()}.", pull, waits, without_traceback(task.reason)))
    ).strip()


def describe(task: Task) -> str:
    """Its standing in one harmless line, with any approvals that it waits for."""
    waits = f"{plural(task.open_approvals, 'approval waits', 'approvals wait')}: see `trussctl approval list`."
    return literal_line(f"{standing(task)} {waits if task.open_approvals else ''}".strip())


def size_line(checked: Verification) -> str:
    return f"{plural(checked.file_count, 'file')}, +{checked.added} -{checked.removed}"


def race_at_stake(task: Task) -> str:
    """What it costs to stop or move it. Empty unless it is racing."""
    if task.state != TASK_STATE_RACING:
        return ""
    ready = f", {task.race.ready} of them ready for review" if task.race.ready else ""
    return f"All {len(task.race.attempt_ids)} attempts are dropped{ready}. Their branches stay."


def left_out_line(left_out: LeftOut) -> str:
    return literal_line(f"{exact(left_out.path)} ({left_out.reason})")


def caveat_lines(checked: Verification) -> list[str]:
    warnings = [*map(flaky_words, checked.flaky), *checked.warnings]
    lines = [*map(literal_line, warnings), *(f"Left out: {left_out_line(each)}" for each in checked.left_out)]
    if more := checked.left_out_count - len(checked.left_out):
        lines.append(f"Left out: {more:,} more")
    return lines
