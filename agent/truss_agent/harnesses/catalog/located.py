"""A declared harness as it is on this host: its program, its environment, or why it cannot run."""

import contextlib
import copy
import importlib
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar, cast

import msgspec

from truss_agent.harnesses.adapter import Adapter, HarnessError, History, OwnNeeds, OwnTrust, Redirector
from truss_agent.harnesses.catalog.declarations import Declaration
from truss_agent.harnesses.catalog.environment import expand_argument, provider_keys, with_profile
from truss_agent.harnesses.catalog.search import (
    SearchPath,
    find_program,
    interpreter_of,
    own_script,
    path_for_interpreter,
)
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.manifest import Additions, HarnessEntry
from truss_api.v1.common_pb2 import Capabilities
from truss_api.v1.harness_pb2 import Harness, HarnessDefinition

T = TypeVar("T")


@dataclass(frozen=True)
class Located:
    declaration: Declaration
    # What the hub is told.
    row: Harness
    # Empty unless it was found.
    command: list[str]
    env: dict[str, str]
    # The path of what runs its program, if that is a script.
    interpreter: str = ""
    # It is started through `interpreter`, since the project's PATH would find another.
    names_interpreter: bool = False
    # `env` as it was before a project changed it.
    _before_project: dict[str, str] = field(default_factory=dict)

    @property
    def own_env(self) -> dict[str, str]:
        """Its variables without the project's, which an agent can change. A sandbox's paths come from these."""
        return self._before_project or self.env

    def load_adapter(self) -> type[Adapter]:
        """Blocks while it imports."""
        return self._load(self.declaration.entry.adapter)

    def load_history(self) -> type[History]:
        """Blocks while it imports."""
        if not self.declaration.entry.history:
            raise HarnessError(f"Truss cannot read the chats that {self.row.name} has stored.")
        return self._load(self.declaration.entry.history)

    def load_own_needs(self, reference: str) -> OwnNeeds:
        """Blocks while it imports."""
        return cast(OwnNeeds, self._load(reference))

    def load_redirector(self, reference: str) -> Redirector:
        """Blocks while it imports."""
        return cast(Redirector, self._load(reference))

    def load_own_trust(self, reference: str) -> OwnTrust:
        """Blocks while it imports."""
        return cast(OwnTrust, self._load(reference))

    def with_additions(self, more: Additions) -> "Located":
        return replace(self, command=[*self.command, *more.args], env=self.env | more.env)

    def with_project_environment(self, env: Mapping[str, str]) -> "Located":
        """`env` is its own, as direnv and mise changed it. What its manifest and profile set or unset stays so."""
        profile = self.declaration.definition or HarnessDefinition()
        fixed = {*self.declaration.entry.env, *profile.env, *profile.unset_env} - {"PATH"}
        merged = {name: env[name] for name in env.keys() - fixed}
        merged |= {name: self.env[name] for name in self.env.keys() & fixed}
        merged.setdefault("PATH", self.env["PATH"])
        before, after = (shutil.which(Path(self.interpreter).name, path=each["PATH"]) for each in (self.env, merged))
        return replace(
            self, env=merged, names_interpreter=self.interpreter == before != after, _before_project=self.own_env
        )

    def with_setup(self, values: Mapping[str, str]) -> "Located":
        """As it would be with these values for the variables of its set-up, and no model chosen."""
        setup = self.declaration.entry.setup
        for name, value in values.items():
            if not setup or name not in setup.variables:
                raise TrussError(Reason.INVALID, f"The set-up of {self.row.name} has no variable {name[:80]!r}.")
            if not value.isprintable():
                raise TrussError(Reason.INVALID, f"{name} must be one line of text.")
        row = copy.copy(self.row)
        row.ClearField("default_model")
        return replace(self, row=row, env=self.env | dict(values))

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
    given = {name: value for name, value in user_env.items() if name not in profile.unset_env} | additions
    labels = [declaration.name] if declaration.name != entry.name else []
    labels += [label for label, values in entry.labels.items() if values.items() <= given.items()]
    row = Harness(
        name=declaration.name,
        title=f"{title} ({', '.join(labels)})" if labels else title,
        badge=entry.badge or title[:1].upper(),
        color=entry.color,
        install_command=entry.install,
        capabilities=Capabilities(
            **dict.fromkeys(entry.capabilities, True),
            history=bool(entry.history),
            kanban=bool(entry.kanban),
            native_terminal=bool(entry.native_command),
        ),
        default_model=profile.default_model,
        inherited_keys=sorted(provider_keys(user_env) - additions.keys() - set(profile.unset_env)),
        definition=declaration.definition,
        problem=declaration.problem,
        tappable=entry.tap is not None,
        setup=msgspec.to_builtins(entry.setup),
    )
    if row.problem:
        return Located(declaration, row, [], {})
    env: dict[str, str] = {}
    try:
        env = with_profile({**user_env, "PATH": search.folders}, additions, profile.unset_env)
        words = [*entry.command[1:], *profile.args]
        if declaration.definition:
            words = [expand_argument(word, user_env) for word in words]
        bundled = entry.bundled and own_script(entry.command[0])
        program = find_program(str(bundled or entry.command[0]), env.setdefault("PATH", os.defpath))
        row.path = valid_text(str(program))
        if interpreter := interpreter_of(program):
            env["PATH"] = path_for_interpreter(program, interpreter, env["PATH"])
            interpreter = shutil.which(interpreter, path=env["PATH"]) or ""
    except HarnessError as error:
        if not env or row.path or profile.command:
            row.install_command = ""  # installing would not help, and clients show it in place of the problem
        row.problem = valid_text(f"{str(error).strip()} {search.gap}".strip())
        return Located(declaration, row, [], env)
    row.available = True
    lacks = [text for helper, text in entry.wants.items() if not shutil.which(helper, path=env["PATH"])]
    row.warning = valid_text(" ".join(filter(None, (declaration.warning, *lacks, policy_warning(entry)))))
    return Located(declaration, row, [str(program), *words], env, interpreter)


def mcp_policy(entry: HarnessEntry) -> Path | None:
    """The file that decides its MCP servers on this host, if there is one."""
    return next(map(Path, filter(os.path.exists, entry.mcp_policies)), None)


def policy_warning(entry: HarnessEntry) -> str:
    """Empty unless a policy leaves Truss's tools out."""
    if not (policy := mcp_policy(entry)):
        return ""
    with contextlib.suppress(OSError):
        if b"trussctl" in policy.read_bytes():
            return ""
    return (
        f"{policy} allows only its own MCP servers, so agents cannot use Truss's tools, such as to file a todo. "
        'An administrator can add them there, as "truss": {"command": "trussctl", "args": ["mcp"]}.'
    )


def beside(program: str, name: str) -> str:
    """The program called `name` in the same folder, or else just the name."""
    return shutil.which(name, path=Path(program).parent) or name
