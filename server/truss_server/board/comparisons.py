"""What the board tells a reviewer: a card's goal, and the attempts of a race."""

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_api.wording import agent_of, title_for_agents
from truss_server.board.rows import TASKS, is_card
from truss_server.board.saving import working_on
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work.opinions import rules
from truss_server.work.rows import WORKTREES
from truss_server.work.worktree_pb2 import StoredOpinion, Worktree


async def goal_of_card(db: Reader, task_id: str) -> str:
    if not (task := await TASKS.get(db, task_id)):
        return ""
    brief = task.brief
    sections = {
        "Title": title_for_agents(task),
        "Goal": brief.prompt,
        "Completion criteria": brief.completion_criteria,
        "Scope": brief.scope,
        "Planned changes": brief.planned_changes,
        "Risks": brief.risks,
        "Deliverables": brief.deliverables,
    }
    return "\n\n".join(f"{name}:\n{text}" for name, text in sections.items() if text)


async def find_race(db: Reader, prefix: str) -> Task:
    """An attempt stands for the card that is raced."""
    task = await TASKS.find(db, prefix)
    task = await TASKS.get(db, task.race_id) or task
    if task.state != pb.TASK_STATE_RACING:
        advice = (
            f"Race it with `trussctl task race {task.id[:8]}`, or have it reviewed with `trussctl worktree review`."
        )
        raise TrussError(Reason.MOVE_REFUSED, f"That card is not being raced. {advice}")
    return task


async def ready_attempts(db: Reader, race: Task) -> list[Worktree]:
    attempts = [await WORKTREES.get(db, each) or Worktree() for each in race.race.attempt_ids]
    ready = list(filter(rules.has_passed, attempts))
    if len(ready) < 2:
        advice = "Wait for another, or have one reviewed with `trussctl worktree review`."
        raise TrussError(Reason.MOVE_REFUSED, f"Fewer than two of its attempts are ready. {advice}")
    return ready


async def changes_of(db: Reader, race: Task) -> list[StoredOpinion.Change]:
    """Each is named by its place in the race, so that a reviewer cannot favour its own kind."""
    changes = []
    for attempt in await ready_attempts(db, race):
        change = rules.change_of(attempt)
        change.name = f"Attempt {list(race.race.attempt_ids).index(attempt.id) + 1}"
        change.author = agent_of(await TASKS.find(db, attempt.id))
        changes.append(change)
    return changes


async def show(tx: Transaction, task_id: str) -> None:
    """A raced card's worktree may never have been begun, and nobody hears of a change to such a one."""
    if await is_card(tx, task_id):
        async with working_on(tx, task_id):
            pass
