"""How a tapped request differs from its agent's last one, and what that means for the provider's cache."""

from dataclasses import dataclass

from truss_api.exchanges.parts import Request, model_asked_for, read_request
from truss_api.v1 import call_pb2 as pb
from truss_api.v1.item_pb2 import Call, Item
from truss_link.packing import common_prefix
from truss_server.core.store.transaction import Reader

_CHANGE_CHARACTERS = 300
_ITEMS_LOOKED_BACK = 500


@dataclass(frozen=True)
class Earlier:
    """An agent's last call, and what has happened since."""

    call: Call
    # Its harness said so.
    compacted: bool
    # A harness that does not say so is still seen to ask for a summary.
    side_call: bool


async def earlier_than(db: Reader, item: Item) -> Earlier | None:
    """By the time that it began: a call that its harness did not report gets its row late."""
    rows = await db.rows(
        "SELECT data FROM items WHERE session_id = ? AND kind IN ('call', 'notice') ORDER BY abs(position - ?) LIMIT ?",
        *(item.session_id, item.position, _ITEMS_LOOKED_BACK),
    )
    own = item.call
    before = [other for other in (Item.FromString(row["data"]) for row in rows) if _began(other) < _began(item)]
    alike = [
        other
        for other in before
        if other.call.exchange_id and (other.call.subagent_id, other.call.side) == (own.subagent_id, own.side)
    ]
    if not (last := max(alike, key=_began, default=None)):
        return None
    since = [other for other in before if _began(other) > _began(last) and not (own.side or own.subagent_id)]
    return Earlier(last.call, any(other.notice.compaction for other in since), any(other.call.side for other in since))


def _began(item: Item) -> int:
    return item.call.start_time.ToNanoseconds() or item.create_time.ToNanoseconds()


def compare(earlier: Earlier, before: pb.Exchange, call: Call, new: Request, url: str) -> pb.RequestChange:
    old = read_request(before.request_body)
    change = _difference(old, new)
    change.earlier_call_id = earlier.call.id
    change.seconds_since = call.start_time.ToSeconds() - earlier.call.start_time.ToSeconds()
    # By the name that was asked for: a reply may give another, and a refusal gives none.
    old_model = model_asked_for(old, before.url)
    shrank = len(new.parts) < len(old.parts)
    had_cache = earlier.call.cached_tokens or earlier.call.cache_write_tokens
    if old_model != model_asked_for(new, url):
        change.miss, change.earlier_model = pb.CACHE_MISS_MODEL, valid(old_model)
    elif change.broke and (earlier.compacted or (earlier.side_call and shrank)):
        change.miss = pb.CACHE_MISS_COMPACTION
    elif change.broke:
        change.miss = pb.CACHE_MISS_CONTENT
    elif had_cache and call.HasField("cached_tokens") and not call.cached_tokens:
        change.miss = pb.CACHE_MISS_PROVIDER
    return change


def _difference(old: Request, new: Request) -> pb.RequestChange:
    pairs = enumerate(zip(old.parts, new.parts, strict=False))
    kept = next((index for index, (was, now) in pairs if was != now), min(len(old.parts), len(new.parts)))
    differing = [name for name in old.settings | new.settings if old.settings.get(name) != new.settings.get(name)]
    change = pb.RequestChange(kept_parts=kept, broke=kept < len(old.parts), settings=sorted(map(valid, differing)))
    if change.broke:
        was, now = old.parts[kept].text, new.parts[kept].text if kept < len(new.parts) else ""
        at = common_prefix(was, now)
        around = slice(max(at - _CHANGE_CHARACTERS // 2, 0), at + _CHANGE_CHARACTERS)
        change.before, change.after, change.offset = valid(was[around]), valid(now[around]), at - around.start
    return change


def valid(text: str) -> str:
    """JSON can carry half of a surrogate pair."""
    return text.encode(errors="replace").decode()
