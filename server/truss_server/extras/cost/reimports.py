"""A chat that is imported may have spending on record already. All of that stays, and no call counts twice."""

import copy

from truss_api.exchanges.usage import prompt_tokens
from truss_api.v1.item_pb2 import Call
from truss_api.v1.session_pb2 import Session
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras.cost.sums import TOKENS

# The calls of an earlier copy, until an imported one is found to be the same.
_EARLIER = "call_id > 'earlier/' AND call_id < 'earlier0'"
_SAME_COUNTS = """
    ifnull(input_tokens, 0) + ifnull(cached_tokens, 0) + ifnull(cache_write_tokens, 0) = ?
    AND ifnull(output_tokens = ?, 1)
"""


async def take_over(tx: Transaction, imported: Session) -> None:
    """Gives it what was spent in copies of it that were deleted."""
    theirs = "native_id = ?2 AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = spending.session_id)"
    copies = f"SELECT session_id FROM spending WHERE {theirs}"
    await tx.execute_long(
        f"UPDATE OR REPLACE totals SET session_id = ?1 WHERE session_id IN ({copies})", imported.id, imported.native_id
    )
    await tx.execute_long(
        f"""
        UPDATE spending SET session_id = ?1, awaits_total = 0,
                            call_id = iif(call_id = '', '', printf('earlier/%012d', rowid))
        WHERE {theirs}
        """,
        *(imported.id, imported.native_id),
    )


async def uncounted(tx: Transaction, session_id: str, call: Call) -> Call | None:
    """What to record of an imported call. If the session's earlier copy had it, that row becomes this call's."""
    if call.cumulative:
        return await _remainder(tx, session_id, call)
    counts = prompt_tokens(call), call.output_tokens
    await tx.execute(
        f"""
        UPDATE OR IGNORE spending SET call_id = ? WHERE rowid = (
            SELECT rowid FROM spending INDEXED BY spending_by_call
            WHERE session_id = ? AND call_id != '' AND {_EARLIER} AND {_SAME_COUNTS} LIMIT 1
        )
        """,
        *(call.id, session_id, *counts),
    )
    # A harness's own fork begins with the calls of its source.
    elsewhere = (
        f"SELECT 1 FROM spending WHERE response_id = ? AND response_id != '' AND session_id != ? AND {_SAME_COUNTS}"
    )
    return None if await tx.value(elsewhere, call.response_id, session_id, *counts) else call


async def _remainder(db: Reader, session_id: str, call: Call) -> Call | None:
    sums = ", ".join(f"ifnull(sum({name}), 0) AS {name}" for name in ("usd", *TOKENS))
    (counted,) = await db.rows(
        f"SELECT {sums} FROM spending WHERE session_id = ? AND call_id != ?", session_id, call.id
    )
    rest = copy.copy(call)
    for field, value in call.ListFields():
        if field.name in (*TOKENS, "cost_usd"):
            setattr(rest, field.name, max(value - counted[field.name.removeprefix("cost_")], 0))
    return rest if prompt_tokens(rest) or rest.output_tokens else None
