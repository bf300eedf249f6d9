"""The prices that an operator gives to models, which stand before list prices."""

from sqlite3 import Row

from truss_api.v1.cost_pb2 import Price
from truss_api.v1.item_pb2 import Call, Item
from truss_server.chat.items import rows as items
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras.cost import ledger
from truss_server.extras.cost.prices import add_prices
from truss_server.extras.cost.sums import TOKENS


async def price_of(db: Reader, model: str) -> Price | None:
    data = await db.value("SELECT data FROM prices WHERE model = ?", model)
    return None if data is None else Price.FromString(data)


async def apply(db: Reader, call: Call) -> None:
    if price := await price_of(db, call.model):
        _estimate(call, price)


async def reprice(tx: Transaction, model: str) -> int:
    """Works out again the cost of the model's calls that no harness priced. Returns how many there are."""
    price = await price_of(tx, model)
    rows = await tx.rows(
        f"""
        SELECT spending.rowid, spending.session_id, call_id, {", ".join(TOKENS)}, items.data
        FROM spending LEFT JOIN items ON items.session_id = spending.session_id AND items.id = call_id
        WHERE model = ? COLLATE NOCASE AND NOT reported AND coalesce(input_tokens, output_tokens) IS NOT NULL
        """,
        model,
    )
    # Without its item nothing says whose list price a call had.
    found = [(row, _unpriced_item(row)) for row in rows if price or row["data"]]
    if not price:
        await add_prices([item.call for _, item in found])
    for row, item in found:
        if price:
            _estimate(item.call, price)
        if row["data"]:
            await items.put(tx, row["session_id"], item, tx.now)
        # The row may hold only a part of its call: see `reimports`.
        usd = _cost(_counts(row), price) if price else item.call.cost_usd if item.call.HasField("cost_usd") else None
        await tx.execute("UPDATE spending SET usd = ? WHERE rowid = ?", usd, row["rowid"])
    for session_id in {row["session_id"] for row, _ in found}:
        if await tx.value("SELECT 1 FROM sessions WHERE id = ?", session_id):
            await ledger.add_up(tx, session_id)
    return len(found)


def _counts(row: Row) -> Call:
    return Call(**{name: row[name] for name in TOKENS})


def _unpriced_item(row: Row) -> Item:
    item = Item.FromString(row["data"] or b"")
    item.id, item.call.cost_estimated = row["call_id"], False
    item.call.ClearField("cost_usd")
    return item


def _estimate(call: Call, price: Price) -> None:
    counted = call.HasField("input_tokens") or call.HasField("output_tokens")
    if counted and (call.cost_estimated or not call.HasField("cost_usd")):
        call.cost_usd, call.cost_estimated = _cost(call, price), True


def _cost(call: Call, price: Price) -> float:
    cached = price.cached_usd if price.HasField("cached_usd") else price.input_usd
    written = price.cache_write_usd if price.HasField("cache_write_usd") else price.input_usd
    prompt = call.input_tokens * price.input_usd + call.cached_tokens * cached + call.cache_write_tokens * written
    return (prompt + call.output_tokens * price.output_usd) / 1_000_000
