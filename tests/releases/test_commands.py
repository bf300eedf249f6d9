"""What a release's manual shows of trussctl still parses. No command is run."""

import functools
from pathlib import Path

import pytest
import typer

from tests.releases.commands import command_lines
from truss_clients.cli.main import LazyGroup
from truss_clients.cli.tree import COMMANDS

LISTS = sorted(Path(__file__).parent.glob("*/commands.txt"))


@functools.cache
def command_at(*words):
    return command_at(*words[:-1]).get_command(None, words[-1]) if words else LazyGroup("trussctl", COMMANDS)


def fault_in(line):
    words = []
    try:
        while isinstance(command := command_at(*words), LazyGroup):
            context = command.make_context("trussctl", line)  # which may fill in the group's usual command
            words, line = [*words, *context._protected_args], context.args
        if command is None:
            return "There is no such command."
        command.make_context("trussctl", line)
    except typer.TyperException as error:
        return error.format_message()
    return None


@pytest.mark.parametrize("listed", LISTS, ids=lambda path: path.parent.name)
def test_every_command_line_of_a_release_parses(listed):
    lines = {tuple(line) for line in command_lines(listed.read_text())}
    assert len(lines) > 600
    assert {" ".join(line): fault for line in lines if (fault := fault_in(list(line)))} == {}


@pytest.mark.parametrize("usage", ["task gone", "status [--gone]", "status [--json]\n  --json, -Z", "completion csh"])
def test_a_command_flag_or_choice_that_is_gone_is_noticed(usage):
    assert any(map(fault_in, command_lines(usage)))
