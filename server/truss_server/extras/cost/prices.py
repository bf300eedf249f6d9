"""List prices and context windows, from the copy that `genai-prices` ships with. It is never asked to update itself."""

import asyncio
import ipaddress
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from typing import TYPE_CHECKING, Any

from truss_api.exchanges.usage import Dialect, dialect_of, prompt_tokens
from truss_api.v1.item_pb2 import Call

if TYPE_CHECKING:
    from genai_prices import Usage

log = logging.getLogger(__name__)

# Of names that only a home, an office or a tailnet knows.
_PRIVATE_ENDINGS = (
    *(".local", ".localhost", ".localdomain", ".lan", ".home", ".home.arpa", ".internal", ".intranet", ".corp"),
    *(".ts.net", ".fritz.box"),
)
# Names that the library does not know these sellers by.
_SELLERS = {"deepseek-official": "deepseek", "foundry": "azure"}
_READERS = {
    Dialect.MESSAGES: ("anthropic", "default"),
    Dialect.CHAT: ("openai", "chat"),
    Dialect.RESPONSES: ("openai", "responses"),
    Dialect.GEMINI: ("google", "default"),
}


async def add_prices(calls: Sequence[Call]) -> None:
    """A harness's own price stands. The data takes a second and 40 MB to load, so it waits for a call that needs it."""
    if wanted := [call for call in calls if call.model and call.HasField("output_tokens") and _sellers(call.provider)]:
        try:
            await asyncio.to_thread(_look_up, wanted)
        except Exception:
            log.exception("Could not look up a price.")


async def load() -> None:
    await add_prices([Call(model="any", output_tokens=0)])


def _sellers(provider: str) -> list[dict[str, Any]]:
    """How to find who sold a call, the surest way first. The last is by the model's name alone.

    A model on one's own machine may share its name with one that somebody sells. So the name alone decides only where
    nothing is known of the provider, or it is a public server, such as a company's gateway.
    """
    provider = provider.lower().rstrip(".")
    if not provider:
        return [{}]
    with suppress(ValueError):
        return [{}] if ipaddress.ip_address(provider).is_global else []
    if provider == "llama.cpp" or provider.endswith(_PRIVATE_ENDINGS):
        return []
    if "." in provider:
        return [{"provider_api_url": f"https://{provider}"}, {}]
    return [{"provider_id": _SELLERS.get(provider, provider)}]


def _look_up(calls: Sequence[Call]) -> None:
    from genai_prices import calc_price

    for call in calls:
        when = call.start_time.ToDatetime(UTC) if call.HasField("start_time") else None
        ways = ((seller, *reading) for seller in _sellers(call.provider) for reading in _readings(call))
        for seller, usage, context in ways:
            with suppress(LookupError, ValueError):
                price = calc_price(usage, call.model, genai_request_timestamp=when, price_context=context, **seller)
                if price.model.context_window:
                    call.context_window = price.model.context_window
                if not call.HasField("cost_usd"):
                    call.cost_usd, call.cost_estimated = float(price.total_price), True
                break


def _readings(call: Call) -> Iterator[tuple["Usage", dict[str, str]]]:
    """Its counts, with all else that the library reads from the provider's usage; then, should those clash, without.

    Each comes with the words, such as a service tier, that choose among a model's prices.
    """
    from genai_prices import Usage, extract_usage

    counts = {
        "input_tokens": prompt_tokens(call),
        "cache_read_tokens": call.cached_tokens,
        "cache_write_tokens": call.cache_write_tokens,
        "output_tokens": call.output_tokens,
    }
    with suppress(ValueError, TypeError, AttributeError):
        given = json.loads(call.provider_usage)
        reader, flavor = _READERS[dialect_of(given)]
        usage = extract_usage({"usage": given, "usageMetadata": given}, provider_id=reader, api_flavor=flavor).usage
        for name, count in counts.items():
            setattr(usage, name, count)
        yield usage, {name: value for name, value in given.items() if isinstance(value, str)}
    yield Usage(**counts), {}
