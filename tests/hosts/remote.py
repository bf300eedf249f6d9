"""Another machine: a node with a home, a user and programs of its own, which joins a stack's hub."""

import socket
import subprocess

from tests.support.stack import SCRIPTS, Stack
from tests.support.waiting import wait_for
from truss_api.channel import bearer
from truss_link.node_pb2 import LinkRequest


def second_loopback():
    """An address of this machine that the hub takes for a network's."""
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        return "::1"
    return "127.0.0.2"


class Remote(Stack):
    def __init__(self, root, hub, name):
        super().__init__(root)
        self.hub_stack, self.name = hub, name

    @property
    def host(self):
        hosts = self.hub_stack.api.ListHosts(include_removed=True).hosts
        return next(host for host in reversed(hosts) if host.name == self.name)

    def invite(self, **fields):
        return self.hub_stack.api.AddHost(name=self.name, **fields).invitation.code

    def truss_node(self, *args):
        return subprocess.run(
            [SCRIPTS / "truss-node", *args], env=self.env, capture_output=True, text=True, timeout=120
        )

    def join(self, code=None):
        self.node = self._spawn("truss-node", "join", code or self.invite())
        return self.linked()

    def linked(self):
        wait_for(lambda: self._alive(self.node) and self.host.node_pid == self.node.pid, f"{self.name} to link")
        return self

    def start_node(self):
        self.node = self._spawn("truss-node")
        return self.linked()

    def logs(self, words):
        wait_for(lambda: words in self.output(), f"the node to log {words!r}")


def dial_as_0_1_0(hub, token):
    hello = LinkRequest(hello={"protocol": 1, "version": "0.1.0"}).SerializeToString()
    next(hub.api.channel.stream_stream("/truss_api.v1.NodeService/Link")(iter([hello]), metadata=bearer(token)))
