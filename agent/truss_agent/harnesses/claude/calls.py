"""Claude Code's model calls. It reports cost by the turn only, so no call has one."""

import time
from datetime import UTC, datetime, timedelta

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.rows import RowWriter
from truss_api.exchanges.usage import add_usage, prompt_tokens
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import Quota
from truss_api.v1.item_pb2 import Call, Item


class Calls:
    def __init__(self, writer: RowWriter) -> None:
        self.provider = ""
        # As the main agent last asked for it.
        self.model = ""
        # The main agent's last call, in tokens. 0 if there was none since the conversation was compacted.
        self.context_used = 0
        self._writer = writer
        self._streaming: Item | None = None
        self._started = 0.0
        # By the id of their message, which comes again with each of its blocks.
        self._items: dict[str, Item] = {}

    def stream_began(self, message: Json, first_token_ms: int | None) -> None:
        self.stream_broke(item_pb2.ITEM_STATUS_INTERRUPTED)
        waited = timedelta(milliseconds=first_token_ms or 0)
        self._started = time.monotonic() - waited.total_seconds()
        call = Call(model=message["model"], provider=self.provider, first_token_ms=first_token_ms)
        call.start_time.FromDatetime(datetime.now(UTC) - waited)
        _set_figures(call, message)
        self._streaming = self._items[message["id"]] = self._writer.add_call(call)

    def stream_ended(self, event: Json) -> None:
        if item := self._streaming:
            self._streaming, call = None, item.call
            _set_figures(call, event["delta"] | {"usage": event.get("usage")})
            call.duration_ms = round((time.monotonic() - self._started) * 1000)
            self._writer.update(item, item_pb2.ITEM_STATUS_COMPLETED)
            self.context_used = prompt_tokens(call) + call.output_tokens
            self._writer.context(self.context_used)

    def stream_broke(self, status: item_pb2.ItemStatus.ValueType) -> None:
        self._writer.end_streams(status)
        if item := self._streaming:
            self._streaming = None
            self._writer.update(item, status)

    def saw(self, message: Json, subagent_id: str) -> None:
        """For each block of a reply. It is all that there is of a subagent's calls, and of stored ones."""
        if message["id"] in self._items:
            self.complete(message)
        else:
            call = Call(model=message["model"], provider=self.provider, subagent_id=subagent_id)
            _set_figures(call, message)
            self._items[message["id"]] = self._writer.add_call(call, item_pb2.ITEM_STATUS_COMPLETED)

    def complete(self, message: Json) -> None:
        """Adds the final figures, if the message has them and its call lacks them."""
        item = self._items.get(message["id"])
        if item and item is not self._streaming and message.get("stop_reason") and not item.call.stop_reason:
            _set_figures(item.call, message)
            self._writer.update(item, item.status)

    def lack_output(self, subagent_id: str) -> bool:
        return any(item.parent_id == subagent_id and not item.call.stop_reason for item in self._items.values())

    def failed(self, error: str, http_status: int | None, subagent_id: str = "") -> str:
        """Returns the id of the call: the one that was streaming, or else a new one."""
        if not subagent_id and (item := self._streaming):
            item.call.error = error
            self.stream_broke(item_pb2.ITEM_STATUS_FAILED)
            return item.id
        model = "" if subagent_id else self.model
        call = Call(model=model, provider=self.provider, error=error, http_status=http_status, subagent_id=subagent_id)
        return self._writer.add_call(call, item_pb2.ITEM_STATUS_FAILED).id


def cost_of(spent: Json) -> float:
    """From its usage by model. 0 if it does not know one, such as a local one, and so took its default's price."""
    guessed = any(usage.get("costBasis") == "unknown" for usage in spent.values())
    return 0 if guessed else sum(usage.get("costUSD", 0) for usage in spent.values())


def quota_of(limit: Json) -> Quota:
    """From the `rate_limit_info` that it sends for a subscription."""
    name = (limit.get("rateLimitType") or "plan").replace("_", " ")
    quota = Quota(name=name, used_fraction=limit.get("utilization"))
    if limit.get("status") == "rejected":
        # Calls are still answered while extra usage pays for them.
        quota.used_fraction, quota.exhausted = 1, not limit.get("isUsingOverage")
    if resets := limit.get("resetsAt"):
        quota.reset_time.FromSeconds(int(resets))
    return quota


def _set_figures(call: Call, message: Json) -> None:
    call.response_id = message.get("id") or call.response_id
    call.stop_reason = message.get("stop_reason") or ""
    # Until there is a stop reason, the count of output is only that of the first chunk.
    add_usage(call, message.get("usage") or {}, with_output=bool(call.stop_reason))
