"""Makes the sandboxes of one node."""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from truss_agent.machine.files.folders import remove_folder
from truss_agent.machine.sandbox.caches import Caches
from truss_agent.machine.sandbox.mechanism import Enclosure, Loopback, Mechanism
from truss_agent.machine.sandbox.network.address import Address
from truss_agent.machine.sandbox.network.gateway import Gateway
from truss_agent.machine.sandbox.policy import Policy, resolved, unlinked
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_agent.machine.sandbox.secrets import secret_paths
from truss_agent.machine.sandbox.support import find_mechanism
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.v1 import sandbox_pb2 as pb
from truss_link.terms_pb2 import SandboxTerms

# Folders that every agent on this host may write, separated as in PATH.
WRITE_VARIABLE = "TRUSS_SANDBOX_WRITE"
_UNUSED_SECONDS = 7 * 24 * 3600
# They only look up users, and log.
_HARMLESS_SOCKETS = ("/run/systemd/userdb", "/var/lib/sss/pipes/nss", "/run/systemd/journal")
# They look up hosts from outside the sandbox, and a name can carry a message to whoever owns its domain.
_RESOLVER_SOCKETS = ("/run/nscd", "/run/systemd/resolve/io.systemd.Resolve", "/run/avahi-daemon")


class Sandboxes:
    def __init__(self, home: Home, env: Mapping[str, str]) -> None:
        # Where harnesses keep their logins. The node sets it.
        self.harness_logins: Callable[[], Awaitable[frozenset[Path]]] | None = None
        self.support = pb.SandboxSupport()
        self._home = home
        self._env = env
        self._user_home = Path.home().resolve()
        self._temporaries = home.node.resolve() / "tmp"
        self._caches = Caches(env, self._user_home)
        self._mechanism: Mechanism | None = None
        self._base = self._of_caches = Policy()
        self._next_loopback: asyncio.Task[Loopback] | None = None

    async def start(self) -> None:
        """Tries the sandbox. Until then, no level but `off` can be had."""
        self._temporaries.mkdir(exist_ok=True)
        await self._look_again()
        self._mechanism, support = await find_mechanism(self._env, self._base, self._temporaries)
        self.support.CopyFrom(support)
        for folder in self._temporaries.iterdir():
            if time.time() - folder.lstat().st_mtime > _UNUSED_SECONDS:
                await self.discard(folder.name)

    async def open(
        self, terms: SandboxTerms, needs: Policy, owner_id: str, env: Mapping[str, str], *, in_haste: bool = False
    ) -> Sandbox:
        """For a chat or a worktree, whose temporary folder it has. `env` says where its programs are.

        `in_haste` takes secrets and caches as last found. The caller closes it. Raises SANDBOX_UNAVAILABLE.
        """
        level = terms.level or pb.SANDBOX_LEVEL_FILES
        if level == pb.SANDBOX_LEVEL_OFF:
            return Sandbox(level, Enclosure(Policy(), None), None)
        self.require(terms)
        temporary = self.temporary(owner_id)
        temporary.mkdir(mode=0o700, exist_ok=True)
        temporary.touch()
        if not in_haste:
            await self._look_again()
        policy = self._base | self._of_caches | needs | self._opened(terms.openings) | self._programs(env)
        if level != pb.SANDBOX_LEVEL_NETWORK:
            policy |= Policy(sockets=resolved(_RESOLVER_SOCKETS))
        sandbox = Sandbox(level, Enclosure(policy, temporary), self._mechanism, caches=self._caches)
        if level == pb.SANDBOX_LEVEL_NETWORK:
            await self._confine_network(sandbox, terms, env)
        return sandbox

    def require(self, terms: SandboxTerms) -> None:
        """Raises SANDBOX_UNAVAILABLE unless it can enforce them."""
        if (terms.level or pb.SANDBOX_LEVEL_FILES) not in (pb.SANDBOX_LEVEL_OFF, *self.support.levels):
            raise TrussError(
                Reason.SANDBOX_UNAVAILABLE, f"This host cannot enforce the sandbox. {self.support.problem}"
            )

    def brief(self, needs: Policy, openings: Iterable[pb.Opening] = (), *, inert: bool = False) -> Sandbox:
        """For Truss's own commands on what an agent wrote. It is off on a host that can enforce nothing."""
        level = pb.SANDBOX_LEVEL_FILES if self._mechanism else pb.SANDBOX_LEVEL_OFF
        return Sandbox(
            level, Enclosure(self._base | needs | self._opened(openings), None, inert=inert), self._mechanism
        )

    @property
    def secrets(self) -> frozenset[Path]:
        """What no agent may read unless it is allowed to."""
        return self._base.hidden

    def temporary(self, owner_id: str) -> Path:
        return self._temporaries / owner_id

    async def discard(self, owner_id: str) -> None:
        """Removes its temporary folder."""
        await asyncio.to_thread(remove_folder, self.temporary(owner_id))

    async def _confine_network(self, sandbox: Sandbox, terms: SandboxTerms, env: Mapping[str, str]) -> None:
        try:
            loopback = await self._take_loopback()
        except OSError as error:
            raise TrussError(Reason.SANDBOX_UNAVAILABLE, f"The network could not be confined: {error}") from error
        hub = self._home.hub_of_node()
        sandbox.enclosure = replace(sandbox.enclosure, loopback=loopback)
        sandbox.gateway = Gateway(loopback, env, Address(hub.host, hub.port) if hub else None)
        await sandbox.gateway.open()
        sandbox.gateway.follow(terms.openings)

    async def _take_loopback(self) -> Loopback:
        """Making one takes as long as the rest of a start, so once one has been wanted, the next is made ahead."""
        assert self._mechanism
        making = self._next_loopback or self._mechanism.open_loopback()
        self._next_loopback = asyncio.create_task(self._mechanism.open_loopback())
        return await making

    async def _look_again(self) -> None:
        """Notes what is hidden now, from brief commands too."""
        base, caches = await asyncio.to_thread(lambda: (self._read_base(), self._caches.prepare()))
        logins = await self.harness_logins() if self.harness_logins else frozenset()
        self._base, self._of_caches = base | Policy(hidden=logins | caches.hidden), caches

    def _read_base(self) -> Policy:
        hub = self._home.hub_of_node()
        # The demo's home and a runner's are inside another.
        outer = Home(self._home.root.parent)
        homes = [self._home.root, *([outer.root] if outer.logs.is_dir() and outer.node.is_dir() else ())]
        for_agents = [
            self._home.node / "bin",
            self._home.plugins,
            # Truss itself, which the installer puts in the home. Its tools and its way into the sandbox run inside.
            *(sys.prefix, sys.base_prefix, *(home / "programs" for home in homes)),
            *([hub.certificate] if hub and hub.certificate else ()),
        ]
        return Policy(
            hidden=secret_paths(self._env, self._user_home) | resolved(homes),
            readable=resolved(for_agents),
            writable=resolved(filter(os.path.isabs, self._env.get(WRITE_VARIABLE, "").split(os.pathsep))),
            sockets=resolved(_HARMLESS_SOCKETS),
        )

    def _programs(self, env: Mapping[str, str]) -> Policy:
        """Some tools keep the links to a shell's programs in the folder of its sockets, which is hidden."""
        runtime = Path(self._env.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
        inside = [path for path in map(Path, os.get_exec_path(dict(env))) if runtime in path.parents]
        return Policy(readable=frozenset(runtime / path.relative_to(runtime).parts[0] for path in inside))

    def _opened(self, openings: Iterable[pb.Opening]) -> Policy:
        """A path was shown to the operator with its links resolved, so one that has a link now is another.

        Nothing opens Truss's own home, where the operator's token is.
        """
        own = self._home.root.resolve()

        def of_kind(kind: pb.OpeningKind.ValueType) -> frozenset[Path]:
            targets = (opening.target for opening in openings if opening.kind == kind)
            paths = (self._user_home / target.removeprefix("~/") for target in targets)
            return unlinked(path for path in paths if not path.is_relative_to(own))

        return Policy(
            readable=of_kind(pb.OPENING_KIND_READ),
            writable=of_kind(pb.OPENING_KIND_WRITE),
            sockets=of_kind(pb.OPENING_KIND_SOCKET),
        )
