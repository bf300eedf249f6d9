"""Switching the tap, what it keeps, and what it says when it is passed by. conformance/test_tap.py has the figures."""

import json

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.claude import ClaudeRig
from tests.harnesses.rigs.mm import MmRig
from tests.support import fake_agent
from tests.support.refusal import refused
from tests.support.scripted_model import ScriptedModel, Step, ToolCall
from tests.support.waiting import wait_for
from truss_api.errors import Reason


@pytest.fixture
def mm(bare_stack, model):
    rig = MmRig(bare_stack, model)
    bare_stack.start()
    return rig


def tapped(chat, count):
    wait_for(lambda: sum(bool(call.exchange_id) for call in chat.calls) == count, f"{count} tapped calls")
    return chat.calls


def test_it_is_switched_on_in_a_chat_and_shows_where_the_cached_prefix_broke(mm):
    chat, stack = Chat(mm), mm.stack
    chat.run("Remember the walrus.")
    stack.trussctl("session", "set", chat.id, "--tap")
    chat.run("Second.")
    chat.close()
    (stack.project / "AGENTS.md").write_text("Always use tabs.\n")
    chat.run("Third.")

    plain, second, third = tapped(chat, 2)
    with refused(Reason.NOT_FOUND, "did not go through"):
        chat.api.GetCallDetail(session_id=chat.id, call_id=plain.id)
    assert "walrus" in stack.trussctl("session", "call", chat.id, second.id).stdout
    assert "walrus" in stack.trussctl("session", "call", chat.id, "2").stdout
    detail = chat.api.GetCallDetail(session_id=chat.id, call_id=third.id)
    change = detail.change
    assert (change.earlier_call_id, change.broke) == (second.id, True)
    # The rule is put in at the break, before what the agent is told of its sandbox.
    was, now = change.before[change.offset :], change.after[change.offset :]
    assert ("in a sandbox" in was, detail.request[change.kept_parts].text.endswith(was)) == (True, True)
    assert "Always use tabs." in now
    assert "Always use tabs." in detail.request[change.kept_parts].text


@pytest.mark.slow
def test_bodies_are_pruned_or_deleted_and_the_figures_stay(mm):
    stack = mm.stack
    stack.trussctl("harness", "add", "watched", "--base", "mm", "--tap")
    pruned, running = Chat(mm, harness="watched"), Chat(mm, tap=True)
    for chat in (pruned, running):
        chat.run("Hello.")
        tapped(chat, 1)
    pruned.close()
    assert "1 tapped calls" in stack.trussctl("db", "prune", "--tapped", "0s").stdout
    with refused(Reason.NOT_FOUND, "no longer kept"):
        stack.api.GetCallDetail(session_id=pruned.id, call_id=pruned.calls[0].id)
    assert pruned.calls[0].output_tokens == 20
    running.run("Again.")
    assert stack.api.GetCallDetail(session_id=running.id, call_id=tapped(running, 2)[1].id).change.kept_parts > 0
    stack.api.DeleteSession(session_id=running.id)
    assert [part.rows for part in stack.api.GetStorageStats().parts if part.name == "tapped calls"] == [0]


@pytest.mark.slow
def test_otlp_has_a_trace_a_turn_with_the_genai_attributes(mm):
    prompt = mm.model.script("s", Step(status=429), *mm.shell("true"), Step("Done."))
    session_id = mm.stack.trussctl("run", "-H", "mm", "--tap", "--approve", "all", "--detach", prompt).stdout.strip()
    mm.stack.trussctl("session", "wait", session_id)
    (resource,) = json.loads(mm.stack.trussctl("session", "export", session_id, "--format", "otlp").stdout)[
        "resourceSpans"
    ]
    root, refused_call, call, tool, _ = spans = resource["scopeSpans"][0]["spans"]

    assert [span["name"] for span in (root, call, tool)] == ["invoke_agent mm", "chat scripted-1", "execute_tool bash"]
    assert {(span["traceId"], span["parentSpanId"]) for span in spans[1:]} == {(root["traceId"], root["spanId"])}
    assert len(bytes.fromhex(root["traceId"])) == 16
    assert {"key": "gen_ai.usage.input_tokens", "value": {"intValue": "140"}} in call["attributes"]
    assert {"key": "error.type", "value": {"stringValue": "429"}} in refused_call["attributes"]


def test_a_harness_that_goes_round_it_or_cannot_be_tapped_is_named(stack):
    fake_agent.install(stack.api)
    with refused(Reason.UNSUPPORTED, "how to tap fake"):
        stack.api.CreateSession(harness="fake", folder=str(stack.project), tap=True)
    plugin = stack.home.plugins / "deaf"
    plugin.mkdir(parents=True)
    entry = f'[[harness]]\nname = "deaf"\ncommand = {json.dumps(fake_agent.COMMAND)}\ntap.variable = "IGNORED"'
    (plugin / "truss-plugin.toml").write_text(entry)
    stack.api.RescanHarnesses()
    assert "deaf bypassed the model tap" in stack.trussctl("run", "-H", "deaf", "--tap", "hello").stderr


@pytest.mark.slow
def test_claude_codes_own_settings_name_the_upstream_and_a_subagents_calls_are_one_row_each(bare_stack, model):
    with ScriptedModel() as gateway:
        rig = ClaudeRig(bare_stack, model)
        rig.write_json(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": gateway.url}})
        before = (bare_stack.user_home / ".claude/settings.json").read_bytes()
        bare_stack.start()
        inner = gateway.script("inner", Step("Found.", input_tokens=777, output_tokens=7))
        task = {"description": "Look", "prompt": inner, "subagent_type": "general-purpose", "run_in_background": False}
        chat = Chat.allowing_all(rig, tap=True)
        chat.run(gateway.script("outer", Step(tools=[ToolCall("Agent", task)]), Step("Done.")))
        calls = tapped(chat, sum(bool(call.step) for call in gateway.calls))

    assert all(call.exchange_id for call in calls)
    assert [(call.input_tokens, call.output_tokens) for call in calls if call.subagent_id] == [(777, 7)]
    assert not [call for call in model.calls if call.step]
    assert (bare_stack.user_home / ".claude/settings.json").read_bytes() == before
