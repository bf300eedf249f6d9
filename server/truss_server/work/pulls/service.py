import copy
from dataclasses import dataclass

from truss_api.v1 import pull_service_pb2 as rpc
from truss_api.v1.token_pb2 import Token
from truss_link.host_work_pb2 import ReadPullPlanRequest, ReadPullPlanResponse
from truss_link.templates import filled
from truss_server.core.names import printable
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links, require_joined
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work import pull_view
from truss_server.work.followed import followed_of
from truss_server.work.jobs import has_made_up_name
from truss_server.work.proof import proof_of
from truss_server.work.pulls import drafting, keep_green, pushing, refreshing, report
from truss_server.work.rows import WORK, find_worktree
from truss_server.work.saving import changing


@dataclass
class PullService(Service):
    descriptor = rpc.DESCRIPTOR.services_by_name["PullService"]
    links: Links

    async def GetPullDraft(self, request: rpc.GetPullDraftRequest, _: Token) -> rpc.GetPullDraftResponse:
        async with self.database.read() as db:
            worktree = await find_worktree(db, request.worktree_id)
            host = await HOSTS.find(db, worktree.host_id)
            title = await drafting.title_of(db, worktree)
            body = await drafting.body_of(db, worktree)
            extras = await drafting.extras_of(db, worktree, request.extras)
        asked = ReadPullPlanRequest(host_id=host.id, followed=followed_of(worktree), title=printable(worktree.title))
        asked.name = has_made_up_name(worktree)
        plan = await self.links.ask(host, asked, ReadPullPlanResponse)
        draft = rpc.GetPullDraftResponse(head=plan.head, base=plan.base, forge_name=plan.forge_name, extras_text=extras)
        draft.proof = proof_of(worktree)
        draft.issues.extend(pull_view.issues_of(worktree))
        if plan.HasField("pull"):
            worktree.pull.CopyFrom(plan.pull)
            draft.pull.CopyFrom(pull_view.pull_of(worktree))
            draft.title, draft.body = plan.pull.title, plan.body
        else:
            draft.title, draft.body = title, "\n\n".join(filter(None, (filled(plan.template, body), extras)))
        return draft

    async def PushWork(self, request: rpc.PushWorkRequest, caller: Token) -> rpc.PushWorkResponse:
        async def push(tx: Transaction) -> rpc.PushWorkResponse:
            worktree = await find_worktree(tx, request.worktree_id)
            tx.project_id = worktree.project_id
            tx.task_id = worktree.id if worktree.HasField("card") else ""
            async with changing(tx, worktree.id) as machine:
                await pushing.push(tx, machine, request)
                await require_joined(tx, *machine.awaited_hosts)
            return rpc.PushWorkResponse(work=await WORK.find(tx, worktree.id))

        logged = copy.deepcopy(request)
        if request.pull.HasField("body"):  # it may hold a chat's words, which must go when the chat does
            logged.pull.ClearField("body")
        return await self.once(request, caller, rpc.PushWorkResponse, push, logged)

    async def RefreshPull(self, request: rpc.RefreshPullRequest, _: Token) -> rpc.RefreshPullResponse:
        async with self.database.read() as db:
            worktree = await find_worktree(db, request.worktree_id)
        await refreshing.refresh(self.database, self.links, worktree)
        async with self.database.read() as db:
            return rpc.RefreshPullResponse(work=await WORK.find(db, worktree.id))

    async def SetKeepGreen(self, request: rpc.SetKeepGreenRequest, caller: Token) -> rpc.SetKeepGreenResponse:
        async def choose(tx: Transaction) -> rpc.SetKeepGreenResponse:
            await keep_green.choose(tx, request)
            return rpc.SetKeepGreenResponse()

        return await self.once(request, caller, rpc.SetKeepGreenResponse, choose)

    async def ReadPull(self, request: rpc.ReadPullRequest, caller: Token) -> rpc.ReadPullResponse:
        async with self.database.read() as db:
            return rpc.ReadPullResponse(text=await report.read(db, request.worktree_id, caller))
