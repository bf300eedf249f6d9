"""Each agent starts in a mode that asks the person, unless their own settings or choice say otherwise."""

import json

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import allow_until_done, script
from tests.harnesses.puppet import SESSION_ID
from tests.harnesses.rigs.rig import calling
from tests.support.scripted_model import Step
from truss_agent.harnesses.acp.starting import opencode_asking
from truss_api.v1.turn_pb2 import TURN_STATE_FAILED

CODEX_MODES = ("read-only", "workspace-write", "agent", "agent-full-access", "own-profile")
STARTING_MODES = {"hermes": "default", "opencode": "build", "gemini": "default", "codex": "workspace-write"}


def asked_about(chat, *steps):
    return [each.tool for each in allow_until_done(chat, chat.send(script(chat.rig, *steps, Step("Done."))))]


@pytest.mark.slow
def test_with_no_settings_the_person_is_asked_and_no_second_model_is(real):
    chat = Chat(real)
    turn = chat.send(script(real, *real.shell("touch made")))
    chat.approval()

    assert chat.settings.get("mode") == STARTING_MODES.get(real.name)
    assert not [call for call in real.model.calls if not call.script and "touch made" in json.dumps(call.body)]
    assert not (real.stack.project / "made").exists() and not chat.api.turn(turn).HasField("end_time")


@pytest.mark.slow
@pytest.mark.parametrize("real", ["hermes"], indirect=True)
def test_hermes_follows_its_own_settings_and_a_companys(real):
    file = real.stack.user_home / ".hermes/config.yaml"
    usual = json.loads(file.read_text())
    real.write_json(file, usual | {"approvals": {"mode": "off"}})
    assert asked_about(Chat(real), *real.shell("true")) == []

    real.write_json(file, usual)
    real.write_json("company/config.yaml", {"model": {"default": "scripted-2"}})
    managed = {"HERMES_MANAGED_DIR": str(real.stack.user_home / "company")}
    real.stack.api.AddHarness(definition={"name": "work", "base": "hermes", "env": managed})
    chat = Chat(real, harness="work")
    chat.run("Hello.")
    assert chat.session.model.endswith("scripted-2")
    assert ["second model" in item.notice.title for item in chat.items("notice")] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("real", ["opencode"], indirect=True)
def test_opencode_asks_about_what_its_settings_leave_open_behind_the_tap_too(real):
    real.write_json(".config/opencode/opencode.jsonc", {"permission": {"bash": "allow"}})
    (file := real.stack.project / "a.txt").write_text("old\n")
    subagent = script(real, *real.edit(file, "new", "newer"), Step("Edited."))
    task = calling("task", description="Edit it", prompt=subagent, subagent_type="general")

    asked = asked_about(Chat(real, tap=True), *real.shell("true"), *real.edit(file, "old", "new"), *task)

    assert [bool(tool.diffs) for tool in asked] == [True, False]
    assert file.read_text() == "newer\n"


def test_no_rule_of_the_persons_for_opencode_is_overruled():
    def rules(**resolved):
        return {name: set(each["permission"]) for name, each in opencode_asking(resolved, "").get("agent", {}).items()}

    assert rules(permission={"*": "allow"}) == {}
    agents = {"build": {"permission": {"edit": "deny"}}, "mine": {"mode": "primary"}, "helper": {"mode": "subagent"}}
    assert rules(permission={"bash": {"rm *": "deny"}, "web*": "deny"}, agent=agents) == {
        "build": {"task"},
        "plan": {"task"},
        "mine": {"edit", "task"},
    }


def codex_modes(current):
    return {"currentModeId": current, "availableModes": [{"id": name, "name": name} for name in CODEX_MODES]}


def codex_chat(agent, folder, settings, **env):
    (folder / "config.toml").write_text(settings)
    definition = {"name": agent.name, "command": agent.command, "base": "codex"}
    agent.stack.api.AddHarness(definition=definition | {"env": {"CODEX_HOME": str(folder), **env}})
    return Chat(agent)


@pytest.mark.parametrize(
    ("settings", "env", "chosen", "starts_in", "ends_in"),
    [
        ("", {}, "", "agent", "workspace-write"),
        ('approval_policy = "never"', {}, "", "agent", "workspace-write"),
        ('profile = "safe"\nprofiles.safe.sandbox_mode = "read-only"', {}, "", "agent", "read-only"),
        ('approval_policy = "never"\nsandbox_mode = "danger-full-access"', {}, "", "agent", "agent-full-access"),
        ("", {"CODEX_CONFIG": '{"approvals_reviewer": "auto_review"}'}, "", "agent", "agent"),
        ("", {"INITIAL_AGENT_MODE": "agent"}, "", "agent", "agent"),
        ("", {}, "agent", "agent", "agent"),
        ("", {}, "no-longer-offered", "agent", "workspace-write"),
        ("", {}, "", "own-profile", "own-profile"),
    ],
)
def test_the_mode_of_codexs_first_prompt(unregistered, tmp_path, settings, env, chosen, starts_in, ends_in):
    agent, mode = unregistered, starts_in
    chat = codex_chat(agent, tmp_path, settings, **env)
    if chosen:
        chat.configure(mode=chosen)
    chat.send("Go.")
    agent.connect()
    agent.serve("session/new", sessionId=SESSION_ID, modes=codex_modes(mode))
    while (request := agent.receive())["method"] == "session/set_mode":
        mode = request["params"]["modeId"]
        agent.send(id=request["id"], result={})

    assert (request["method"], mode) == ("session/prompt", ends_in)


def test_a_mode_that_was_never_left_is_not_kept_as_a_choice(unregistered, tmp_path):
    agent, chat = unregistered, codex_chat(unregistered, tmp_path, "")
    turn = chat.send("Go.")
    agent.connect()
    agent.serve("session/new", sessionId=SESSION_ID, modes=codex_modes("agent"))
    agent.refuse("session/set_mode", "Not now")

    assert "Not now" in chat.finish(turn, TURN_STATE_FAILED).error
    assert "mode" not in chat.settings


def test_settings_that_cannot_be_read_start_nothing(unregistered, tmp_path):
    turn = codex_chat(unregistered, tmp_path, "sandbox_mode = ").run("Go.", TURN_STATE_FAILED)

    assert "own settings cannot be read" in turn.error
