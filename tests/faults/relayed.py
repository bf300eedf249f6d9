"""A hub and a node with a relay between them."""

import contextlib

from tests.faults.relay import Relay
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_api.home import Home


class RelayedStack(Stack):
    """Its node has a home of its own, in which the hub's address is the relay's."""

    def start(self):
        self.start_hub()
        self.relay = Relay(self.home.grpc_address.read())
        self.node_home = Home(self.root / "node-home")
        self.node_home.create()
        self.node_home.grpc_address.write(self.relay.address)
        self.node_home.node_token.write(self.home.node_token.read())
        self.start_node()
        return self

    def start_node(self):
        super().start_node(TRUSS_HOME=str(self.node_home.root))

    @contextlib.contextmanager
    def outage(self):
        self.relay.cut()
        wait_for(lambda: not self.api.GetStatus().node_pid, "the host to go offline")
        try:
            yield
        finally:
            self.relay.restore()
        wait_for(lambda: self.api.GetStatus().node_pid, "the host to return")

    def close(self):
        self.node.terminate()
        self.node.wait(60)
        self.relay.close()
        super().close()
