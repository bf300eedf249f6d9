"""Model calls in words."""

from collections.abc import Callable

from truss_api.exchanges.usage import prompt_tokens
from truss_api.v1 import call_pb2
from truss_api.v1.call_pb2 import GetCallDetailResponse
from truss_api.v1.item_pb2 import Call
from truss_api.wording import plural
from truss_clients.lines import Line
from truss_clients.literal import exact, literal_line

# A dash is a figure that was not reported, and a tilde marks an estimate.
CALL_COLUMNS: dict[str, Callable[[Call], str]] = {
    "MODEL": lambda call: call.model,
    "IN": lambda call: f"{prompt_tokens(call):,}" if call.HasField("input_tokens") else "-",
    "CACHED": lambda call: f"{call.cached_tokens:,}" if call.HasField("cached_tokens") else "-",
    "OUT": lambda call: f"{call.output_tokens:,}" if call.HasField("output_tokens") else "-",
    "COST": lambda call: f"{'~' * call.cost_estimated}${call.cost_usd:.4f}" if call.HasField("cost_usd") else "-",
    "TIME": lambda call: f"{call.duration_ms / 1000:.1f}s" if call.HasField("duration_ms") else "-",
}


def in_order(calls: list[Call]) -> list[Call]:
    """One that its harness did not report gets its row late."""
    timed = all(call.HasField("start_time") for call in calls)
    return sorted(calls, key=lambda call: call.start_time.ToNanoseconds()) if timed else calls


def prefix_lines(detail: GetCallDetailResponse) -> list[Line]:
    change = detail.change
    if not detail.HasField("change"):
        return [("It is this agent's first tapped call.", "dim")]
    others = [name for name in change.settings if name != "model"]
    settings: list[Line] = [(literal_line(f"These differ too: {', '.join(others)}."), "warning")] if others else []
    return [*_cause_lines(detail), *settings]


def _cause_lines(detail: GetCallDetailResponse) -> list[Line]:
    change = detail.change
    part = change.kept_parts + 1
    match change.miss:
        case call_pb2.CACHE_MISS_MODEL:
            why = f"The model was switched from {change.earlier_model}, so nothing is cached from the last call."
            return [(literal_line(why), "warning")]
        case call_pb2.CACHE_MISS_COMPACTION:
            return [
                (f"The history was compacted since the last call, so nothing from part {part} on is cached.", "warning")
            ]
        case call_pb2.CACHE_MISS_PROVIDER:
            why = f"It keeps all of the last call, {change.seconds_since:,} s before, yet the provider read nothing"
            return [(f"{why} from its cache, which may have expired.", "warning")]
    if not change.broke:
        return [
            (
                f"It keeps all of the last call, and adds {plural(len(detail.request) - change.kept_parts, 'part')}.",
                "good",
            )
        ]
    return [
        (f"The last call's prefix breaks at part {part}, so nothing after it is cached.", "warning"),
        (f"- {literal_line(exact(change.before))}", "bad"),
        (f"+ {literal_line(exact(change.after))}", "good"),
    ]
