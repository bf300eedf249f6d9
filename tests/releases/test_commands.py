"""What a release's manual shows of trussctl still parses, and gives what that release gave."""

import functools
import gzip
import json
import re
from pathlib import Path

import pytest
import typer

from tests.releases.commands import command_lines
from tests.releases.record import RECORD
from tests.releases.recording import differences
from tests.releases.scenario import NOT_PLAYED, play
from truss_clients.cli.main import LazyGroup
from truss_clients.cli.tree import COMMANDS

LISTS = sorted(Path(__file__).parent.glob("*/commands.txt"))
RECORDS = sorted(Path(__file__).parent.glob(f"*/{RECORD}"))
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"


def without_geminis_history(rows):
    return [
        row | {"capabilities": row["capabilities"] | {"history": None}} if row["name"] == "gemini" else row
        for row in rows
    ]


# Each change since 0.1.0, by the words of its upgrade step: its command, and what is then left of that one's rows.
UPGRADES = {
    "| script `budget list` |": (
        "budget list --json",
        lambda rows: [row for row in rows if row["targetId"] or row["scope"] != "BUDGET_SCOPE_TASK"],
    ),
    "and every fork a title of its own |": (
        "session list --all --json",
        lambda rows: [row | {"title": row["title"].removesuffix(" (fork)")} for row in rows],
    ),
    "| read Gemini CLI's `capabilities.history` in `harness list`": ("harness list --json", without_geminis_history),
    " or `harness rescan` |": ("harness rescan --json", without_geminis_history),
    "| match the `summary` of a timeline entry |": (
        "timeline --task {card} --kind task --json",
        lambda rows: [row | {"summary": bool(row["summary"])} for row in rows],
    ),
}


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


def record_of(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def upgraded(record):
    return record | {line: record[line] | {"stdout": left(record[line]["stdout"])} for line, left in UPGRADES.values()}


def test_the_record_has_every_command_of_0_1_0():
    usages = re.findall(r"^([a-z][a-z-]*(?: [a-z][a-z-]*(?= |$))*)", LISTS[0].read_text(), re.MULTILINE)
    lines = record_of(LISTS[0].with_name(RECORD))
    assert len(usages) > 150
    assert {usage for usage in usages if not any(f"{line} ".startswith(f"{usage} ") for line in lines)} == NOT_PLAYED


def test_a_field_may_be_added_but_not_changed_or_lost():
    old = {"status": 0, "stdout": [{"id": "<card>", "title": "A", "labels": ["x"]}]}
    new = {"status": 1, "stdout": [{"id": "<card>", "labels": ["x", "y"], "more": True}]}
    assert [path for path, *_ in differences(old, new)] == ["/status", "/stdout/0/title", "/stdout/0/labels"]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_every_command_gives_what_each_release_gave(bare_stack):
    today = play(bare_stack).record
    assert [step for step in UPGRADES if step not in CHANGELOG.read_text()] == []
    for path in RECORDS:
        pair = (record_of(path), today)
        found = differences(*(map(upgraded, pair) if path.parent.name == "0.1.0" else pair))
        assert not (faults := [f"{where}: was {old!r}, is {new!r}" for where, old, new in found]), "\n".join(faults)
