"""What WorkService reads."""

from truss_api.errors import TrussError
from truss_api.v1 import work_service_pb2 as rpc
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.projects.rows import PROJECTS
from truss_server.work import review
from truss_server.work.blame.history import flaky_checks
from truss_server.work.rows import WORK, find_worktree
from truss_server.work.view import work_of


async def listed(db: Reader, request: rpc.ListWorkRequest) -> rpc.ListWorkResponse:
    project_id = request.project_id and (await PROJECTS.find(db, request.project_id)).id
    where = "? IN ('', project_id)" if request.include_ended else "in_use AND ? IN ('', project_id)"
    rows, token = await WORK.page(db, request, where, project_id, descending=True)
    return rpc.ListWorkResponse(worktrees=rows, next_page_token=token, cursor=db.cursor)


async def for_review(database: Database, links: Links, prefix: str) -> rpc.GetWorkReviewResponse:
    async with database.read() as db:
        worktree = await find_worktree(db, prefix)
        response = rpc.GetWorkReviewResponse(
            work=work_of(worktree), evidence=await review.latest_evidence(db, worktree)
        )
        response.flaky_checks.extend(await flaky_checks(db, worktree.project_id, response.work.checks))
        for other_id, paths in list((await review.shared_paths(db, worktree)).items())[: review.MOST_OVERLAPS]:
            response.overlaps.add(work=await WORK.find(db, other_id), paths=paths)
    checked = worktree.verification
    if checked.commit:
        try:
            response.comparison.CopyFrom(await review.compare(database, links, worktree, checked.commit, checked.base))
        except TrussError as error:
            response.host_problem = error.message
    return response
