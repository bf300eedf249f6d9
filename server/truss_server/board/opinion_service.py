from dataclasses import dataclass

from truss_api import limits
from truss_api.v1 import opinion_service_pb2 as rpc
from truss_api.v1.task_pb2 import TASK_STATE_RACING
from truss_api.v1.token_pb2 import Token
from truss_server.board import comparisons
from truss_server.board.rows import TASKS
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.work.jobs import branch_hosts
from truss_server.work.opinions import asking, ending, findings, reviewers
from truss_server.work.opinions.rules import agent_named
from truss_server.work.rows import WORK, find_worktree

_STOPPED = "It was stopped."


@dataclass
class OpinionService(Service):
    """It is the board's, since it answers for races too. The rules are in `work/opinions`."""

    descriptor = rpc.DESCRIPTOR.services_by_name["OpinionService"]
    links: Links

    async def AskForOpinion(self, request: rpc.AskForOpinionRequest, caller: Token) -> rpc.AskForOpinionResponse:
        if earlier := await self.earlier_answer(request, rpc.AskForOpinionResponse):
            return earlier
        async with self.database.read() as db:
            worktree = await find_worktree(db, request.worktree_id)
        harness, model = await self._agent(request, worktree.opinion_notes.reviewer, branch_hosts(worktree))

        async def ask(tx: Transaction) -> rpc.AskForOpinionResponse:
            tx.project_id = worktree.project_id
            tx.task_id = worktree.id if worktree.HasField("card") else ""
            await asking.ask(tx, worktree.id, harness, model)
            return rpc.AskForOpinionResponse(work=await WORK.find(tx, worktree.id))

        return await self.once(request, caller, rpc.AskForOpinionResponse, ask)

    async def AskForComparison(
        self, request: rpc.AskForComparisonRequest, caller: Token
    ) -> rpc.AskForComparisonResponse:
        if earlier := await self.earlier_answer(request, rpc.AskForComparisonResponse):
            return earlier
        async with self.database.read() as db:
            attempts = await comparisons.ready_attempts(db, await comparisons.find_race(db, request.task_id))
        harness, model = await self._agent(request, attempts[0].opinion_notes.reviewer, asking.common_hosts(attempts))

        async def ask(tx: Transaction) -> rpc.AskForComparisonResponse:
            race = await comparisons.find_race(tx, request.task_id)
            await asking.compare(tx, race.id, await comparisons.changes_of(tx, race), harness, model)
            tx.project_id, tx.task_id = race.project_id, race.id
            return rpc.AskForComparisonResponse(task=await TASKS.find(tx, race.id))

        return await self.once(request, caller, rpc.AskForComparisonResponse, ask)

    async def StopOpinion(self, request: rpc.StopOpinionRequest, caller: Token) -> rpc.StopOpinionResponse:
        async def stop(tx: Transaction) -> rpc.StopOpinionResponse:
            racing = "state = ?1 AND ?2 != '' AND substr(id, 1, length(?2)) = ?2"
            if await TASKS.select(tx, racing, TASK_STATE_RACING, request.worktree_id):
                race = await TASKS.find(tx, request.worktree_id)
                tx.project_id, tx.task_id = race.project_id, race.id
                await ending.call_off(tx, race.id, _STOPPED, of_race=True)
            else:
                worktree = await find_worktree(tx, request.worktree_id)
                tx.project_id = worktree.project_id
                await ending.call_off(tx, worktree.id, _STOPPED)
            return rpc.StopOpinionResponse()

        return await self.once(request, caller, rpc.StopOpinionResponse, stop)

    async def FileFinding(self, request: rpc.FileFindingRequest, caller: Token) -> rpc.FileFindingResponse:
        if earlier := await self.earlier_answer(request, rpc.FileFindingResponse):
            return earlier
        place = await findings.find_place(self.database, self.links, request, caller)

        async def file(tx: Transaction) -> rpc.FileFindingResponse:
            return await findings.file(tx, request, place, caller)

        without_words = rpc.FileFindingRequest(request_id=request.request_id, severity=request.severity)
        return await self.once(request, caller, rpc.FileFindingResponse, file, without_words)

    async def KeepFinding(self, request: rpc.KeepFindingRequest, caller: Token) -> rpc.KeepFindingResponse:
        async def keep(tx: Transaction) -> rpc.KeepFindingResponse:
            return rpc.KeepFindingResponse(comment=await findings.keep(tx, request.comment_id))

        return await self.once(request, caller, rpc.KeepFindingResponse, keep)

    async def _agent(
        self, request: rpc.AskForOpinionRequest | rpc.AskForComparisonRequest, usual: str, host_ids: list[str]
    ) -> tuple[str, str]:
        """The harness and the model, once one of these hosts is known to have that harness."""
        limits.check_size("The model's name", len(request.model), limits.KIB)
        harness, model = agent_named(request.harness, request.model, usual)
        asking.require_agent(harness)
        await reviewers.find_agent(self.database, self.links, host_ids, harness)
        return harness, model
