"""A node that says exactly what a test tells it to, so that it can repeat itself, lie and be out of date."""

import contextlib
import queue
import threading

import grpc

from tests.support.waiting import wait_for
from truss_api.channel import bearer
from truss_api.v1 import file_pb2, item_pb2, turn_pb2
from truss_link import LINK_PROTOCOL, node_pb2_grpc
from truss_link import node_pb2 as pb
from truss_link.host_work_pb2 import ReadSandboxWishResponse

HARNESSES = [
    {"name": "steerable", "available": True, "capabilities": {"steer": True, "fork": True}},
    {"name": "plain", "available": True},
]


class PlayedNode:
    def __init__(self, stack):
        self.stack = stack
        self.commands = queue.Queue()
        self.folder = "/project"
        self.wish = ReadSandboxWishResponse()
        self.sequence = 0
        self._acknowledged = 0
        self._call = None

    @property
    def api(self):
        return self.stack.api

    def dial(self, **hello):
        """Returns the requests' queue and the call."""
        requests = queue.Queue()
        requests.put(pb.LinkRequest(hello={"protocol": LINK_PROTOCOL, "node_id": "played", "pid": 1, **hello}))
        stub = node_pb2_grpc.NodeServiceStub(self.api.channel)
        return requests, stub.Link(iter(requests.get, None), metadata=bearer(self.stack.home.node_token.read()))

    def link(self, **hello):
        self._requests, self._call = self.dial(**hello)
        threading.Thread(target=self._listen, args=(self._requests, self._call), daemon=True).start()
        wait_for(lambda: self.api.GetStatus().node_pid, "the played node to be online")
        return self

    def leave(self):
        self.close()
        wait_for(lambda: not self.api.GetStatus().node_pid, "the played node to be offline")

    def close(self):
        self._call.cancel()
        self._requests.put(None)

    def new_session(self, harness="steerable", **fields):
        return self.api.CreateSession(harness=harness, folder=self.folder, **fields).session.id

    def emit(self, session_id, *events, again=0):
        """Waits until the hub has committed them. The first `again` of them count as sent before."""
        first = self.sequence + 1 - again
        batch = pb.EventBatch(spool_id="s", sequence=first, events=[{"session_id": session_id, **e} for e in events])
        self.sequence, self._acknowledged = first + len(events) - 1, 0
        self._requests.put(pb.LinkRequest(batch=batch))
        wait_for(lambda: self._acknowledged == self.sequence, "an acknowledgement")

    def take(self):
        """The next command, reported as received."""
        command = self.commands.get(timeout=60)
        self.emit(command.session_id, {"command_received": {"command_id": command.id}})
        return command

    def finish(self, command, *events):
        end = {"turn_id": command.start_turn.turn_id, "state": turn_pb2.TURN_STATE_COMPLETED}
        self.emit(command.session_id, *events, {"turn_ended": end})

    def converse(self, session_id, prompt, reply):
        """One whole turn. Returns its StartTurn."""
        turn = self.api.SendPrompt(session_id=session_id, text=prompt).turn
        command = self.take()
        item_id = f"reply-{turn.id}"
        self.finish(command, message(item_id, item_pb2.ITEM_STATUS_COMPLETED, turn.id), text(item_id, reply))
        return command.start_turn

    def _listen(self, requests, call):
        with contextlib.suppress(grpc.RpcError):
            for response in call:
                match response.WhichOneof("kind"):
                    case "scan":
                        requests.put(pb.LinkRequest(report={"scan_id": response.scan.id, "harnesses": HARNESSES}))
                    case "call":
                        folder = file_pb2.ResolveFolderResponse(
                            path=self.folder, project_root=self.folder, checkout=self.folder
                        )
                        answer = folder if response.call.method.endswith("/ResolveFolder") else self.wish
                        result = {"id": response.call.id, "response": answer.SerializeToString()}
                        requests.put(pb.LinkRequest(result=result))
                    case "command":
                        self.commands.put(response.command)
                    case "ack":
                        self._acknowledged = response.ack.sequence


def message(item_id, status=item_pb2.ITEM_STATUS_RUNNING, turn_id=""):
    fields = {"id": item_id, "turn_id": turn_id, "status": status, "message": {"speaker": item_pb2.SPEAKER_AGENT}}
    return {"item": fields}


def text(item_id, words, replace=False):
    return {"text": {"item_id": item_id, "text": words, "replace": replace}}
