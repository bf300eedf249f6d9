"""What each logged message is about."""

from pathlib import PurePosixPath

from google.protobuf.message import Message

from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1.approval_pb2 import AskQuestionRequest
from truss_api.v1.feed_pb2 import UpdateFeedRequest
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF
from truss_api.v1.session_pb2 import UpdateSessionRequest
from truss_link.node_pb2 import DeliverAnswer, Event

TRACE = "trace"

_EVENTS = {
    "node_started": "host",
    **dict.fromkeys(("harness_started", "harness_stopped"), "harness"),
    **dict.fromkeys(("turn_started", "turn_ended"), "turn"),
    "approval_opened": "approval",
}
# Calls are left to the trajectory.
_ITEMS = {"tool_call": "tool", "subagent": "subagent", "notice": "notice", "checkpoint": "checkpoint"}


def topic_of(message: Message) -> str:
    """A request is about what its proto file is named for."""
    match message:
        case Event() if message.HasField("item"):
            item = message.item
            return TRACE if item.status in OPEN_ITEM_STATUSES else _ITEMS.get(item.WhichOneof("kind") or "", TRACE)
        case Event() if message.facts.sandbox == SANDBOX_LEVEL_OFF:
            return "harness"
        case Event():
            return _EVENTS.get(message.WhichOneof("kind") or "", TRACE)
        case UpdateFeedRequest():
            return TRACE
        case DeliverAnswer() | AskQuestionRequest():
            return "approval"
        case UpdateSessionRequest() if {f.name for f, _ in message.ListFields()} <= {
            "request_id",
            "session_id",
            "unread",
        }:
            return TRACE
    topic = PurePosixPath(message.DESCRIPTOR.file.name).stem.partition("_")[0]
    # The answer that it led to is logged too, and says more.
    return TRACE if topic == "approval" else topic
