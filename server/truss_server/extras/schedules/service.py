from dataclasses import dataclass

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import schedule_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.extras import cards
from truss_server.extras.schedules import cron
from truss_server.extras.schedules.editing import Edit, move_to
from truss_server.extras.schedules.rules import SCHEDULES, make_card, save_from_now
from truss_server.fleet.hosts.links import Links


@dataclass
class ScheduleService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["ScheduleService"]
    links: Links

    async def GetCronTimes(self, request: pb.GetCronTimesRequest, _: Token) -> pb.GetCronTimesResponse:
        async with self.database.read() as db:
            meaning, times = cron.read(request.cron, db.now)
        response = pb.GetCronTimesResponse(meaning=meaning)
        for time in times:
            response.times.add().FromDatetime(time)
        return response

    async def CreateSchedule(self, request: pb.CreateScheduleRequest, caller: Token) -> pb.CreateScheduleResponse:
        if earlier := await self.earlier_answer(request, pb.CreateScheduleResponse):
            return earlier
        if request.draft.dependencies or request.draft.stack_on:
            raise TrussError(Reason.INVALID, "A schedule's cards can have no dependencies, and stand on no other.")
        cards.from_draft(request.draft)
        home, origin = await cards.locate(self.database, self.links, request.draft)
        dispatch = await cards.resolve(self.database, self.links, home, request.dispatch, caller)

        async def create(tx: Transaction) -> pb.CreateScheduleResponse:
            schedule = pb.Schedule(id=new_id(), cron=request.cron, draft=request.draft, dispatch=dispatch)
            await move_to(tx, schedule, home, origin)
            await save_from_now(tx, schedule)
            return pb.CreateScheduleResponse(schedule=schedule)

        return await self.once(request, caller, pb.CreateScheduleResponse, create)

    async def ListSchedules(self, request: pb.ListSchedulesRequest, _: Token) -> pb.ListSchedulesResponse:
        async with self.database.read() as db:
            rows, token = await SCHEDULES.page(db, request)
            return pb.ListSchedulesResponse(schedules=rows, next_page_token=token, cursor=db.cursor)

    async def UpdateSchedule(self, request: pb.UpdateScheduleRequest, caller: Token) -> pb.UpdateScheduleResponse:
        limits.check_size("The card", request.ByteSize(), cards.DRAFT_BYTES)
        if earlier := await self.earlier_answer(request, pb.UpdateScheduleResponse):
            return earlier
        edit = Edit(request)
        await edit.consult_hosts(self.database, self.links, caller)

        async def update(tx: Transaction) -> pb.UpdateScheduleResponse:
            schedule = await SCHEDULES.find(tx, request.schedule_id)
            if request.HasField("expression"):
                schedule.cron.expression = request.expression
            if request.HasField("time_zone"):
                schedule.cron.time_zone = request.time_zone
            if request.HasField("paused"):
                schedule.paused = request.paused
            await edit.apply(tx, schedule)
            await save_from_now(tx, schedule)
            return pb.UpdateScheduleResponse(schedule=schedule)

        return await self.once(request, caller, pb.UpdateScheduleResponse, update)

    async def RunSchedule(self, request: pb.RunScheduleRequest, caller: Token) -> pb.RunScheduleResponse:
        async def run(tx: Transaction) -> pb.RunScheduleResponse:
            schedule = await SCHEDULES.find(tx, request.schedule_id)
            task = await make_card(tx, schedule)
            await SCHEDULES.save(tx, schedule)
            return pb.RunScheduleResponse(task=task)

        return await self.once(request, caller, pb.RunScheduleResponse, run)

    async def DeleteSchedule(self, request: pb.DeleteScheduleRequest, caller: Token) -> pb.DeleteScheduleResponse:
        async def delete(tx: Transaction) -> pb.DeleteScheduleResponse:
            await SCHEDULES.delete(tx, await SCHEDULES.find(tx, request.schedule_id), watch_pb2.TOPIC_SCHEDULES)
            return pb.DeleteScheduleResponse()

        return await self.once(request, caller, pb.DeleteScheduleResponse, delete)
