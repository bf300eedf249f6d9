"""A network namespace that all of one sandbox's processes join. It has a loopback and nothing else."""

import errno
import fcntl
import os
import socket
import sys
from pathlib import Path

from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import PERSON
from truss_agent.machine.sandbox import entry, namespace
from truss_agent.machine.sandbox.socket_maker import SocketMaker
from truss_api.channel import LOOPBACK

_SECONDS = 30
_NS_GET_USERNS = 0xB701


class PrivateLoopback:
    """A socket stays in the namespace in which it was made, so the node listens in there with no process inside."""

    is_private = True

    def __init__(self, network: int, sockets: list[socket.socket]) -> None:
        self._spare = sockets
        owner = fcntl.ioctl(network, _NS_GET_USERNS)
        self._descriptors = [owner, network]
        is_ours = os.path.samestat(os.fstat(owner), Path("/proc/self/ns/user").stat())
        self._joined = [network] if is_ours else [owner, network]
        self._maker = SocketMaker(self.join)

    @classmethod
    async def make(cls, bubblewrap: str) -> "PrivateLoopback":
        """Raises OSError."""
        argv = [bubblewrap, "--dev-bind", "/", "/", "--unshare-net", sys.executable, "-I", "-S", namespace.__file__]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            done = await Child(PERSON).run(argv, {}, Path("/"), seconds=_SECONDS, stdout=theirs.fileno())
            if done.status:
                raise OSError(done.stderr.strip())
            _, (network, *sockets), _, _ = socket.recv_fds(ours, 1, namespace.SOCKETS + 1)
        return cls(network, [socket.socket(fileno=each) for each in sockets])

    def join(self) -> None:
        """In a new process, before its program."""
        for descriptor in self._joined:
            entry.checked(entry.libc.setns(descriptor, 0))

    def listen(self) -> socket.socket:
        return self.open_port(0)

    def open_port(self, port: int) -> socket.socket:
        if not self._spare:
            raise OSError(errno.EMFILE, f"it has {namespace.SOCKETS} of this machine's already")
        self._spare[-1].bind((LOOPBACK, port))
        self._spare[-1].listen()
        return self._spare.pop()

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        return await self._maker.make(family)

    def close(self) -> None:
        self._maker.close()
        while self._spare:
            self._spare.pop().close()
        while self._descriptors:
            os.close(self._descriptors.pop())
        self._joined = [-1]  # so that a late process fails, and never starts outside
