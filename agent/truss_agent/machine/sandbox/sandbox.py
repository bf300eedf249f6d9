"""One policy, applied to every process that is started under it."""

import contextlib
import errno
import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.sandbox.caches import Caches
from truss_agent.machine.sandbox.mechanism import Command, Enclosure, Mechanism
from truss_agent.machine.sandbox.network.gateway import Gateway
from truss_agent.machine.sandbox.secrets import holds_a_login, own_login_variables
from truss_api.v1.sandbox_pb2 import SandboxLevel


@dataclass
class Sandbox:
    """A Confinement. A change to `enclosure` holds for the processes that start afterwards."""

    level: SandboxLevel.ValueType
    enclosure: Enclosure
    # None if it is off.
    mechanism: Mechanism | None
    # At the level `network`.
    gateway: Gateway | None = None
    # None for Truss's own brief commands.
    caches: Caches | None = None

    async def close(self) -> None:
        """Once its processes have ended."""
        if self.gateway:
            await self.gateway.close()

    @contextlib.asynccontextmanager
    async def enclose(self, argv: Sequence[str], env: Mapping[str, str], folder: Path) -> AsyncIterator[Start]:
        kept = self.enclosure.policy.kept_variables
        if not self.mechanism:
            yield Start(argv, {name: env[name] for name in env if name in kept or name not in own_login_variables})
            return
        if any("\0" in text for text in (*argv, *env, *env.values())):
            raise ValueError("embedded null byte")
        env = {name: value for name, value in env.items() if name in kept or not holds_a_login(name)}
        env |= self.gateway.variables if self.gateway else {}
        env |= self.caches.variables(self.enclosure.policy, env, folder) if self.caches else {}
        command = Command(_find(argv[0], env, folder), argv, env, folder)
        async with self.mechanism.enclose(self.enclosure, command) as start:
            yield start


def _find(name: str, env: Mapping[str, str], folder: Path) -> str:
    """Raises as starting it would, since a failure inside the sandbox is only an exit."""
    found = str(folder / name) if os.sep in name else shutil.which(name, path=env.get("PATH", os.defpath))
    if found and os.access(found, os.X_OK) and not Path(found).is_dir():
        return found
    number = errno.EACCES if found and Path(found).exists() else errno.ENOENT
    raise OSError(number, os.strerror(number), name)
