"""What a harness needs of its sandbox, as it is set up on this host."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from truss_agent.harnesses.adapter import HarnessError
from truss_agent.harnesses.catalog.environment import expand
from truss_agent.harnesses.catalog.located import Located
from truss_agent.harnesses.stored import user_path
from truss_agent.machine.files.atomic import write_new
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.sandbox.policy import Policy, resolved
from truss_agent.machine.sandbox.secrets import secret_paths
from truss_api.manifest import SandboxEntry
from truss_api.v1.harness_pb2 import HarnessDefinition

# Where programs keep their state, by convention. Their settings are in ~/.config, which is not among them.
_USUAL_FOLDERS = (
    "~/.{name}",
    "${{XDG_DATA_HOME:-~/.local/share}}/{name}",
    "${{XDG_STATE_HOME:-~/.local/state}}/{name}",
    "~/Library/Application Support/{name}",
)
_DATABASE_SUFFIXES = ("", "-wal", "-shm")
_MOST_LINKS = 40


@dataclass(frozen=True)
class Needs:
    """Its paths come from its own variables, never from a project's, which an agent can change."""

    harness: Located
    entry: SandboxEntry

    @classmethod
    def of(cls, harness: Located) -> "Needs":
        """From its manifest, its profile and its own settings. It blocks, and raises HarnessError."""
        profile = harness.declaration.definition or HarnessDefinition()
        entry = harness.declaration.entry.sandbox or SandboxEntry(state=_usual_state(harness))
        entry |= SandboxEntry(state=list(profile.state), hosts=list(profile.hosts), variables=list(profile.env))
        if entry.function:
            read = harness.load_own_needs(entry.function)
            # Settings that are broken ask for nothing. The harness says what is wrong with them.
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError):
                entry |= read(harness.command, harness.own_env)
        return cls(harness, entry)

    @property
    def home(self) -> Path:
        """The folder of its settings."""
        env, home = self.harness.own_env, self.entry.home
        return user_path(env, (env.get(home.variable) or home.default) if home else "~")

    def fill_in(self, text: str) -> str:
        return expand(text, self.harness.own_env, self.harness.row.name)

    def places(self, patterns: Iterable[str]) -> list[Path]:
        """One that comes out empty is left out."""
        return [self.home / user_path(self.harness.own_env, text) for text in map(self.fill_in, patterns) if text]

    def make_missing(self) -> None:
        """A confined process could not, and what is missing cannot be frozen."""
        for folder in self.places(each for each in (*self.entry.state, *self.entry.frozen) if each.endswith("/")):
            with contextlib.suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for pattern, text in self.entry.made.items():
            for file in self.places([pattern]):
                with contextlib.suppress(OSError):
                    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    write_new(file, text.encode(), None)

    def policy(self) -> Policy:
        databases = [
            f"{path}{end}" for path in resolved(self.places(self.entry.databases)) for end in _DATABASE_SUFFIXES
        ]
        state = resolved([*self.places(self.entry.state), *databases])
        secrets = _located(state, self.places([*self.entry.secrets, *self.entry.logins]))
        return Policy(
            readable=secrets,
            writable=state | {path for path in secrets if not state.isdisjoint(path.parents)},
            frozen=resolved(self.places(self.entry.frozen)),
            kept_variables=frozenset(self.entry.variables),
        )


def model_hosts(harness: Located) -> list[str]:
    """Each is `HOST[:PORT]` or a URL. It blocks, and raises HarnessError."""
    needs = Needs.of(harness)
    return list(dict.fromkeys(filter(None, map(needs.fill_in, needs.entry.hosts))))


def logins_of(harnesses: Iterable[Located]) -> frozenset[Path]:
    """Whether they are installed or not, since a login outlasts its program."""
    found: set[Path] = set()
    for harness in harnesses:
        if entry := harness.declaration.entry.sandbox:
            needs = Needs(harness, entry)
            with contextlib.suppress(HarnessError):  # it cannot start, and says why
                found |= _located(resolved(needs.places(entry.state)), needs.places([*entry.secrets, *entry.logins]))
    return frozenset(found)


def _located(state: frozenset[Path], secrets: Iterable[Path]) -> frozenset[Path]:
    """Where each really is. A link is not followed if it is in `state`, where an agent could have made it.

    Nor into a repository, such as of a person's settings: that is no place for a key, and may be an agent's folder.
    """
    found = set()
    for path in secrets:
        named, target = Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))
        followed = named != target and state.isdisjoint(named.parents) and not checkout_of(target.parent)
        found.add(target if followed else named)
    return frozenset(found)


def _usual_state(harness: Located) -> list[str]:
    """The folders that are named after it and exist, unless one holds programs, or is or holds the person's secrets.

    Its program's name counts only where it is part of its own, since that may be a launcher such as `docker`.
    """
    env, name = harness.own_env, harness.row.name.lower()
    program = Path(harness.command[0]).name.lower().removesuffix("-acp")
    names = {name, name.removesuffix("-acp"), *([program] if program in name.split("-") else ())}
    patterns = [folder.format(name=each) for each in sorted(names) for folder in _USUAL_FOLDERS]
    named = (user_path(env, expand(pattern, env, name)).resolve() for pattern in patterns)
    if not (folders := [each for each in named if each.is_dir()]):
        return []
    guarded = secret_paths(env, user_path(env, "~").resolve()) | resolved(os.get_exec_path(dict(env)))
    guarded |= {place for program in _programs(harness) for place in _way_to(program)}
    return [str(each) for each in folders if not any(path.is_relative_to(each) for path in guarded)]


def _programs(harness: Located) -> Iterator[Path]:
    """The files that its command names, and the links that an installer may have put on the PATH."""
    named = map(Path, (*harness.command, harness.interpreter))
    yield from (path for path in named if path.is_absolute() and os.path.isfile(path))  # noqa: PTH113 (Path may raise)
    for folder in os.get_exec_path(dict(harness.own_env)):
        if os.access(folder, os.W_OK):
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                yield from (Path(entry.path) for entry in entries if entry.is_symlink())


def _way_to(program: Path) -> Iterator[Path]:
    """Each link on the way, and the file at its end. Whoever can replace one chooses what runs."""
    with contextlib.suppress(OSError):  # at the first that is no link
        for _ in range(_MOST_LINKS):
            yield Path(os.path.normpath(program))
            program = Path(os.path.realpath(program.parent), program.name)
            yield program
            program = program.parent / program.readlink()
