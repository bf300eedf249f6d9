"""Two machines and the wire between them, which can be made to lose everything."""

import contextlib
import ctypes
import os
import shutil
import subprocess
from pathlib import Path

from tests.faults.relay import Relay

_CLONE_NEWNET = 0x40000000


class Namespaces:
    """A network namespace each, joined by a veth pair. Each lasts as long as the process that holds it."""

    listen_address = seen_address = "10.213.0.1"

    @staticmethod
    def permitted():
        tools = all(map(shutil.which, ("unshare", "ip", "nft")))
        return (
            tools
            and not subprocess.run(["unshare", "--net", "nft", "add table inet t"], capture_output=True).returncode
        )

    def __init__(self):
        command = ["unshare", "--net", "sh", "-c", "echo; read -r _"]
        self._holders = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
        for holder in self._holders:
            holder.stdout.readline()
        with self.at_hub():
            _run(f"ip link add wire type veth peer name wire netns {self._holders[1].pid}")
        for number, side in enumerate((self.at_hub, self.at_node), 1):
            with side():
                _run(f"ip address add 10.213.0.{number}/24 dev wire", "ip link set wire up", "ip link set lo up")

    def at_hub(self):
        return _entered(self._holders[0].pid)

    def at_node(self):
        return _entered(self._holders[1].pid)

    def connect(self, ports):
        pass

    def cut(self):
        with self.at_node():
            _run("nft add table inet cut")
            for hook, side in (("input", "iifname"), ("output", "oifname")):
                _run(f"nft add chain inet cut {hook} {{ type filter hook {hook} priority 0 ; }}")
                _run(f"nft add rule inet cut {hook} {side} wire drop")

    def mend(self):
        with self.at_node():
            _run("nft delete table inet cut")

    def close(self):
        for holder in self._holders:
            holder.communicate()


class Relays:
    """One machine's loopback, with a relay before each of the hub's ports."""

    listen_address, seen_address = "127.0.0.2", "127.0.0.3"
    at_hub = at_node = contextlib.nullcontext

    def __init__(self):
        self._relays = []

    def connect(self, ports):
        self._relays = [Relay(f"{self.listen_address}:{port}", (self.seen_address, port)) for port in ports]

    def cut(self):
        for relay in self._relays:
            relay.lose("up")
            relay.lose("down")

    def mend(self):
        for relay in self._relays:
            relay.cut()
            relay.restore()

    def close(self):
        for relay in self._relays:
            relay.close()


@contextlib.contextmanager
def _entered(pid):
    """The sockets and processes that this thread makes meanwhile are in that process's network."""
    libc = ctypes.CDLL(None, use_errno=True)

    def enter(file):
        assert libc.setns(file.fileno(), _CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())

    with Path("/proc/thread-self/ns/net").open() as own, Path(f"/proc/{pid}/ns/net").open() as other:
        enter(other)
        try:
            yield
        finally:
            enter(own)


def _run(*commands):
    for command in commands:
        subprocess.run(command.split(), check=True)
