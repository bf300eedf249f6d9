import asyncio
import contextlib
import json
import re
from collections.abc import Sequence
from sqlite3 import Row

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import search_pb2 as pb
from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_api.v1.token_pb2 import Token
from truss_server.chat.sessions.rows import find_session
from truss_server.core.auth.roles import AGENTS
from truss_server.core.rpc.service import Service
from truss_server.core.store.paging import number_in
from truss_server.core.store.transaction import Reader
from truss_server.extras import filters
from truss_server.extras.search import terms
from truss_server.extras.search.indexing import catch_up, kind_of

# A search waits this long for what has just been said to be indexed. After a large import, the rest comes later.
_INDEXING_SECONDS = 1
# For one page, which then ends early.
_MOST_CANDIDATES = 5000
_MOST_CHARACTERS = 16 * limits.MIB
_BEFORE, _AFTER = 50, 150


class SearchService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["SearchService"]

    async def SearchItems(self, request: pb.SearchItemsRequest, caller: Token) -> pb.SearchItemsResponse:
        limits.check_size("The text to search for", len(request.text.encode()), limits.KIB)
        if not (words := terms.original(terms.indexed(request.text)).split()):
            raise TrussError(Reason.INVALID, "Give some text to search for.")
        literal = list(map(re.escape, words))
        patterns = [re.compile(each, re.IGNORECASE) for each in ([r"\s+".join(literal)] if request.phrase else literal)]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(catch_up(self.database), _INDEXING_SECONDS)

        count = limits.page_rows(request.page_size)
        before = number_in(request.page_token) or 2**62
        response, looked_at, characters = pb.SearchItemsResponse(), 0, 0
        async with self.database.read() as db:
            if caller.role in AGENTS:
                request.filter.session_id = (
                    await find_session(db, request.filter.session_id or caller.session_id, caller)
                ).id
            wanted = await filters.resolve(db, request.filter)
            match = terms.match_expression(words, {"kind": request.kinds, **{k: [v] for k, v in wanted.items()}})
            while len(response.hits) < count and looked_at < _MOST_CANDIDATES and characters < _MOST_CHARACTERS:
                batch = min(max(count, looked_at), limits.MAX_PAGE_ROWS)
                rows = await _candidates(db, match, before, batch)
                found = await asyncio.to_thread(_matching, rows, patterns)
                hits = await _hits(db, found, wanted, request.kinds)
                hits = [(seq, hit) for seq, hit in hits if not (hit.rewind_id and caller.role in AGENTS)]
                taken = hits[: count - len(response.hits)]
                response.hits.extend(hit for _, hit in taken)
                if len(taken) == len(hits) and len(rows) < batch:
                    return response
                before = taken[-1][0] if len(taken) < len(hits) else rows[-1][0]
                looked_at += len(rows)
                characters += sum(len(row[1]) for row in rows)
        response.next_page_token = str(before)
        return response


async def _candidates(db: Reader, match: str, before: int, count: int) -> list[Row]:
    where, parameters = ("search MATCH ?", [match]) if match else ("1", [])
    sql = f"SELECT rowid, text FROM search WHERE {where} AND rowid < ? ORDER BY rowid DESC LIMIT ?"
    return await db.rows(sql, *parameters, before, count)


def _matching(rows: Sequence[Row], patterns: Sequence[re.Pattern[str]]) -> dict[int, list[pb.Hit.Span]]:
    """The snippet of each that really matches."""
    texts = ((seq, terms.original(stored)) for seq, stored in rows)
    return {seq: _snippet(text, patterns) for seq, text in texts if all(each.search(text) for each in patterns)}


def _snippet(text: str, patterns: Sequence[re.Pattern[str]]) -> list[pb.Hit.Span]:
    any_word = re.compile(f"({'|'.join(each.pattern for each in patterns)})", re.IGNORECASE)
    first = next(any_word.finditer(text))
    start, end = max(first.start() - _BEFORE, 0), first.end() + _AFTER
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    line = before + " ".join(text[start:end].split()) + after
    return [pb.Hit.Span(text=piece, matched=at % 2 == 1) for at, piece in enumerate(any_word.split(line)) if piece]


async def _hits(
    db: Reader, found: dict[int, list[pb.Hit.Span]], wanted: dict[str, str], kinds: Sequence[int]
) -> list[tuple[int, pb.Hit]]:
    """The filters are checked again, since two values can share a tag."""
    rows = await db.rows(
        f"""
        SELECT items.seq, items.id, session_id, rewind_id, items.data, sessions.data FROM json_each(?)
        CROSS JOIN items ON items.seq = value CROSS JOIN sessions ON sessions.id = session_id
        WHERE {filters.condition(wanted)} ORDER BY items.seq DESC
        """,
        *(json.dumps(list(found)), *wanted.values()),
    )
    hits = []
    for seq, item_id, session_id, rewind_id, item_data, session_data in rows:
        item = Item.FromString(item_data)
        hit = pb.Hit(
            session_id=session_id, item_id=item_id, kind=kind_of(item), time=item.create_time, snippet=found[seq]
        )
        hit.rewind_id = rewind_id
        hit.session_title = Session.FromString(session_data).title
        if not kinds or hit.kind in kinds:
            hits.append((seq, hit))
    return hits
