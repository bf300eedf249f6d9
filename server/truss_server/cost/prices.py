"""List prices and context windows, from the copy that `genai-prices` ships with. It is never asked to update itself."""

import asyncio
import ipaddress
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from typing import Any

from truss_api.v1.item_pb2 import Call

log = logging.getLogger(__name__)

# A model on one's own machine may share its name with one that somebody sells.
_LOCAL_PROVIDERS = {"dmr", "llamacpp", "ollama", "lmstudio", "scripted", "localhost"}


async def add_prices(calls: Sequence[Call]) -> None:
    """A harness's own price stands. The data takes a second and 40 MB to load, so it waits for a call that needs it."""
    if wanted := [call for call in calls if call.model and call.HasField("output_tokens") and not _is_local(call)]:
        try:
            await asyncio.to_thread(_look_up, wanted)
        except Exception:
            log.exception("Could not look up a price.")


def _is_local(call: Call) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(call.provider).is_private
    return call.provider in _LOCAL_PROVIDERS


def _look_up(calls: Sequence[Call]) -> None:
    from genai_prices import Usage, calc_price

    for call in calls:
        usage = Usage(
            input_tokens=call.input_tokens + call.cached_tokens + call.cache_write_tokens,
            cache_read_tokens=call.cached_tokens,
            cache_write_tokens=call.cache_write_tokens,
            output_tokens=call.output_tokens,
        )
        when = call.start_time.ToDatetime(UTC) if call.HasField("start_time") else None
        seller: dict[str, Any] = (
            {"provider_api_url": f"https://{call.provider}"} if "." in call.provider else {"provider_id": call.provider}
        )
        for hint in (seller, {}):
            with suppress(LookupError, ValueError):
                price = calc_price(usage, call.model, genai_request_timestamp=when, **hint)
                if price.model.context_window:
                    call.context_window = price.model.context_window
                if not call.HasField("cost_usd"):
                    call.cost_usd, call.cost_estimated = float(price.total_price), True
                break
