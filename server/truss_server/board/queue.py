"""Why a queued card cannot have a lease yet."""

from dataclasses import dataclass

from truss_api.v1 import task_pb2 as pb
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import Task
from truss_api.wording import plural, title_for_agents
from truss_server.board import hooks
from truss_server.board.moves import IDLE, awaited
from truss_server.board.rows import TASKS
from truss_server.chat.hooks import spent_budget
from truss_server.core.store.transaction import Reader
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.levels import level_on, refusal
from truss_server.work import stacking
from truss_server.work.rows import WORKTREES


@dataclass
class Capacity:
    """The caps, and the cards that count against them."""

    limits: pb.BoardLimits
    at_work: list[Task]

    @property
    def critical(self) -> int:
        return sum(task.risk == pb.RISK_CRITICAL for task in self.at_work)

    async def obstacle(self, db: Reader, task: Task) -> str:
        """A sentence, or nothing. The cheapest and commonest come first."""
        if task.waiting_for:
            return f"It starts by itself once {awaited(task.waiting_for)} merged."
        if task.HasField("stack") and (why := stacking.why_not_begun(await WORKTREES.find(db, task.id))):
            return why
        if len(self.at_work) >= self.limits.max_running:
            advice = "`trussctl task limits --running` raises that."
            return f"{_at_most(self.limits.max_running)} {advice}"
        if task.risk == pb.RISK_CRITICAL and self.critical >= self.limits.max_critical:
            advice = "`trussctl task limits --critical` raises that."
            return f"{_at_most(self.limits.max_critical, 'critical card')} {advice}"
        if task.job.handing_in:
            return "Its last runner is handing in its work."
        if spent := await spent_budget(db, Session(project_id=task.project_id, task_id=task.id)):
            return spent
        if holder := await _holder_of_checkout(db, task):
            return f"“{title_for_agents(holder)}” has the project's checkout."
        return await self._at_its_place(db, task)

    async def _at_its_place(self, db: Reader, task: Task) -> str:
        dispatch = task.dispatch
        if dispatch.pool_id:
            if not (pool := await hooks.get_pool(db, dispatch.pool_id)):
                return "Its pool was removed. Stop it, and run it elsewhere."
            full = 0 < pool.max_cards <= sum(each.dispatch.pool_id == pool.id for each in self.at_work)
            advice = f"`trussctl task stop {task.id[:8]}` frees it to run elsewhere."
            return f"{_at_most(pool.max_cards, where=f' in {pool.name}')} {advice}" if full else ""
        host = await HOSTS.find(db, dispatch.host_id)
        if not host.online:
            return f"Its host, {host.name}, is offline."
        if why := refusal(host, await level_on(db, host.id, task.project_id, dispatch.sandbox)):
            return why
        full = 0 < host.max_cards <= sum(each.lease.host_id == host.id for each in self.at_work)
        advice = f"`trussctl host set {host.id[:8]} --max-cards` raises that."
        return f"{_at_most(host.max_cards, where=f' on {host.name}')} {advice}" if full else ""


def _at_most(count: int, noun: str = "card", where: str = "") -> str:
    return f"At most {plural(count, noun)} can run at once{where}."


async def _holder_of_checkout(db: Reader, task: Task) -> Task | None:
    if task.dispatch.workspace != pb.WORKSPACE_CHECKOUT:
        return None
    free = (*IDLE, pb.TASK_STATE_AWAITING_APPROVAL, pb.TASK_STATE_QUEUED, pb.TASK_STATE_COMPLETE)
    others = await TASKS.select(db, f"project_id = ? AND state NOT IN {free}", task.project_id)
    return next((each for each in others if each.dispatch.workspace == pb.WORKSPACE_CHECKOUT), None)
