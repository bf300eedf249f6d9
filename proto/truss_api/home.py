"""Where Truss keeps its state, and the files through which its programs find each other."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from truss_api.channel import Target
from truss_api.errors import Reason, TrussError

DEFAULT_WEB_PORT = 4040
DEFAULT_GRPC_PORT = 4041


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def locate(cls) -> Home:
        """`TRUSS_HOME`, or the platform's folder for a user's data."""
        if chosen := os.environ.get("TRUSS_HOME"):
            return cls(Path(chosen).expanduser().absolute())
        from platformdirs import user_data_path

        return cls(user_data_path("truss"))

    def create(self) -> None:
        for folder in (self.root, self.hub, self.node, self.logs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def hub(self) -> Path:
        return self.root / "hub"

    @property
    def node(self) -> Path:
        return self.root / "node"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def plugins(self) -> Path:
        """Each folder in it with a `truss-plugin.toml` is a plugin."""
        return self.root / "plugins"

    @property
    def sandbox_port(self) -> LineFile:
        return LineFile(self.hub / "sandbox-port")

    @property
    def preview_port(self) -> LineFile:
        return LineFile(self.hub / "preview-port")

    @property
    def preview_key(self) -> LineFile:
        """It signs the sign-ins to previews, and their names."""
        return LineFile(self.hub / "preview.key")

    @property
    def demo(self) -> Home:
        """The home of `trussctl up --demo`, which shares nothing with this one."""
        return Home(self.root / "demo")

    @property
    def is_running(self) -> bool:
        return bool(self.hub_lock.holder() or self.node_lock.holder())

    @property
    def hub_lock(self) -> ProcessLock:
        return ProcessLock(self.hub / "lock", "hub")

    @property
    def node_lock(self) -> ProcessLock:
        return ProcessLock(self.node / "lock", "node")

    @property
    def grpc_address(self) -> LineFile:
        """HOST:PORT. The hub writes it last, once it answers, and leaves it for its next start."""
        return LineFile(self.hub / "grpc-address")

    @property
    def web_url(self) -> LineFile:
        return LineFile(self.hub / "web-url")

    @property
    def operator_token(self) -> LineFile:
        """What `trussctl` signs in with. The hub writes it."""
        return LineFile(self.root / "operator.token")

    @property
    def node_token(self) -> LineFile:
        """What the node signs in with. This home's hub writes it, or else `truss-node join`."""
        return LineFile(self.node / "token")

    @property
    def kept_keys(self) -> LineFile:
        """JSON: the keys that 0.1.0 had stored in the hub's profiles, by the variable that now stands for each."""
        return LineFile(self.node / "keys.json")

    @property
    def joined_hub(self) -> SavedHub:
        """The hub of a node that has none in its own home."""
        return SavedHub(self.node)

    @property
    def contexts(self) -> Path:
        """A SavedHub in a folder for each hub that `trussctl login` has signed in to."""
        return self.root / "contexts"

    def hub_of_node(self) -> Target | None:
        address = self.grpc_address.read()
        return self.joined_hub.target() or (Target.parse(address) if address else None)


@dataclass(frozen=True)
class SavedHub:
    """How to reach another machine's hub, and as whom."""

    folder: Path

    @property
    def token(self) -> LineFile:
        return LineFile(self.folder / "token")

    def target(self) -> Target | None:
        address, certificate = LineFile(self.folder / "hub").read(), self.folder / "hub.pem"
        return Target.parse(address, certificate if certificate.exists() else None) if address else None

    def save(self, target: Target, token: str) -> None:
        """Takes a copy of the target's certificate."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if target.certificate:
            LineFile(self.folder / "hub.pem").write(target.certificate.read_text().strip())
        else:
            (self.folder / "hub.pem").unlink(missing_ok=True)
        self.token.write(token)
        LineFile(self.folder / "hub").write(str(target))


@dataclass(frozen=True)
class LineFile:
    """One value in a file that only its owner can read, replaced whole or not at all."""

    path: Path

    def read(self) -> str | None:
        try:
            return self.path.read_text(encoding="utf-8-sig", errors="replace").strip() or None
        except FileNotFoundError:
            return None

    def write(self, value: str) -> None:
        if self.read() == value:  # so that a restart needs no free disk
            return
        draft = self.path.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(value + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)


@dataclass(frozen=True)
class ProcessLock:
    """Held by one process for its life. The kernel frees it however that ends, so its pid is never stale."""

    path: Path
    program: str

    @contextmanager
    def hold(self) -> Iterator[None]:
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            # `holder` takes the lock for an instant to test it, so one refusal proves nothing.
            while not _try_lock(descriptor, fcntl.LOCK_EX):
                if pid := self.holder():
                    raise TrussError(
                        Reason.ALREADY_RUNNING,
                        f"A {self.program} (pid {pid}) is already running on {self.path.parent.parent}. "
                        "Stop it with `trussctl down`, or set TRUSS_HOME to another folder.",
                    )
            os.pwrite(descriptor, f"{os.getpid():<15}\n".encode(), 0)  # in place, so a full disk cannot refuse it
            yield
        finally:
            os.close(descriptor)

    def holder(self) -> int | None:
        """The pid of the process that holds it, if one does."""
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            for _ in range(200):
                if _try_lock(descriptor, fcntl.LOCK_SH):
                    return None
                # For an instant after it is taken, the file is empty or names the last holder.
                text = os.pread(descriptor, 16, 0).strip()
                if text.isdigit() and _is_alive(int(text)):
                    return int(text)
                time.sleep(0.01)
            raise TrussError(Reason.ALREADY_RUNNING, f"{self.path} is locked by a process that cannot be seen here.")
        finally:
            os.close(descriptor)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
