"""The RPCs of TaskService that change nothing."""

import json
from dataclasses import dataclass

from truss_api.errors import TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.task_pb2 import Task
from truss_api.v1.token_pb2 import Token
from truss_api.wording import card_title
from truss_server.board import cards, chains, handoff, races
from truss_server.board.agents import find_task
from truss_server.board.moves import COLUMNS
from truss_server.board.rows import TASKS, summary, the_board
from truss_server.chat.sessions.rows import session_of
from truss_server.core.auth.roles import AGENTS
from truss_server.core.rpc.service import Service
from truss_server.core.store.paging import Listing
from truss_server.core.store.transaction import Reader
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.projects.rows import PROJECTS
from truss_server.work import review
from truss_server.work.blame.history import flaky_checks
from truss_server.work.rows import WORKTREES
from truss_server.work.worktree_pb2 import Worktree


@dataclass
class TaskReading(Service):
    links: Links

    async def ListChainTemplates(
        self, request: rpc.ListChainTemplatesRequest, caller: Token
    ) -> rpc.ListChainTemplatesResponse:
        return rpc.ListChainTemplatesResponse(templates=chains.TEMPLATES)

    async def GetTask(self, request: rpc.GetTaskRequest, caller: Token) -> rpc.GetTaskResponse:
        async with self.database.read() as db:
            task = await find_task(db, request.task_id, caller)
            return rpc.GetTaskResponse(task=task, cursor=db.cursor, handoff=handoff.brief(task))

    async def GetBoard(self, request: rpc.GetBoardRequest, caller: Token) -> rpc.GetBoardResponse:
        async with self.database.read() as db:
            where, *parameters = await cards.matching(db, request.filter, by_column=True)
            counts = dict(
                map(tuple, await db.rows(f"SELECT lane, count(*) FROM tasks WHERE {where} GROUP BY lane", *parameters))
            )
            labels = await db.rows(
                "SELECT DISTINCT value FROM tasks, json_each(labels) WHERE labels != '[]' ORDER BY 1"
            )
            response = rpc.GetBoardResponse(
                board=await the_board(db), labels=[row[0] for row in labels], cursor=db.cursor
            )
            for column in COLUMNS:
                page = response.columns.add(column=column, count=counts.get(column, 0))
                if page.count and not request.counts_only:
                    listed = await _list(
                        db, rpc.ListTasksRequest(page_size=request.page_size, filter=request.filter, column=column)
                    )
                    page.tasks.extend(listed.tasks)
                    page.next_page_token = listed.next_page_token
            return response

    async def ListTasks(self, request: rpc.ListTasksRequest, caller: Token) -> rpc.ListTasksResponse:
        async with self.database.read() as db:
            request.filter.project_id = (await session_of(db, caller)).project_id or request.filter.project_id
            return await _list(db, request)

    async def ListEvidence(self, request: rpc.ListEvidenceRequest, caller: Token) -> rpc.ListEvidenceResponse:
        async with self.database.read() as db:
            named = find_task(db, request.task_id, caller) if caller.session_id else WORKTREES.find(db, request.task_id)
            where = "worktree_id = ? AND ? IN ('', job_id)"
            if caller.role in AGENTS:  # a job's log may be a stranger's words
                where += f" AND job_id NOT GLOB '{review.FORGE_ROUND}*'"
            listing = Listing("evidence", where, ((await named).id, request.job_id), descending=True)
            rows, token = await listing.page(db, request)
        return rpc.ListEvidenceResponse(
            evidence=[pb.Evidence.FromString(r["data"]) for r in rows], next_page_token=token
        )

    async def ListScores(self, request: rpc.ListScoresRequest, caller: Token) -> rpc.ListScoresResponse:
        async with self.database.read() as db:
            return await races.scores(
                db, request, request.project_id and (await PROJECTS.find(db, request.project_id)).id
            )

    async def GetReview(self, request: rpc.GetReviewRequest, caller: Token) -> rpc.GetReviewResponse:
        async with self.database.read() as db:
            task = await TASKS.find(db, request.task_id)
            worktree, checked = await WORKTREES.find(db, task.id), task.verification
            response = rpc.GetReviewResponse(task=task, evidence=await review.evidence_of(db, task.id, checked.job_id))
            response.overlaps.extend(await _overlaps(db, task, worktree))
            response.flaky_checks.extend(await flaky_checks(db, task.project_id, task.checks or task.project_checks))
        if checked.commit:
            try:
                comparison = await review.compare(self.database, self.links, worktree, checked.commit, checked.base)
                response.comparison.CopyFrom(comparison)
            except TrussError as error:
                response.host_problem = error.message
        return response


async def _list(db: Reader, request: rpc.ListTasksRequest) -> rpc.ListTasksResponse:
    where, *parameters = await cards.matching(db, request.filter, by_column=bool(request.column))
    where += f" AND lane = {request.column:d}" if request.column else ""
    newest_first = request.column == pb.COLUMN_COMPLETE
    tasks, token = await TASKS.page(db, request, where, *parameters, key="position", descending=newest_first)
    return rpc.ListTasksResponse(tasks=map(summary, tasks), next_page_token=token, cursor=db.cursor)


async def _overlaps(db: Reader, task: Task, worktree: Worktree) -> list[rpc.GetReviewResponse.Overlap]:
    """With other cards, but not with the other attempts of its race."""
    shared = await review.shared_paths(db, worktree)
    where = "id IN (SELECT value FROM json_each(?)) AND (race_id = '' OR race_id != ?)"
    others = await TASKS.select(db, where, json.dumps(list(shared)), task.race_id)
    return [
        rpc.GetReviewResponse.Overlap(
            task=pb.TaskRef(id=other.id, title=card_title(other)), column=other.column, paths=shared[other.id]
        )
        for other in sorted(others, key=lambda each: each.position)[: review.MOST_OVERLAPS]
    ]
