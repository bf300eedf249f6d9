"""Model calls, which the protocol lacks. Any agent may report them in `_meta`: see docs/harness-authors.md."""

from __future__ import annotations

import math

from google.protobuf.json_format import ParseDict, ParseError

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.rows import RowWriter
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Call, Item

CALL = "truss/call"


class Calls:
    def __init__(self, writer: RowWriter) -> None:
        self._writer = writer
        # By the agent's id for the call.
        self._item_ids: dict[str, str] = {}

    def apply(self, report: Json) -> None:
        """Adds a call, or replaces the one with the same id. Raises ValueError if it is not a call."""
        try:
            call = ParseDict(report, Call(), ignore_unknown_fields=True)
        except ParseError as error:
            raise ValueError(error) from error
        if not call.id or not 0 <= call.cost_usd < math.inf:
            raise ValueError("a call needs an id, and any cost must be an amount")
        call.ClearField("subagent_id")
        call.retry_of = self._item_ids.get(call.retry_of, "")
        if item_id := self._item_ids.get(call.id):
            call.id = item_id
            self._writer.update(Item(id=item_id, call=call), _status(call))
        else:
            self._item_ids[call.id] = self._writer.add(_status(call), call=call).id


def _status(call: Call) -> item_pb2.ItemStatus.ValueType:
    if call.error:
        return item_pb2.ITEM_STATUS_FAILED
    if call.stop_reason == "cancelled":
        return item_pb2.ITEM_STATUS_CANCELLED
    return item_pb2.ITEM_STATUS_COMPLETED if call.HasField("duration_ms") else item_pb2.ITEM_STATUS_RUNNING
