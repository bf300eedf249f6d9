"""What the commands about cards have in common."""

from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_clients.card_lines import caveat_lines, describe
from truss_clients.cards import Card
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line


def followed(client: Client, task: Task, label: str = "") -> Card:
    """Its waits say on stderr how it goes."""
    return Card(client, task, lambda news: screen.note(label + news, "dim"))


def tell_caveats(task: Task) -> None:
    """Says on stderr what the card's diff does not show."""
    for line in caveat_lines(task.verification):
        screen.note(line)
    if task.state in (pb.TASK_STATE_REVIEW, pb.TASK_STATE_BLOCKED) and any(
        each.includable for each in task.verification.left_out
    ):
        screen.note(f"Take one in with `trussctl task include {task.id[:8]} PATH`.", "dim")


def tell_dispatch(task: Task) -> None:
    asks = f" Give it with `trussctl task approve {task.id}`." if task.state == pb.TASK_STATE_AWAITING_APPROVAL else ""
    screen.note(describe(task) + asks)


async def await_review(client: Client, task: Task, timeout: float | None = None, label: str = "") -> Task:
    """As `Card.wait`, and says what is then ready."""
    task = await followed(client, task, label).wait(timeout)
    if task.state == pb.TASK_STATE_RACING:
        screen.note(f"{label}{describe(task)} Compare them with `trussctl task attempts {task.id}`.")
    else:
        screen.note(f"{label}{describe(task)} Its commit is {task.verification.commit[:12]}.")
        if task.pull.url:
            screen.note(literal_line(f"{label}{task.pull.url}"))
    return task
