"""Telling the commands that an agent left running from its harness's own helpers, such as MCP and language servers."""

import contextlib
import re
from collections.abc import Collection, Iterable

import psutil

from truss_agent.machine.processes.tree import is_wrapper
from truss_agent.machine.text import clip, valid_text

_NAME_CHARACTERS = 200
# What a harness adds or changes when it hands a command to a shell.
_SHELL_SYNTAX = re.compile(r"""[\s"'\\;&|()<>]+""")
_SHELLS = ("sh", "bash", "zsh", "dash", "fish")
_COMMAND_FLAG = re.compile(r"-\w*c")


def left_running(members: Collection[int], helpers: Collection[int], commands: Iterable[str]) -> list[str]:
    """Names the work among the `members` of a harness's process tree. It blocks.

    `helpers` were there before the first prompt, and `commands` are those that the agent has run, newest first. A newer
    process is work if it runs one of them, or if its parent has gone, as after `&` or `nohup`.
    """
    by_words = [(_words(command), command) for command in commands]
    names = []
    for pid in sorted(set(members) - set(helpers)):
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            arguments = process.cmdline()
            # A daemon, such as gpg-agent, leaves the folder. It serves later commands and never ends.
            if not arguments or process.cwd() == "/" or is_wrapper(process):
                continue
            if command := _command_of(arguments, by_words):
                names.append(command)
            elif process.ppid() not in members or is_wrapper(psutil.Process(process.ppid())):
                names.append(" ".join(arguments))
    return names


def work_among(members: Collection[int], helpers: Collection[int], commands: Iterable[str]) -> set[int]:
    """All that is or descends from a command of the agent's, as far as can be told. It blocks.

    A harness starts its own helpers directly, and a command through a shell.
    """
    by_words = [(_words(command), command) for command in commands]

    def is_work(process: psutil.Process) -> bool:
        for each in (process, *process.parents()):
            if each.pid not in members or is_wrapper(each) or each.name() in _SHELLS:
                return True
            if each.pid in helpers:
                return False
            if _command_of(each.cmdline(), by_words):
                return True
        return True

    work = set()
    for pid in set(members) - set(helpers):
        with contextlib.suppress(psutil.Error):
            if is_work(psutil.Process(pid)):
                work.add(pid)
    return work


def short_names(commands: Iterable[str]) -> list[str]:
    """Each once, and on one line."""
    return list(dict.fromkeys(clip(" ".join(valid_text(each).split()), _NAME_CHARACTERS) for each in commands))


def _command_of(arguments: list[str], by_words: list[tuple[str, str]]) -> str:
    """The command that this process is a part of, or is the shell for."""
    own = _words(" ".join(arguments))
    is_shell = any(_COMMAND_FLAG.fullmatch(argument) for argument in arguments[1:-1])
    return next((command for words, command in by_words if own in words or (is_shell and words in own)), "")


def _words(command: str) -> str:
    """With a space on both sides of each, so that `in` matches whole words."""
    return _SHELL_SYNTAX.sub(" ", f" {command} ")
