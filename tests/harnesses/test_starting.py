"""What a harness is started with, and what is said when it cannot be."""

import json
import os
import shlex
import shutil
import sys

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.claude import ClaudeRig
from tests.harnesses.rigs.pi import PiRig
from tests.support.scripted_model import ScriptedModel, Step
from truss_agent.harnesses.catalog.environment import loopback_exempt
from truss_api.v1 import turn_pb2


def stand_in(stack, name, version):
    """A program too old to do more than say so."""
    (stack.bin / name).unlink(missing_ok=True)
    (stack.bin / name).write_text(f"#!/bin/sh\necho {shlex.quote(version)}\n")
    (stack.bin / name).chmod(0o755)


def doctor_on(stack, name):
    findings = map(json.loads, stack.trussctl("doctor", "--json", check=False).stdout.splitlines())
    return next((each["result"], each["detail"]) for each in findings if each["check"] == name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rig_type", "program", "version", "cause"),
    [
        (ClaudeRig, "claude", "2.1.99 (Claude Code)", "needs Claude Code 2.1.219 or later"),
        (PiRig, "pi", "0.98.12", "needs pi 0.99 or later"),
        (PiRig, "node", "v20.19.5", "needs node 22.19 or later"),
    ],
)
def test_one_that_is_too_old_is_named_with_its_cure(bare_stack, model, rig_type, program, version, cause):
    rig = rig_type(bare_stack, model)
    stand_in(bare_stack, program, version)
    stack = bare_stack.start()

    refusal = stack.trussctl("run", "-H", rig.name, "hi", check=False).stderr
    assert cause in refusal and ("npm install -g" in refusal or "Install a newer node" in refusal)
    result, detail = doctor_on(stack, rig.name)
    assert result == "warn" and cause in detail

    rig.install()
    chat = Chat(rig)
    chat.run("It was updated.")
    chat.close()
    stand_in(stack, program, version)
    assert cause in chat.run("And then downgraded.", turn_pb2.TURN_STATE_FAILED).error


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs a mount namespace")
def test_claude_code_runs_under_a_companys_list_of_mcp_servers(bare_stack, model, monkeypatch):
    rig, etc = ClaudeRig(bare_stack, model), bare_stack.root / "etc"
    (policy := etc / "claude-code/managed-mcp.json").parent.mkdir(parents=True)
    policy.write_text('{"mcpServers": {}}')
    shutil.copy("/etc/passwd", etc)
    bare_stack.start_hub()
    unshare = [shutil.which("unshare"), "--mount", *["--map-root-user"] * bool(os.geteuid())]
    with_own_etc = [*unshare, "sh", "-c", f'{shutil.which("mount")} --bind "$0" /etc && exec "$@"', etc]
    node = bare_stack.command_of("truss-node")
    monkeypatch.setattr(bare_stack, "command_of", lambda _: [*with_own_etc, *node])
    bare_stack.start_node()

    (bare_stack.project / "TRUSS.md").write_text("Amounts are cents.")
    chat = Chat(rig)
    chat.run("Hello.")
    assert "Amounts are cents." in chat.last_request
    [notice] = chat.items("notice")
    result, detail = doctor_on(bare_stack, "claude")
    assert result == "warn" and notice.text in detail and "managed-mcp.json" in detail

    cure = notice.text.partition("there, as ")[2].rstrip(".")
    policy.write_text(f'{{"mcpServers": {{{cure}}}}}')
    chat = Chat.allowing_all(rig)
    chat.run("Hello.")
    chat.run(model.script("file", *rig.truss("file_todo", title="Filed"), Step("Done.")))
    assert [todo.title for todo in bare_stack.api.ListTodos().todos] == ["Filed"] and not chat.items("notice")


@pytest.mark.slow
def test_claude_code_starts_in_the_mode_that_asks_unless_the_person_chose_another(bare_stack, model):
    rig = ClaudeRig(bare_stack, model)
    api = bare_stack.start().api
    # Started as its editor extension starts it, it has the default that some accounts have everywhere.
    env = {"CLAUDE_CODE_ENTRYPOINT": "claude-vscode", "ANTHROPIC_AUTH_TOKEN": "dummy"}
    eager = {"name": "eager", "base": "claude", "env": env}

    def mode(**choice):
        chat = Chat(rig, harness="eager")
        if choice:
            chat.configure(**choice)
        chat.run("Hello.")
        chat.close()
        return chat.settings["mode"]

    api.AddHarness(definition=eager)
    assert (mode(), mode(mode="plan")) == ("default", "plan")
    api.AddHarness(definition=eager | {"args": ["--permission-mode", "auto"]})
    assert mode() == "auto"
    api.AddHarness(definition=eager)
    rig.write_json(".claude/settings.json", {"permissions": {"defaultMode": "acceptEdits"}})
    assert mode() == "acceptEdits"


@pytest.mark.slow
@pytest.mark.parametrize("rig_type", [PiRig, ClaudeRig])
def test_a_proxy_in_the_harnesss_own_settings_gets_no_call_to_truss(bare_stack, model, rig_type):
    rig = rig_type(bare_stack, model)
    with ScriptedModel() as proxy:
        rig.write_json(".pi/agent/settings.json", {"defaultProvider": "scripted", "httpProxy": proxy.url})
        rig.write_json(".claude/settings.json", {"env": {"HTTP_PROXY": proxy.url, "no_proxy": "corp.invalid"}})
        api = bare_stack.start().api
        Chat(rig).run(model.script("file", *rig.truss("file_todo", title="Filed"), Step("Done.")))

        assert [todo.title for todo in api.ListTodos().todos] == ["Filed"] and not proxy.calls


@pytest.mark.slow
def test_settings_that_claude_code_does_without_do_not_keep_it_from_starting(bare_stack, model):
    rig = ClaudeRig(bare_stack, model)
    bare_stack.start()
    for text in ('{"env": null}', '{"env": {},}', "\ufeff{}\r\n"):
        (bare_stack.user_home / ".claude/settings.json").write_text(text)
        assert Chat(rig).run("Hello.").state == turn_pb2.TURN_STATE_COMPLETED


@pytest.mark.parametrize(
    ("env", "exempt"),
    [
        ({}, "127.0.0.1,localhost,::1"),
        ({"NO_PROXY": "corp.invalid, localhost"}, "corp.invalid,localhost,127.0.0.1,::1"),
        ({"no_proxy": "*"}, "*"),
    ],
)
def test_the_persons_own_exemptions_stay(env, exempt):
    assert loopback_exempt(env) == {"NO_PROXY": exempt, "no_proxy": exempt}
