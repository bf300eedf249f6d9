"""A client that does no more than read what agents say."""

import struct

import httpx

from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1.item_pb2 import SPEAKER_AGENT
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_api.v1.watch_pb2 import TOPIC_TRANSCRIPT, WatchRequest, WatchResponse

_FRAME = struct.Struct(">BI")


def over_grpc(stack, request):
    call = stack.api.Watch(interests=request.interests, timeout=600)
    try:
        yield from call
    finally:
        call.cancel()


def over_grpc_web(stack, request):
    """As a browser reads."""
    url, data = f"{stack.home.web_url.read()}/truss_api.v1.WatchService/Watch", request.SerializeToString()
    token = stack.home.operator_token.read()
    headers = {"content-type": "application/grpc-web+proto", "authorization": f"Bearer {token}"}
    body, held = _FRAME.pack(0, len(data)) + data, bytearray()
    with httpx.stream("POST", url, content=body, headers=headers, trust_env=False, timeout=600) as response:
        for piece in response.iter_bytes():
            held += piece
            while len(held) >= _FRAME.size and len(held) >= (end := _FRAME.size + _FRAME.unpack_from(held)[1]):
                assert not held[0], f"the stream ended: {held}"
                yield WatchResponse.FromString(bytes(held[_FRAME.size : end]))
                del held[:end]


class Reader:
    """Follows the sessions from now on, on one stream."""

    def __init__(self, stack, session_ids, transport=over_grpc):
        cursor = stack.api.ListSessions().cursor
        interests = [{"topic": TOPIC_TRANSCRIPT, "session_id": each, "cursor": cursor} for each in session_ids]
        self._responses = transport(stack, WatchRequest(interests=interests))
        next(self._responses)
        self._changes = (change for response in self._responses for each in response.updates for change in each.changes)
        # The number of bytes had of each of the agents' messages.
        self._sizes = {}
        self._completed = set()

    def texts(self, turns=1):
        """Each new piece of text as it arrives, until that many turns have completed."""
        goal = len(self._completed) + turns
        while len(self._completed) < goal:
            change = next(self._changes)
            if change.turn.rewind_id or change.item.rewind_id:
                continue
            if change.HasField("append") and change.append.item_id in self._sizes:
                self._sizes[change.append.item_id] += len(change.append.text.encode())
                yield change.append.text
            elif change.item.message.speaker == SPEAKER_AGENT:
                fresh = change.item.text.encode()[self._sizes.setdefault(change.item.id, 0) :]
                self._sizes[change.item.id] += len(fresh)
                if fresh:
                    yield fresh.decode()
            elif change.HasField("turn") and change.turn.state not in UNFINISHED_TURN_STATES:
                assert change.turn.state == TURN_STATE_COMPLETED, change.turn.error
                self._completed.add(change.turn.id)

    def close(self):
        self._responses.close()
