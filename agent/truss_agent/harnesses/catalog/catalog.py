"""Scans for harnesses when the hub asks, and answers for them until the next scan."""

import asyncio
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from truss_agent.harnesses.catalog.declarations import declare
from truss_agent.harnesses.catalog.keys import read_kept_keys, with_kept_keys
from truss_agent.harnesses.catalog.located import Located, locate
from truss_agent.harnesses.catalog.needs import logins_of
from truss_agent.harnesses.catalog.plugins import InstalledPlugins
from truss_agent.harnesses.catalog.search import SearchPath, discover_search_path
from truss_agent.harnesses.catalog.versions import Versions
from truss_agent.machine.concurrency import Background
from truss_agent.machine.problems import Problems
from truss_agent.machine.processes.environment import user_environment
from truss_agent.machine.processes.tree import ProcessTrees
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_link.node_pb2 import HarnessReport, Scan

# How long a report waits to say whether a harness is too old. A slower answer follows in another.
_VERSION_SECONDS = 3


class Catalog:
    def __init__(
        self,
        home: Home,
        node_env: Mapping[str, str],
        trees: ProcessTrees,
        problems: Problems,
        publish: Callable[[HarnessReport], None],
    ) -> None:
        self._home = home
        self._user_env = user_environment(node_env)
        self._configured_path = node_env.get("TRUSS_HARNESS_PATH")
        self._search = SearchPath(os.pathsep.join(os.get_exec_path(self._user_env)))
        self.trees = trees
        self._problems = problems
        self._publish = publish
        self._versions = Versions(home.node / "versions.json", trees)
        self._harnesses: dict[str, Located] = {}
        self._scanning = asyncio.Lock()
        self._probing = asyncio.Lock()
        self._background = Background()

    def scan(self, request: Scan) -> None:
        """Publishes a report, and another whenever a version has become known."""
        self._background.start(self._scan(request))

    async def all(self) -> dict[str, Located]:
        """As of the last scan that was asked for."""
        async with self._scanning:
            return self._harnesses

    async def available(self, name: str) -> Located:
        harnesses = await self.all()
        if not (harness := harnesses.get(name)):
            raise TrussError(Reason.UNKNOWN_HARNESS, f"No harness is called `{name}`. Known: {', '.join(harnesses)}.")
        await self._check_version(harness)
        if not harness.row.available:
            raise TrussError(Reason.HARNESS_UNAVAILABLE, f"{name} cannot run on this host: {harness.row.problem}")
        return harness

    async def logins(self) -> frozenset[Path]:
        """Of every harness. Before the first scan, of those that manifests declare."""
        harnesses = await self.all() or (await asyncio.to_thread(self._look, Scan(), self._search))[0]
        return await asyncio.to_thread(logins_of, harnesses.values())

    def user_environment(self) -> dict[str, str]:
        """With the PATH that the last scan found."""
        return self._user_env | {"PATH": self._search.folders}

    async def close(self) -> None:
        await self._background.cancel()

    async def _scan(self, request: Scan) -> None:
        async with self._scanning:
            self._search = await discover_search_path(self._user_env, self._configured_path, self.trees)
            self._harnesses, faults = await asyncio.to_thread(self._look, request, self._search)
            self._problems.set("manifests", faults)
            if checks := [self._background.start(self._check_version(each)) for each in self._harnesses.values()]:
                await asyncio.wait(checks, timeout=_VERSION_SECONDS)
            self._report(request.id)
        # One at a time, so that a start-up does not load the machine.
        async with self._probing:
            for harness in self._harnesses.values():
                if harness.row.available and harness.row.version != await self._versions.learn(harness):
                    self._report()

    async def _check_version(self, harness: Located) -> None:
        """Marks a harness unavailable while it is too old. Also before each start, as it may have been updated."""
        if not harness.command:
            return
        problem = valid_text(await self._versions.objection(harness))
        if problem != harness.row.problem:
            harness.row.problem = problem
            harness.row.available = not problem
            harness.row.install_command = ""
            self._report()

    def _look(self, request: Scan, search: SearchPath) -> tuple[dict[str, Located], list[str]]:
        kept, unreadable = read_kept_keys(self._home)
        definitions = [with_kept_keys(each, kept) for each in request.definitions]
        declared, faults = declare(InstalledPlugins(self._home), definitions)
        found = {name: locate(each, self._user_env, search) for name, each in declared.items()}
        for definition in request.definitions:  # the hub is told its own, without the keys
            found[definition.name].row.definition.CopyFrom(definition)
        return found, faults + unreadable

    def _report(self, scan_id: int = 0) -> None:
        for harness in self._harnesses.values():
            harness.row.version = self._versions.known(harness)
        self._publish(HarnessReport(scan_id=scan_id, harnesses=[harness.row for harness in self._harnesses.values()]))
