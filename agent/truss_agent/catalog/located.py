"""A declared harness as it is on this host: its program, its environment, or why it cannot run."""

import importlib
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from truss_agent.catalog.declarations import Declaration
from truss_agent.catalog.environment import provider_keys, with_profile
from truss_agent.catalog.search import SearchPath, find_program, path_for_interpreter
from truss_agent.harnesses.adapter import Adapter, HarnessError, History
from truss_agent.text import valid_text
from truss_api.v1.common_pb2 import Capabilities
from truss_api.v1.harness_pb2 import Harness, HarnessDefinition

T = TypeVar("T")


@dataclass(frozen=True)
class Located:
    declaration: Declaration
    # What the hub is told.
    row: Harness
    # Both are empty unless it is available.
    command: list[str]
    env: dict[str, str]

    def load_adapter(self) -> type[Adapter]:
        """Blocks while it imports."""
        return self._load(self.declaration.entry.adapter)

    def load_history(self) -> History:
        """Blocks while it imports."""
        if not self.declaration.entry.history:
            raise HarnessError(f"Truss cannot read the chats that {self.row.name} has stored.")
        history: type[History] = self._load(self.declaration.entry.history)
        return history(self.env, self.command)

    def _load(self, reference: str) -> type[T]:
        plugin = self.declaration.plugin
        if plugin and str(plugin) not in sys.path:
            sys.path.append(str(plugin))
        module, _, name = reference.partition(":")
        try:
            loaded: type[T] = getattr(importlib.import_module(module), name)
        except Exception as error:
            raise HarnessError(f"Cannot load {reference} for {self.row.name}: {error}") from error
        return loaded


def locate(declaration: Declaration, user_env: Mapping[str, str], search: SearchPath) -> Located:
    entry, profile = declaration.entry, declaration.definition or HarnessDefinition()
    additions = {name: value for name, value in entry.env.items() if name not in profile.unset_env} | dict(profile.env)
    title = entry.title or entry.name
    row = Harness(
        name=declaration.name,
        title=title if declaration.name == entry.name else f"{title} ({declaration.name})",
        badge=entry.badge or title[:1].upper(),
        color=entry.color,
        install_command=entry.install,
        capabilities=Capabilities(
            **dict.fromkeys(entry.capabilities, True),
            history=bool(entry.history),
            native_terminal=bool(entry.native_command),
        ),
        default_model=profile.default_model,
        inherited_keys=sorted(provider_keys(user_env) - additions.keys() - set(profile.unset_env)),
        definition=declaration.definition,
        problem=declaration.problem,
    )
    if row.problem:
        return Located(declaration, row, [], {})
    env: dict[str, str] = {}
    try:
        env = with_profile({**user_env, "PATH": search.folders}, additions, profile.unset_env)
        program = find_program(entry.command[0], env.setdefault("PATH", os.defpath))
        row.path = valid_text(str(program))
        env["PATH"] = path_for_interpreter(program, env["PATH"])
    except HarnessError as error:
        if not env or row.path or profile.command:
            row.install_command = ""  # installing would not help, and clients show it in place of the problem
        row.problem = valid_text(f"{str(error).strip()} {search.gap}".strip())
        return Located(declaration, row, [], {})
    row.available = True
    row.warning = " ".join(text for helper, text in entry.wants.items() if not shutil.which(helper, path=env["PATH"]))
    return Located(declaration, row, [str(program), *entry.command[1:], *profile.args], env)


def beside(program: str, name: str) -> str:
    """The program called `name` in the same folder, or else just the name."""
    return shutil.which(name, path=Path(program).parent) or name
