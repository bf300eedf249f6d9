"""A provider's `usage` object, in any of the four APIs."""

import json
from enum import Enum, auto

from truss_api import limits
from truss_api.exchanges.parts import Json
from truss_api.v1.cost_pb2 import Spend
from truss_api.v1.item_pb2 import Call

_LONGEST = 4 * limits.KIB


class Dialect(Enum):
    MESSAGES = auto()
    CHAT = auto()
    RESPONSES = auto()
    GEMINI = auto()


def dialect_of(usage: Json) -> Dialect:
    if "promptTokenCount" in usage:
        return Dialect.GEMINI
    if "prompt_tokens" in usage:
        return Dialect.CHAT
    return Dialect.RESPONSES if usage.get("input_tokens_details") else Dialect.MESSAGES


def prompt_tokens(counts: Call | Spend) -> int:
    """The whole prompt, cached or not, which is what "In" means wherever it is shown."""
    return counts.input_tokens + counts.cached_tokens + counts.cache_write_tokens


def add_usage(call: Call, usage: Json, *, with_output: bool = True) -> None:
    """A stream gives it in pieces, each of which adds to the last."""
    for name, count in _counts(usage).items():
        if count is not None and (with_output or name != "output_tokens"):
            setattr(call, name, max(count, 0))
    news = {name: value for name, value in usage.items() if value is not None}
    whole = json.dumps(json.loads(call.provider_usage or "{}") | news, separators=(",", ":"))
    if news and len(whole) <= _LONGEST:
        call.provider_usage = whole


def _counts(usage: Json) -> dict[str, int | None]:
    """As Call has them. All but Anthropic count what was read from the cache, or written to it, among the prompt."""
    match dialect_of(usage):
        case Dialect.MESSAGES:
            return {
                "input_tokens": usage.get("input_tokens"),
                "cached_tokens": usage.get("cache_read_input_tokens"),
                "cache_write_tokens": usage.get("cache_creation_input_tokens"),
                "output_tokens": usage.get("output_tokens"),
            }
        case Dialect.GEMINI:
            prompt = usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0)
            output = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
            cached, written = usage.get("cachedContentTokenCount"), None
        case Dialect.CHAT:
            prompt, output = usage["prompt_tokens"], usage.get("completion_tokens")
            details = usage.get("prompt_tokens_details") or {}
            # DeepSeek and Moonshot each have a place of their own for it.
            elsewhere = usage.get("prompt_cache_hit_tokens", usage.get("cached_tokens"))
            cached, written = details.get("cached_tokens", elsewhere), details.get("cache_write_tokens")
        case Dialect.RESPONSES:
            prompt, output, details = usage["input_tokens"], usage.get("output_tokens"), usage["input_tokens_details"]
            cached, written = details.get("cached_tokens"), details.get("cache_write_tokens")
    return {
        "input_tokens": prompt - (cached or 0) - (written or 0),
        "cached_tokens": cached,
        "cache_write_tokens": written,
        "output_tokens": output,
    }
