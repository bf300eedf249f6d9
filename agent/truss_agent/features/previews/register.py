"""What the node remembers of previews across its own restarts: their ids, their ports, and which to start again."""

import contextlib
import errno
import hashlib
import itertools
import logging
import socket
from pathlib import Path

import msgspec

from truss_agent.machine.files.atomic import replacing
from truss_api.channel import LOOPBACK
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1.preview_pb2 import PreviewKind

log = logging.getLogger(__name__)

# Below those that systems give to outgoing connections, and above those that dev servers take by default.
PORTS = range(20_000, 30_000)


class Entry(msgspec.Struct):
    """Of one worktree or checkout."""

    # A PreviewSite.
    site: bytes = b""
    # By name.
    ports: dict[str, int] = {}
    # Each that has been started, as a Preview.
    previews: list[bytes] = []


class _Noted(msgspec.Struct):
    # So that two hosts with the same folder give other ids.
    salt: str = msgspec.field(default_factory=new_id)
    # By folder.
    entries: dict[str, Entry] = {}


class Register:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._noted = _Noted()
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):  # as when a power cut left it empty
            self._noted = msgspec.msgpack.decode(file.read_bytes(), type=_Noted)
        self.entries = self._noted.entries
        self._saved = b""

    def id_of(self, folder: str, kind: PreviewKind.ValueType, name: str) -> str:
        return hashlib.sha256(f"{self._noted.salt}\0{folder}\0{kind}\0{name}".encode()).hexdigest()[:16]

    def entry(self, folder: str) -> Entry:
        return self.entries.setdefault(folder, Entry())

    def ports_in(self, folder: str) -> dict[str, int]:
        return self.entries.get(folder, Entry()).ports

    def port_of(self, folder: str, name: str) -> int:
        """The one that it has always had, or else a new one."""
        return self.ports_in(folder).get(name) or self.new_port(folder, name)

    def new_port(self, folder: str, name: str) -> int:
        """It is free now, and no other preview's. The search begins by its name, so that two nodes seldom clash."""
        given = {port for entry in self.entries.values() for port in entry.ports.values()}
        first = int(self.id_of(folder, PreviewKind.PREVIEW_KIND_DECLARED, name), 16) % len(PORTS)
        for port in itertools.chain(PORTS[first:], PORTS[:first]):
            if port not in given and is_free(port):
                self.entry(folder).ports[name] = port
                self.save()
                return port
        raise TrussError(Reason.PORT_TAKEN, f"This host has no free port from {PORTS[0]} to {PORTS[-1]}.")

    def save(self) -> None:
        """Previews work on a full disk, and are noted at the next change."""
        if (data := msgspec.msgpack.encode(self._noted)) == self._saved:
            return
        try:
            with replacing(self._file) as draft:
                draft.write_bytes(data)
            self._saved = data
        except OSError as error:
            log.warning("The previews could not be noted: %s", error)


def is_free(port: int) -> bool:
    """On the host. macOS lets one address be bound though all are, so both are tried."""
    for host in (LOOPBACK, "0.0.0.0", "::1", "::"):
        try:
            with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
    return True
