"""The commands that list and change things, and the contract that all share."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

from tests.clients.driver import exit_status
from tests.support import fake_agent
from tests.support.fake_agent import script
from truss_api.v1 import session_pb2, turn_pb2
from truss_clients.cli.main import LazyGroup
from truss_clients.cli.tree import COMMANDS, Group


def paths(group=COMMANDS, prefix=()):
    for name, member in group.members.items():
        yield from paths(member, (*prefix, name)) if isinstance(member, Group) else [(*prefix, name)]


@pytest.mark.parametrize("path", list(paths()), ids=" ".join)
def test_each_command_has_an_example_that_parses(path):
    command = LazyGroup("trussctl", COMMANDS)
    for name in path:
        command = command.get_command(None, name)
    examples = [line.partition(f"trussctl {' '.join(path)}") for line in command.epilog.splitlines()[2:]]
    assert examples
    for before, found, arguments in examples:
        assert found
        own = arguments.split(" | ")[0].split(" > ")[0].removesuffix(')"' if "$(" in before else "")
        command.make_context(path[-1], shlex.split(own))
    if path[-1] == "list":
        assert {"--json", "-q"} <= {flag for parameter in command.params for flag in parameter.opts}


def test_each_worktree_or_task_command_that_a_message_names_exists():
    root = Path(__file__).parents[2]
    sources = [path.read_text() for side in ("server", "agent", "clients") for path in (root / side).rglob("*.py")]
    named = set(re.findall(r"`trussctl (worktree|task) ([a-z-]+)([^`\n]*)`", "\n".join(sources)))
    assert len(named) > 20
    for group, name, rest in named:
        command = LazyGroup("trussctl", COMMANDS).get_command(None, group).get_command(None, name)
        assert command, (group, name)
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags, name


def test_bad_usage_exits_2_and_an_unknown_id_exits_1(cli):
    assert "'session'" in cli.refusal("sesion", "list", status=2)
    assert "trussctl run --help" in cli.refusal("run", "hello", status=2)
    assert "ask" in cli.refusal("run", "-H", "fake", "--approve", "some", "hello", status=2)
    assert "UTF-8" in cli.refusal("run", "-H", "fake", os.fsdecode(b"\xff"), status=2)
    assert "zzz" in cli.refusal("session", "log", "zzz")


def test_listing_sessions_loads_nothing_heavy(cli):
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import truss_clients.cli.main as m; m.main()"
    )
    command = [sys.executable, "-c", code, "session", "list"]
    done = subprocess.run(command, env=cli.stack.env, capture_output=True, text=True, check=True)
    modules = set(done.stdout.splitlines()[-1].split())
    assert "truss_clients.cli.commands.sessions" in modules
    heavy = {"acp", "mcp", "openai", "textual", "rich.console", "psutil", "pydantic"}
    heavy.add("truss_clients.cli.commands.prompts")
    assert not modules & heavy


def test_the_table_of_sessions_stops_at_the_newest_hundred_and_says_so_but_scripts_get_all(cli):
    made = [cli.api.CreateSession(harness="fake", folder=str(cli.stack.project)).session.id for _ in range(101)]
    table = cli("session", "list")
    assert [line.split()[0] for line in table.stdout.splitlines()[1:]] == made[:0:-1]
    assert "--all" in table.stderr
    assert made[0] in cli.out("session", "list", "--all")
    assert set(made) <= set(cli.out("session", "list", "-q").split())


def test_a_session_is_renamed_set_forked_exported_archived_and_deleted(cli):
    session_id = cli.api.wait_turn(cli.begin("hello")).session_id
    cli("session", "rename", session_id, "[red]界" + "界" * 60)
    terminal = cli.terminal("session", "list", columns=72)
    assert exit_status(terminal) == 0
    assert max(map(cell_len, terminal.before.splitlines())) <= 72
    assert "[red]界" in next(line for line in terminal.before.splitlines() if line.startswith(session_id))

    cli("session", "set", session_id, "--model", "large", "--approve", "none")
    session = cli.api.GetSession(session_id=session_id).session
    assert (session.model, session.approval_mode) == ("large", session_pb2.APPROVAL_MODE_NONE)
    assert "(of small, large)" in cli.out("session", "show", session_id)
    assert "echo: hello" in cli.out("session", "export", session_id, "--format", "markdown")
    assert json.loads(cli.out("session", "export", session_id, "--format", "jsonl").split("\n")[0])["session"]

    fork_id = cli.out("session", "fork", session_id, "--at", "1")
    assert cli.json("session", "show", fork_id)[0]["forkedFrom"] == session_id
    cli("session", "archive", session_id)
    assert {session_id, fork_id} & set(cli.out("session", "list", "-q").split()) == {fork_id}
    assert session_id in [session["id"] for session in cli.json("session", "list", "--all")]
    cli("session", "delete", session_id, fork_id)
    assert cli.sessions() == []


def test_the_queue_is_listed_and_edited(cli):
    running = cli.begin(script({"wait_for": "never"}))
    session_id = running.session_id
    kept, dropped = (cli.api.SendPrompt(session_id=session_id, text=text).turn for text in ("one", "two"))
    assert cli.out("session", "queue", "list", session_id, "-q").split() == [kept.id, dropped.id]
    cli("session", "queue", "edit", session_id, kept.id[:8], "changed")
    cli("session", "queue", "remove", session_id, dropped.id)
    assert "may have started" in cli.refusal("session", "queue", "remove", session_id, running.id)
    assert "steer" in cli.refusal("session", "queue", "steer", session_id, kept.id)
    cli("session", "cancel", session_id)
    cli("session", "wait", session_id)
    states = [cli.api.turn(turn).state for turn in (running, kept, dropped)]
    assert states == [turn_pb2.TURN_STATE_CANCELLED, turn_pb2.TURN_STATE_COMPLETED, turn_pb2.TURN_STATE_CANCELLED]
    assert cli.api.items(session_id)[-1].text == "echo: changed"


def test_harnesses_and_profiles_are_added_and_removed(cli):
    program = cli.folder / "agent"
    program.write_text(f"#!/bin/sh\nexec {shlex.join(fake_agent.COMMAND)}\n")
    program.chmod(0o755)
    key = "sk-" + "0" * 24
    refused = cli.stack.trussctl("harness", "add", "mine", "--env", f"A_KEY={key}", "--", "./agent", check=False)
    assert (refused.returncode, "A_KEY=${" in refused.stderr, key in refused.stderr) == (1, True, False)
    assert cli("harness", "add", "mine", "--env", "B_KEY=${HOME}", "--", "./agent").stdout == "mine\n"
    assert cli.out("run", "-H", "mine", "-C", cli.stack.project, "hi") == "echo: hi"
    assert cli.out("harness", "models", "mine", "-q").split() == ["small", "large"]

    added = cli("harness", "add", "work", "--base", "pi", "--unset", "A_KEY", "--model", "m", "--", "--offline")
    assert "No host can run it" in added.stderr
    profile = next(row["definition"] for row in cli.json("harness", "list") if row["name"] == "work")
    assert [profile[field] for field in ("base", "args", "unsetEnv", "defaultModel")] == [
        "pi",
        ["--offline"],
        ["A_KEY"],
        "m",
    ]
    for name in ("mine", "work"):
        cli("harness", "remove", name)
    listing = cli.out("harness", "rescan")
    assert "To install pi: " in listing
    assert "mine" not in listing


def test_hosts_and_projects(cli):
    session = cli.api.CreateSession(harness="fake", folder=str(cli.folder)).session
    assert cli.out("host", "list", "-q") == session.host_id
    cli("project", "rename", cli.folder.name, "renamed")
    assert [session.project_id, "renamed", str(cli.folder)] in map(str.split, cli.out("project", "list").splitlines())


def test_a_token_acts_in_its_own_role_and_never_as_the_operator(cli):
    (created,) = cli.json("token", "create", "dashboard", "--role", "viewer")
    viewer = {"TRUSS_TOKEN": created["secret"]}
    assert "dashboard (viewer)" in cli.out("status", env=viewer)
    cli.refusal("login-url", env=viewer)
    for command in ("down", "restart"):
        assert "TRUSS_TOKEN" in cli.refusal(command, env=viewer)
    assert cli.api.GetStatus().hub_pid == cli.stack.hub.pid

    assert created["token"]["id"] in cli.out("token", "list", "-q").split()
    cli("token", "rename", created["token"]["id"], "wall screen")
    assert "wall screen" in cli.out("token", "list")
    cli("token", "revoke", created["token"]["id"])
    for secret in (created["secret"], "", "é"):
        assert "token" in cli.refusal("session", "list", env={"TRUSS_TOKEN": secret})
