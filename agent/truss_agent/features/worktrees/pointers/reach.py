"""What a project's checks run, followed through make, package.json and shell scripts as they were before the diff."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Parser, Query, QueryCursor

from truss_agent.features.worktrees.pointers.blobs import read_texts
from truss_agent.features.worktrees.pointers.documents import parsed, part_of
from truss_agent.features.worktrees.pointers.languages.syntax import text_of
from truss_agent.features.worktrees.pointers.makefiles import Makefile
from truss_agent.machine.git.runner import Git

_SHELLS = {"sh", "bash", "zsh", "dash", "source", "."}
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|ruby|perl|php|pwsh")
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
# They run scripts by name, and the first three in every package.
_SCRIPT_RUNNERS = ("turbo", "lerna", "nx", "run-s", "run-p", "npm-run-all")
_IN_EVERY_PACKAGE = {"-r", "--recursive", "-w", "--workspace", "--workspaces", "workspace", "workspaces", "--filter"}
# They run the rest of their line.
_WRAPPERS = {"env", "time", "timeout", "nice", "exec", "command", "xvfb-run", "cross-env", "npx", "bunx", "uvx"}
_WRAPPERS_WITH_A_VERB = {"uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "bundle", "mise", "coverage"}
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--dir", "--cwd")
_SETTINGS_OPTIONS = ("--config", "--config-file", "--rcfile", "--project", "--require")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_DEEPEST = 6
_MOST_COMMANDS = 2000


@dataclass
class Reach:
    # The names of the programs, and any other word of a command that has no slash.
    words: set[str] = field(default_factory=set)
    # What test runners were told to look in.
    test_paths: set[str] = field(default_factory=set)
    # Files that they run, and files that they are given as settings.
    scripts: set[str] = field(default_factory=set)
    settings: set[str] = field(default_factory=set)
    # By the path of a Makefile. An empty goal is the default one.
    goals: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # By the path of a package.json. Those that run in every package are under an empty path.
    package_scripts: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


class _Lead(NamedTuple):
    """A file to read for more commands, which run in `folder`. `name` is a goal or a script in it."""

    path: str
    folder: str
    kind: str
    name: str = ""


async def reach_of(git: Git, commit: str, commands: Iterable[tuple[str, str]]) -> Reach:
    """Each command comes with the folder that it runs in, from the top."""
    follower = _Follower()
    leads = {lead for command, folder in commands for lead in follower.line(command, folder or ".")}
    followed: set[_Lead] = set()
    for _ in range(_DEEPEST):
        texts = await read_texts(git, (f"{commit}:{lead.path}" for lead in leads))
        followed |= leads
        found = [(lead, texts.get(f"{commit}:{lead.path}", "")) for lead in sorted(leads)]
        leads = {further for lead, text in found for further in follower.file(lead, text)} - followed
    return follower.reach


class _Follower:
    def __init__(self) -> None:
        self.reach = Reach()
        self._allowance = _MOST_COMMANDS

    def file(self, lead: _Lead, text: str) -> Iterator[_Lead]:
        if lead.kind == "make":
            self.reach.goals[lead.path].add(lead.name)
            makefile = Makefile(text)
            yield from (lead._replace(path=path) for path in _paths(lead.folder, makefile.includes))
            lines = makefile.commands_for([lead.name])
        elif lead.kind == "package":
            names = [f"{when}{lead.name}" for when in ("pre", "", "post")]
            self.reach.package_scripts[lead.path].update(names)
            scripts = parsed(lead.path, text)
            lines = [str(part_of(scripts, "scripts", name) or "") for name in names]
        else:
            self.reach.scripts.add(lead.path)
            is_shell = re.match(r"#!.*\b(ba|z|da)?sh\b", text) or lead.kind == "shell" or lead.path.endswith(".sh")
            lines = [text] if is_shell else []
        for line in lines:
            yield from self.line(line, lead.folder, posixpath.dirname(lead.path) or ".")

    def line(self, line: str, folder: str, beside: str = ".") -> Iterator[_Lead]:
        """`beside` is the folder of the file that has the line."""
        for words in _commands_in(line):
            self._allowance -= 1
            if self._allowance < 0:
                return
            if words[0] == "cd":
                folder = next(_paths(folder, words[1:2]), ".")
                continue
            self.reach.words.update([posixpath.basename(words[0]), *words])
            # A path that starts with what the shell works out is most often beside the script, or from the top.
            if worked_out := re.fullmatch(r"\$.*[)}\w]/([\w./-]+)", words[words[0] in _SHELLS and len(words) > 1]):
                places = {*_paths(beside, [worked_out[1]]), *_paths(".", [worked_out[1]])}
                yield from (_Lead(path, folder, "script") for path in places)
            yield from self._command(words, folder)

    def _command(self, words: list[str], folder: str) -> Iterator[_Lead]:
        program, arguments = posixpath.basename(words[0]), words[1:]
        plain = [word for word in arguments if not word.startswith("-") and "=" not in word]
        self.reach.words.add(program)
        self.reach.settings.update(_paths(folder, _values(arguments, _SETTINGS_OPTIONS)))
        if "/" in words[0]:
            yield from (_Lead(path, folder, "script") for path in _paths(folder, words[:1]))
        if program in _SHELLS and "-c" in arguments:
            yield from self.line(" ".join(plain[:1]), folder)
        elif program in _SHELLS:
            yield from (_Lead(path, folder, "shell") for path in _paths(folder, plain[:1]))
        elif _INTERPRETER.fullmatch(program):
            yield from self._interpreter(arguments, plain, folder)
        elif program in ("make", "gmake"):
            yield from _make(arguments, plain, folder)
        elif program in _PACKAGE_MANAGERS or program in _SCRIPT_RUNNERS:
            yield from self._package_manager(program, arguments, plain, folder)
        elif program in _WRAPPERS or program in _WRAPPERS_WITH_A_VERB:
            # Which word is the program cannot be told from an option's value, so the first few are all tried.
            for word in plain[program in _WRAPPERS_WITH_A_VERB :][:2]:
                rest = arguments[arguments.index(word) :]
                yield from self._command(["python", *rest] if word.endswith(".py") else rest, folder)
                if not (word[:1].isdigit() or arguments[arguments.index(word) - 1].startswith("--")):
                    break
        elif program in ("pytest", "jest", "vitest", "mocha", "rspec"):
            self.reach.settings.update(_paths(folder, _values(arguments, ("-c",))))
            self.reach.test_paths.update(_paths(folder, [word for word in plain if word != "run"] or ["."]))

    def _interpreter(self, arguments: list[str], plain: list[str], folder: str) -> Iterator[_Lead]:
        if module := next(_values(arguments, ("-m",)), ""):
            way = module.replace(".", "/")
            self.reach.scripts.update(_paths(folder, [f"{way}.py", f"{way}/__main__.py"]))
            yield from self._command([module, *arguments[arguments.index("-m") + 2 :]], folder)
        elif {"-c", "-e", "--test", "--check"}.isdisjoint(arguments):
            self.reach.scripts.update(_paths(folder, plain[:1]))

    def _package_manager(self, program: str, arguments: list[str], plain: list[str], folder: str) -> Iterator[_Lead]:
        elsewhere = list(_values(arguments, _FOLDER_OPTIONS))
        folder = next(_paths(folder, elsewhere), folder)
        names = ["test" if word == "t" else word for word in plain if word not in ("run", "run-script", *elsewhere)]
        is_everywhere = program in _SCRIPT_RUNNERS[:3] or any(
            word.partition("=")[0] in _IN_EVERY_PACKAGE for word in arguments
        )
        if is_everywhere:
            self.reach.package_scripts[""].update(names)
        elif program in _PACKAGE_MANAGERS:
            # It may be a program that a package installed, such as `yarn jest`.
            if rest := names[names[:1] in (["exec"], ["dlx"]) :]:
                start = arguments.index(rest[0]) if rest[0] in arguments else len(arguments) - 1
                yield from self._command(arguments[start:], folder)
            names = names[:1]
        for path in _paths(folder, ["package.json"]):
            yield from (_Lead(path, folder, "package", name) for name in names)


def _make(arguments: list[str], plain: list[str], folder: str) -> Iterator[_Lead]:
    elsewhere, files = list(_values(arguments, _FOLDER_OPTIONS)), list(_values(arguments, ("-f", "--file")))
    folder = next(_paths(folder, elsewhere), folder)
    goals = [word for word in plain if word not in (*elsewhere, *files) and not word.isdigit()] or [""]
    return (_Lead(path, folder, "make", goal) for path in _paths(folder, files or _MAKEFILES) for goal in goals)


def _values(arguments: list[str], options: tuple[str, ...]) -> Iterator[str]:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        option, has_value, value = argument.partition("=")
        if option in options and (value or following):
            yield value if has_value else following


def _paths(folder: str, words: Iterable[str]) -> Iterator[str]:
    """From the top, for those that stay in the repository and need no shell to work them out."""
    for word in words:
        path = posixpath.normpath(posixpath.join(folder, word))
        if not (path.startswith(("/", "..", "~")) or "$" in path):
            yield path


def _commands_in(line: str) -> Iterator[list[str]]:
    """Each one's words, in order, without their quotes."""
    language, query = _shell()
    commands = QueryCursor(query).captures(Parser(language).parse(line.encode()).root_node).get("command", [])
    for command in sorted(commands, key=lambda node: node.start_byte):
        words = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
        if words:
            yield [text_of(word).strip("\"'") for word in words]


@functools.cache
def _shell() -> tuple[Language, Query]:
    language = Language(tree_sitter_bash.language())
    return language, Query(language, "(command) @command")
