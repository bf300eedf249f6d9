"""What a preview's pages say has gone wrong in them."""

from collections.abc import Iterable

from truss_api import limits
from truss_api.v1.preview_pb2 import ListPageProblemsRequest, ListPageProblemsResponse, PageProblem
from truss_server.core.store.paging import Listing
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work.previews.rows import PREVIEWS

MOST_KEPT = 200
_TEXT_BYTES = 4 * limits.KIB
_PAGE_BYTES = 512
_MOST_COUNTED = 2**31


async def record_problems(tx: Transaction, preview_id: str, problems: Iterable[PageProblem]) -> None:
    """It reads their kinds, texts and pages. One that repeats the last is only counted."""
    if not (preview := await PREVIEWS.get(tx, preview_id)) or not (problems := list(problems)):
        return
    latest = "SELECT seq, data FROM page_problems WHERE preview_id = ? ORDER BY seq DESC LIMIT 1"
    for given in problems:
        problem = PageProblem(kind=given.kind, count=1)
        problem.text = limits.utf8_head(given.text.encode(), _TEXT_BYTES)
        problem.page = limits.utf8_head(given.page.encode(), _PAGE_BYTES)
        problem.time.FromDatetime(tx.now)
        for seq, data in await tx.rows(latest, preview_id):
            last = PageProblem.FromString(data)
            if (last.kind, last.text, last.page) == (problem.kind, problem.text, problem.page):
                problem.count = min(last.count + 1, _MOST_COUNTED)
                await tx.execute("DELETE FROM page_problems WHERE seq = ?", seq)
        sql = "INSERT INTO page_problems (preview_id, data) VALUES (?, ?)"
        await tx.execute(sql, preview_id, problem.SerializeToString())
    kept = "SELECT seq FROM page_problems WHERE preview_id = ?1 ORDER BY seq DESC LIMIT ?2"
    await tx.execute(f"DELETE FROM page_problems WHERE preview_id = ?1 AND seq NOT IN ({kept})", preview_id, MOST_KEPT)
    preview.problem_count = min(preview.problem_count + len(problems), _MOST_COUNTED)
    await PREVIEWS.save(tx, preview)


async def list_problems(db: Reader, preview_id: str, request: ListPageProblemsRequest) -> ListPageProblemsResponse:
    request.page_size = request.page_size or MOST_KEPT
    rows, token = await Listing("page_problems", "preview_id = ?", (preview_id,)).page(db, request)
    problems = [PageProblem.FromString(row["data"]) for row in rows]
    return ListPageProblemsResponse(problems=problems, next_page_token=token)
