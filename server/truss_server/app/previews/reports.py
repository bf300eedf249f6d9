"""What a page says went wrong in it. The app may have written any of it, and as often as it likes."""

import itertools
import json
from collections.abc import Iterator

from cachetools import TTLCache

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_server.app.previews.passage import Visit
from truss_server.core.store.database import Database
from truss_server.work.previews.problems import record_problems

MOST_A_SECOND = 10
MOST_PROBLEMS = 50
_MOST_BYTES = 512 * limits.KIB
_KINDS = {"error": pb.PAGE_PROBLEM_KIND_ERROR, "request": pb.PAGE_PROBLEM_KIND_REQUEST}


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database
        # By preview: counts its reports for a second from the first of them.
        self._recent: TTLCache[str, Iterator[int]] = TTLCache(1000, 1)

    async def take(self, visit: Visit, preview: pb.Preview) -> None:
        if next(self._recent.setdefault(preview.id, itertools.count())) >= MOST_A_SECOND:
            raise TrussError(Reason.RATE_LIMITED, f"A preview's pages may report {MOST_A_SECOND} times a second.")
        if problems := _parse(await visit.body(_MOST_BYTES)):
            await self._database.write(lambda tx: record_problems(tx, preview.id, problems))


def _parse(body: bytes) -> list[pb.PageProblem]:
    try:
        return [
            pb.PageProblem(kind=_KINDS[each["kind"]], text=_whole(each["text"]), page=_whole(each.get("page", "")))
            for each in json.loads(body)[:MOST_PROBLEMS]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise TrussError(Reason.INVALID, 'Send a JSON list of {kind: "error" or "request", text, page}.') from None


def _whole(text: str) -> str:
    """A page may have cut it in the middle of a character."""
    return text.encode(errors="replace").decode()
