"""What the hub asks about a worktree's pull request."""

from dataclasses import dataclass

from truss_agent.features.pulls.proof import without_proof
from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.pulls.threads import answer
from truss_agent.features.pulls.tracked import Tracked
from truss_agent.features.worktrees.pull_template import read_template
from truss_agent.features.worktrees.remote_branch import destination
from truss_agent.features.worktrees.stacks.routes import stacked_route
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.text import valid_text
from truss_link import host_work_pb2 as pb
from truss_link.pulls_pb2 import PullNews


@dataclass(frozen=True)
class HostPullService:
    pulls: Pulls
    worktrees: Worktrees

    async def ReadPullPlan(self, request: pb.ReadPullPlanRequest) -> pb.ReadPullPlanResponse:
        followed, tracked = request.followed, self.pulls.track(request.followed)
        git, place = tracked.git, await self.pulls.place_of(tracked)
        await self.pulls.look(tracked, place)
        pull = tracked.pull if tracked.is_open else None
        Trail(self.worktrees, followed.worktree_id).hear(followed.push, tracked.pull)
        title = request.title if request.name else ""
        route = await destination(git, self.worktrees, followed.worktree_id, followed.branch, followed.target, title)
        route = await stacked_route(git, route, followed.branch, followed.target, followed.bases, for_pull=False)
        plan = pb.ReadPullPlanResponse(head=valid_text(route.head.name), base=valid_text(route.base.name), pull=pull)
        plan.forge_name = place.address.forge.name if place else tracked.pull.forge_name
        plan.template = await read_template(git, followed.target)
        plan.body = await self._body(tracked) if pull else ""
        return plan

    async def ReadPullNow(self, request: pb.ReadPullNowRequest) -> pb.ReadPullNowResponse:
        tracked = self.pulls.track(request.followed)
        await self.pulls.look(tracked, None if tracked.is_open else await self.pulls.place_of(tracked))
        self.pulls.reader.tell(tracked, PullNews(id=request.news_id))
        return pb.ReadPullNowResponse(pull=tracked.pull if tracked.pull.number else None)

    async def AnswerThread(self, request: pb.AnswerThreadRequest) -> pb.AnswerThreadResponse:
        return await answer(self.pulls, self.pulls.track(request.followed), request)

    async def _body(self, tracked: Tracked) -> str:
        repository = await self.pulls.repository(tracked)
        return without_proof((await repository.read_wording(tracked.pull.number)).body)
