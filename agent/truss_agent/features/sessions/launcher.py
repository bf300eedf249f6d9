"""What it takes to start any harness or terminal on this node."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from truss_agent.features.opinions.copies import Copies
from truss_agent.features.previews.previews import Previews
from truss_agent.features.sessions.asking.desk import RequestDesk
from truss_agent.features.sessions.confining import ChatSandboxes
from truss_agent.features.sessions.learning import Lessons
from truss_agent.features.sessions.surroundings import Surroundings
from truss_agent.features.tools.listener import ToolListener
from truss_agent.harnesses.catalog.environment import loopback_exempt
from truss_agent.harnesses.catalog.located import Located
from truss_agent.harnesses.catalog.search import own_script
from truss_agent.machine.processes.tree import ProcessTrees
from truss_agent.machine.settings import Deadlines
from truss_api.home import Home


@dataclass(frozen=True)
class Launcher:
    home: Home
    trees: ProcessTrees
    deadlines: Deadlines
    tools: ToolListener
    surroundings: Surroundings
    sandboxes: ChatSandboxes
    desk: RequestDesk
    previews: Previews
    copies: Copies

    @cached_property
    def lessons(self) -> Lessons:
        return Lessons(self.home)

    def install_trussctl(self) -> None:
        """Links it into a folder of its own. The one that it is installed in would bring Truss's `python` along."""
        link = self._bin / "trussctl"
        target = own_script(link.name)
        if target and link.resolve() != target.resolve():
            self._bin.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target)

    def environment(self, harness: Located, agent_token: str) -> dict[str, str]:
        hub = self.home.hub_of_node()
        return harness.env | {
            **loopback_exempt(harness.env),
            "PATH": f"{self._bin}{os.pathsep}{harness.env['PATH']}",
            **{name: value for name, value in (hub.variables if hub else {}).items() if value},
            "TRUSS_TOKEN": agent_token,
        }

    def operator_environment(self, user_env: dict[str, str]) -> dict[str, str]:
        """For a person's own shell, where `trussctl` is on the PATH and speaks to this home's hub."""
        return user_env | {"PATH": f"{user_env['PATH']}{os.pathsep}{self._bin}", "TRUSS_HOME": str(self.home.root)}

    @property
    def _bin(self) -> Path:
        return self.home.node / "bin"
