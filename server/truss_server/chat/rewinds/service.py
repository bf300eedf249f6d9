import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import rewind_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_link.rewinding_pb2 import GetUndoingPlanRequest, GetUndoingPlanResponse
from truss_server.chat.items.body_service import file_name
from truss_server.chat.rewinds import jobs, planning, prompts
from truss_server.chat.rewinds.jobs import JOBS
from truss_server.chat.rewinds.planning import Plan
from truss_server.chat.rewinds.stored_pb2 import RewindJob
from truss_server.chat.sessions.rewinds import REWINDS
from truss_server.chat.sessions.rows import SESSIONS, find_session
from truss_server.chat.turns import elsewhere, marks
from truss_server.chat.turns.rows import TURNS
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader, Transaction, transcript
from truss_server.fleet.harnesses.service import usable_harness
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS

# How long a caller waits for a host that has gone away in the middle.
_ABSENCE_SECONDS = 30
_LOOK_SECONDS = 1

_Planner = Callable[[Reader], Awaitable[Plan]]


@dataclass
class RewindService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["RewindService"]
    links: Links

    async def GetRewindPlan(self, request: pb.GetRewindPlanRequest, caller: Token) -> pb.GetRewindPlanResponse:
        async with self.database.read() as db:
            if request.rewind_id:
                plan = await planning.to_return(db, request.rewind_id)
            else:
                plan = await planning.to_rewind(db, await find_session(db, request.session_id, caller), request.point)
            has_history = any(map(marks.ran_by_itself, plan.kept)) and not plan.rewind
            native = not has_history or bool(await marks.cut_before(db, plan.leaving[0]))
        on_host = await self._ask_host(plan, request.files, refuse=False)
        return pb.GetRewindPlanResponse(
            turn=plan.point,
            turn_count=len(plan.leaving),
            files=on_host.files,
            commits=on_host.commits,
            remarks=[*plan.remarks, *on_host.remarks],
            native=native,
        )

    async def RewindSession(self, request: pb.RewindSessionRequest, caller: Token) -> pb.RewindSessionResponse:
        limits.check_size("The model's name", len(request.model), limits.KIB)
        for attachment in request.prompt.attachments:
            attachment.name = file_name(attachment.name)

        async def planner(db: Reader) -> Plan:
            return await planning.to_rewind(db, await find_session(db, request.session_id, caller), request.point)

        if not await self.earlier_answer(request, pb.RewindSessionResponse):
            await elsewhere.catch_up(self.database, request.session_id, caller)
            await self._check(planner, request.files, request.harness)

        async def begin(tx: Transaction) -> pb.RewindSessionResponse:
            before, plan = tx.cursor, await planner(tx)
            await planning.require_possible(tx, plan.session)
            job = RewindJob(harness="" if request.harness == plan.session.harness else request.harness)
            job.model = request.model
            if request.HasField("prompt"):
                job.prompt.CopyFrom(await prompts.compose(tx, plan, request.prompt))
            await jobs.begin(tx, plan, request.files, job)
            return pb.RewindSessionResponse(rewind=pb.Rewind(id=job.id), cursor=before)

        # The turn holds the text.
        logged = pb.RewindSessionRequest()
        logged.CopyFrom(request)
        logged.ClearField("prompt")
        begun = await self.once(request, caller, pb.RewindSessionResponse, begin, logged)
        job = await self._outcome(begun.rewind.id)
        async with self.database.read() as db:
            rewind, turn = await REWINDS.get(db, job.id), await TURNS.get(db, job.new_turn_id)
        return pb.RewindSessionResponse(rewind=rewind, turn=turn, cursor=begun.cursor, effect=job.end.effect)

    async def ReturnToRewind(self, request: pb.ReturnToRewindRequest, caller: Token) -> pb.ReturnToRewindResponse:
        async def planner(db: Reader) -> Plan:
            return await planning.to_return(db, request.rewind_id)

        if not await self.earlier_answer(request, pb.ReturnToRewindResponse):
            async with self.database.read() as db:
                rewind = await REWINDS.find(db, request.rewind_id)
            await elsewhere.catch_up(self.database, rewind.session_id, caller)
            await self._check(planner, request.files)

        async def begin(tx: Transaction) -> pb.ReturnToRewindResponse:
            plan, job = await planner(tx), RewindJob()
            await planning.require_possible(tx, plan.session)
            await jobs.begin(tx, plan, request.files, job)
            return pb.ReturnToRewindResponse(rewind=pb.Rewind(id=job.id))

        job = await self._outcome((await self.once(request, caller, pb.ReturnToRewindResponse, begin)).rewind.id)
        async with self.database.read() as db:
            return pb.ReturnToRewindResponse(rewind=await REWINDS.get(db, job.id), effect=job.end.effect)

    async def ListRewinds(self, request: pb.ListRewindsRequest, caller: Token) -> pb.ListRewindsResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            rows, token = await REWINDS.page(db, request, "session_id = ?", session.id)
            return pb.ListRewindsResponse(rewinds=rows, next_page_token=token)

    async def _check(self, planner: _Planner, files: pb.RewindFiles, harness: str = "") -> None:
        """Refuses what can be seen to fail before anything is stopped: a turn, the checks or a merge."""
        async with self.database.read() as db:
            plan = await planner(db)
            await planning.require_possible(db, plan.session)
            host = await HOSTS.find(db, plan.session.host_id)
        await self.links.require(host)
        if harness not in ("", plan.session.harness):
            await usable_harness(self.database, self.links, host, harness)
        await self._ask_host(plan, files, refuse=True)

    async def _ask_host(self, plan: Plan, files: pb.RewindFiles, *, refuse: bool) -> GetUndoingPlanResponse:
        async with self.database.read() as db:
            host, undoing = await HOSTS.find(db, plan.session.host_id), await planning.undoing_for(db, plan, files)
        request = GetUndoingPlanRequest(host_id=host.id, undoing=undoing, refuse=refuse)
        return await self.links.ask(host, request, GetUndoingPlanResponse)

    async def _outcome(self, job_id: str) -> RewindJob:
        """Waits for its end, and raises its refusal."""
        while not (job := await self._read_job(job_id)).HasField("end"):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    await self.database.until(transcript(job.session_id), partial(_is_over, job_id))
                continue
            await self._await_host(job.session_id)
        if job.end.error_name:
            raise TrussError.named(job.end.error_name, job.end.error_message)
        return job

    async def _await_host(self, session_id: str) -> None:
        async with self.database.read() as db:
            host = await HOSTS.find(db, (await SESSIONS.find(db, session_id)).host_id)
        try:
            await asyncio.wait_for(self.links.once_online(host), _ABSENCE_SECONDS)
        except TimeoutError:
            why = f"{host.name} went offline. The chat is rewound when it returns."
            raise TrussError(Reason.HOST_OFFLINE, why) from None

    async def _read_job(self, job_id: str) -> RewindJob:
        async with self.database.read() as db:
            if job := await JOBS.get(db, job_id):
                return job
        raise TrussError(Reason.NOT_FOUND, "The chat has been deleted.")


async def _is_over(job_id: str, db: Reader) -> bool:
    return not await db.value("SELECT 1 FROM rewind_jobs WHERE id = ? AND NOT ended", job_id)
