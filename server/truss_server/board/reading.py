"""The RPCs of TaskService that change nothing."""

from dataclasses import dataclass

from truss_api.errors import TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.task_pb2 import Task
from truss_api.v1.task_worktree_pb2 import CompareBranchRequest, CompareBranchResponse
from truss_api.v1.token_pb2 import Token
from truss_api.wording import card_title
from truss_server.board import cards, chains, handoff, races
from truss_server.board.agents import find_task
from truss_server.board.moves import COLUMNS
from truss_server.board.rows import TASKS, summary, the_board
from truss_server.chat.sessions.rows import session_of
from truss_server.core.rpc.service import Service
from truss_server.core.store.paging import Listing
from truss_server.core.store.transaction import Reader
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.projects.rows import PROJECTS

_MOST_OVERLAPS = 50
_MOST_SHARED_PATHS = 100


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
            task = await find_task(db, request.task_id, caller)
            listing = Listing(
                "evidence", "task_id = ? AND ? IN ('', job_id)", (task.id, request.job_id), descending=True
            )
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
            checked = task.verification
            rows = await db.rows(
                "SELECT data FROM evidence WHERE task_id = ? AND job_id = ? ORDER BY seq", task.id, checked.job_id
            )
            review = rpc.GetReviewResponse(task=task, evidence=[pb.Evidence.FromString(row[0]) for row in rows])
            review.overlaps.extend(await _overlaps(db, task))
        if checked.commit:
            try:
                review.comparison.CopyFrom(await self.compare(task, checked.commit, checked.base))
            except TrussError as error:
                review.host_problem = error.message
        return review

    async def compare(self, task: Task, commit: str = "", base: str = "") -> CompareBranchResponse:
        async with self.database.read() as db:
            host = await find_host(db, task.host_id)
        request = CompareBranchRequest(
            host_id=host.id, root=task.root, branch=task.branch, target=task.target, commit=commit, base=base
        )
        return await self.links.ask(host, request, CompareBranchResponse)


async def _list(db: Reader, request: rpc.ListTasksRequest) -> rpc.ListTasksResponse:
    where, *parameters = await cards.matching(db, request.filter, by_column=bool(request.column))
    where += f" AND lane = {request.column:d}" if request.column else ""
    newest_first = request.column == pb.COLUMN_COMPLETE
    tasks, token = await TASKS.page(db, request, where, *parameters, key="position", descending=newest_first)
    return rpc.ListTasksResponse(tasks=map(summary, tasks), next_page_token=token, cursor=db.cursor)


async def _overlaps(db: Reader, task: Task) -> list[rpc.GetReviewResponse.Overlap]:
    rows = await db.rows(
        """
        SELECT theirs.task_id, path FROM task_paths AS ours JOIN task_paths AS theirs USING (path)
        JOIN tasks ON tasks.id = theirs.task_id
        WHERE ours.task_id = ?1 AND theirs.task_id != ?1 AND project_id = ?2 AND state NOT IN (?3, ?4)
            AND (race_id = '' OR race_id != ?5)
        ORDER BY position, path
        """,
        *(task.id, task.project_id, pb.TASK_STATE_COMPLETE, pb.TASK_STATE_DROPPED, task.race_id),
    )
    shared: dict[str, list[str]] = {}
    for task_id, path in rows:
        shared.setdefault(task_id, []).append(path)
    others = [await TASKS.find(db, task_id) for task_id in list(shared)[:_MOST_OVERLAPS]]
    return [
        rpc.GetReviewResponse.Overlap(
            task=pb.TaskRef(id=other.id, title=card_title(other)),
            column=other.column,
            paths=shared[other.id][:_MOST_SHARED_PATHS],
        )
        for other in others
    ]
