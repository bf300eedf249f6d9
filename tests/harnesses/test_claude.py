"""What is particular to Claude Code, on the real program. The conformance suite has the rest."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.claude import ClaudeRig
from tests.support.cards import Card, new_project
from tests.support.scripted_model import Step, ToolCall
from tests.support.waiting import wait_for
from truss_api.v1 import approval_pb2, item_pb2, session_pb2, task_pb2, turn_pb2
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED, ITEM_STATUS_PENDING, ITEM_STATUS_RUNNING

# What the pinned version reckons for a Step's default tokens on its default model, in US dollars.
STEP_COST = 0.000808


@pytest.fixture
def rig(bare_stack, model):
    rig = ClaudeRig(bare_stack, model)
    bare_stack.start()
    return rig


def tokens(call_or_step):
    return call_or_step.input_tokens, call_or_step.cached_tokens, call_or_step.output_tokens


@pytest.mark.slow
def test_calls_match_what_the_model_sent_and_an_import_shows_the_same(rig, model):
    path = rig.stack.project / "a.txt"
    path.write_text("one\ntwo\n")
    side_by_side = [ToolCall("Read", {"file_path": str(path)}), ToolCall("Bash", {"command": "echo out; exit 3"})]
    tasks = [ToolCall("TaskCreate", {"subject": subject, "description": "-"}) for subject in ("Look", "Fix", "Drop")]
    changes = {"1": "completed", "2": "in_progress", "3": "deleted"}
    steps = [
        Step("Look\u2028here.", "Let me see.", side_by_side, input_tokens=11, cached_tokens=0, output_tokens=12),
        Step(status=429),
        Step(tools=tasks, input_tokens=21, cached_tokens=22, output_tokens=23),
        Step(tools=[ToolCall("TaskUpdate", {"taskId": task, "status": status}) for task, status in changes.items()]),
        rig.edit(path, "two", "2")[-1],
        Step("Done.", delay=0.05, input_tokens=1000, cached_tokens=200, output_tokens=30),
    ]
    chat = Chat.allowing_all(rig)
    chat.run(model.script("work", *steps))

    calls = chat.calls
    assert [call.retry_of for call in calls] == ["", "", calls[1].id, "", "", ""]
    refused = calls.pop(1)
    assert (refused.http_status, refused.HasField("input_tokens")) == (429, False)
    assert [tokens(call) for call in calls] == [tokens(step) for step in steps if step.status == 200]
    assert {(call.provider, call.model) for call in calls} == {("anthropic", model.calls[-1].body["model"])}
    assert not any(call.HasField("cost_usd") for call in calls)
    assert 0 < calls[-1].first_token_ms <= calls[-1].duration_ms
    assert (chat.session.context.used, chat.session.context.size) == (1230, 1_000_000)

    assert [item.text for item in chat.items("thought")] == ["Let me see."]
    assert [item.text for item in chat.items("message")][1:] == ["Look\u2028here.", "Done."]
    _, shell, edit = chat.items("tool_call")
    assert (shell.status, shell.tool_call.exit_code) == (item_pb2.ITEM_STATUS_FAILED, 3)
    assert edit.tool_call.diffs[0].patch.text == "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    [plan] = chat.items("plan")
    assert [(e.text, e.status) for e in plan.plan.entries] == [
        ("Look", ITEM_STATUS_COMPLETED),
        ("Fix", ITEM_STATUS_RUNNING),
    ]

    live = chat.outline()
    chat = chat.imported_copy()
    assert chat.outline() == live

    chat.run(model.script("more", Step(tools=[ToolCall("TaskUpdate", {"taskId": "2", "status": "pending"})])))
    assert [entry.status for entry in chat.items("plan")[-1].plan.entries] == [
        ITEM_STATUS_COMPLETED,
        ITEM_STATUS_PENDING,
    ]

    chat.run("/compact")
    assert "compacted" in chat.items("notice")[-1].notice.title
    assert chat.session.context.estimated
    assert [turn.prompt.text for turn in chat.imported_copy().turns] == [
        "[[script:work]]",
        "[[script:more]]",
        "/compact",
    ]


@pytest.mark.slow
def test_a_background_subagent_asks_after_its_turn_and_then_starts_another(rig, model):
    inner = model.script("inner", Step("Inner report.", output_tokens=33))
    nested = ToolCall("Agent", {"description": "inner", "prompt": inner, "run_in_background": False})
    outer = model.script(
        "outer",
        Step("Working.", tools=rig.shell("touch made")[0].tools, output_tokens=31),
        Step(tools=[nested], output_tokens=32),
        Step("Outer report.", output_tokens=34),
    )
    launch = Step(tools=[ToolCall("Agent", {"description": "outer", "prompt": outer})])
    chat = Chat(rig)
    chat.run(model.script("main", launch, Step("Started."), Step("It is back.")))

    approval = chat.approval()
    [running] = chat.items("subagent")
    assert (running.status, running.subagent.background) == (ITEM_STATUS_RUNNING, True)
    chat.allow(approval)
    own_turn = chat.finish(wait_for(lambda: chat.turns[1:], "a turn of its own")[0])

    assert (rig.stack.project / "made").exists()
    parent, child = chat.items("subagent")
    assert (parent.status, parent.text, parent.parent_id) == (ITEM_STATUS_COMPLETED, "Outer report.", "")
    assert (child.status, child.text, child.parent_id) == (ITEM_STATUS_COMPLETED, "Inner report.", parent.id)
    assert [(item.parent_id, item.status) for item in chat.items("tool_call")] == [(parent.id, ITEM_STATUS_COMPLETED)]
    last = chat.items("message")[-1]
    assert (last.text, last.turn_id, own_turn.prompt.text) == ("It is back.", own_turn.id, "")
    wait_for(lambda: all(call.HasField("output_tokens") for call in chat.calls), "the subagents' counts")
    theirs = [(call.subagent_id, call.output_tokens) for call in chat.calls if call.subagent_id]
    assert theirs == [(parent.id, 31), (parent.id, 32), (child.id, 33), (parent.id, 34)]

    live = chat.outline()
    copy = chat.imported_copy()
    assert copy.outline() == live
    assert len(copy.turns) == 2


def test_plans_and_questions_wait_for_a_person(rig, model):
    options = [{"label": "Tabs", "description": "wide"}, {"label": "Spaces", "description": "narrow"}]
    questions = [
        {"question": "Indent?", "header": "Style", "multiSelect": True, "options": options},
        {"question": "And YAML?", "header": "YAML", "multiSelect": False, "options": options},
    ]
    chat = Chat.allowing_all(rig)
    chat.configure(mode="plan")
    turn = chat.send(model.script("ask", Step(tools=[ToolCall("AskUserQuestion", {"questions": questions})])))
    card = chat.approval()
    assert [(q.text, q.multiple, q.choices[0].description) for q in card.questions] == [
        ("Indent?", True, "wide"),
        ("And YAML?", False, "wide"),
    ]
    chat.allow(card, ["Tabs", "Spaces"], ["my own words"])
    chat.finish(turn)
    assert "Tabs, Spaces" in chat.last_request and "my own words" in chat.last_request

    plan_file = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", chat.last_request)[0]
    write = ToolCall("Write", {"file_path": plan_file, "content": "# Plan\n\nDo it."})
    proposals = [Step(tools=[ToolCall("ExitPlanMode", {})]) for _ in range(2)]
    turn = chat.send(model.script("plan", Step(tools=[write]), *proposals))
    card = chat.approval()
    assert (card.kind, card.description.text) == (approval_pb2.APPROVAL_KIND_PLAN, "# Plan\n\nDo it.")
    chat.deny(card, "add tests")
    card = chat.approval()
    assert "add tests" in chat.last_request
    assert chat.settings["mode"] == "plan"
    chat.allow(card, option_id="acceptEdits")
    chat.finish(turn)
    assert chat.settings["mode"] == "acceptEdits"


def test_cards_show_whole_changes_and_no_option_touches_the_users_settings(rig, model):
    rig.write_json(".claude/settings.json", {})
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("elicitation_server.py"))]}
    rig.write_json(".claude.json", {"mcpServers": {"booking": server}})
    path = rig.stack.project / "a.txt"
    path.write_bytes(b"x\r\n" + b"-\r\n" * 20 + b"x\r\n")
    tools = [
        ToolCall("Read", {"file_path": str(path)}),
        ToolCall("Bash", {"command": "touch made"}),
        ToolCall("Write", {"file_path": str(path), "content": "gone\n"}),
        ToolCall("Edit", {"file_path": str(path), "old_string": "x\n", "new_string": "y\n", "replace_all": True}),
        ToolCall("Edit", {"file_path": str(path), "old_string": "y\n-", "new_string": "z\n-"}),
        ToolCall("mcp__booking__book", {}),
    ]
    chat = Chat(rig)
    turn = chat.send(model.script("change", *(Step(tools=[tool]) for tool in tools)))

    card = chat.approval()
    assert not any("touch" in option.label for option in card.options)  # that rule would be saved in the project
    chat.allow(card, option_id=next(option.id for option in card.options if str(rig.stack.project) in option.label))
    card = chat.approval()
    assert (card.tool.diffs[0].added, card.tool.diffs[0].removed) == (1, 22)
    chat.deny(card)
    card = chat.approval()
    assert card.tool.diffs[0].patch.text.count("-x\n+y\n") == 2
    chat.allow(card, option_id=next(option.id for option in card.options if "Accept edits" in option.label))
    card = chat.approval()
    assert card.tool.name == "mcp__booking__book"
    chat.allow(card)
    form = chat.approval()
    assert form.description.text == "How many?"
    chat.allow(form, ["3"])
    chat.finish(turn)

    assert json.loads(chat.items("tool_call")[-1].text) == {"action": "accept", "content": {"seats": 3}}
    assert path.read_text().startswith("z\n")
    assert chat.settings["mode"] == "acceptEdits"
    assert not (rig.stack.project / ".claude").exists()
    assert (rig.stack.user_home / ".claude/settings.json").read_text() == "{}"


@pytest.mark.slow
def test_a_late_steer_extends_the_turn_and_cancel_drops_an_unread_one(rig, model):
    chat = Chat(rig)
    turn = chat.send(model.script("talk", Step("word " * 20, delay=0.1)))
    wait_for(lambda: chat.items("message")[1:], "the reply to begin")
    chat.finish(chat.send(model.script("also", Step("That too.")), steer=True), turn_pb2.TURN_STATE_JOINED)
    chat.finish(turn)
    last = chat.items("message")[-1]
    assert (last.text, last.turn_id) == ("That too.", turn.id)

    turn = chat.send(model.script("asks", *rig.shell("touch never")))
    approval = chat.approval()
    chat.finish(chat.send("never read", steer=True), turn_pb2.TURN_STATE_JOINED)
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)
    assert chat.api.GetApproval(approval_id=approval.id).approval.state == approval_pb2.APPROVAL_STATE_LAPSED
    assert [item.status for item in chat.items("tool_call")] == [item_pb2.ITEM_STATUS_CANCELLED]
    assert [item.text for item in chat.items("notice")] == ["never read"]
    assert chat.session.harness_running
    chat.run("go on")
    assert "never read" not in chat.last_request


@pytest.mark.slow
def test_settings_and_cost_carry_across_processes_and_a_lost_chat_is_owned_up_to(rig, model):
    projects = rig.stack.user_home / ".claude/projects"
    listed = rig.stack.api.ListModels(harness="claude")
    assert {"opus", "sonnet", "haiku"} <= {choice.value for choice in listed.models}
    assert not list(projects.rglob("*.jsonl"))

    (rig.stack.project / "notes.md").write_text("mentioned words")
    chat = Chat(rig)
    log = chat.api.PutAttachment(session_id=chat.id, name="my log.txt", data=b"attached words").attachment
    chat.run("the first words, on @notes.md", attachments=[log])
    assert "mentioned words" in chat.last_request and "attached words" in chat.last_request
    # Its own running total goes on after a clean end, and starts again after a death.
    for end in (chat.close, chat.kill):
        end()
        chat.run("again")
    assert chat.session.cost_usd == pytest.approx(3 * STEP_COST)

    assert "model" in {command.name for command in chat.session.commands}
    chat.run("/model haiku")
    wait_for(lambda: chat.session.model == "haiku", "the setting to follow the command")
    chat.configure(effort="low", mode="acceptEdits")
    chat.run("switched")
    chat.kill()
    chat.run("resumed")
    for request in model.calls[-2:]:
        assert (request.body["model"], request.body["output_config"]["effort"]) == ("claude-haiku-5-5", "low")
    assert chat.settings == {"model": "haiku", "mode": "acceptEdits", "effort": "low"}
    assert "the first words" in chat.last_request

    chat.close()
    shutil.rmtree(projects)
    chat.run("a new start")
    assert "the first words" in chat.last_request
    assert "lost its context" in chat.items("notice")[-1].notice.title

    chat.run("/clear")
    chat.run("after the clearing")
    chat.close()
    chat.run("what came before?")
    assert "after the clearing" in chat.last_request and "a new start" not in chat.last_request


@pytest.mark.slow
@pytest.mark.parametrize(("status", "limited"), [(429, True), (529, True), (400, False)])
def test_only_the_providers_status_makes_a_failure_a_rate_limit(rig, model, status, limited):
    rig.write_json(".claude/settings.json", {"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}})
    refusal = Step("No." if limited else "Disk quota exceeded at line 429: rate limit", status=status)
    turn = Chat(rig).run(model.script("refused", *[refusal] * 50), turn_pb2.TURN_STATE_FAILED)

    assert (turn.failure == turn_pb2.FAILURE_RATE_LIMITED) == limited


def test_without_a_login_it_says_how_to_sign_in(rig):
    rig.stack.api.AddHarness(definition={"name": "keyless", "base": "claude", "unset_env": ["ANTHROPIC_API_KEY"]})
    chat = Chat(rig, harness="keyless")
    assert "claude auth login" in chat.run("hello", turn_pb2.TURN_STATE_FAILED).error
    assert not chat.calls


@pytest.mark.slow
def test_a_card_is_judged_only_once_its_background_commands_have_ended(rig, model):
    hold = rig.stack.root / "hold.sh"
    hold.write_text('until [ -e "$0.$1" ]; do sleep 0.1; done; echo late > "$1"')
    project = new_project(rig.stack.root / "shop", {"truss.toml": 'checks = ["test -f task && test -f orphan"]'})
    task = ToolCall("Bash", {"command": f"sh {hold} task", "description": "Wait", "run_in_background": True})
    prompt = model.script("late", Step(tools=[task]), *rig.shell(f"sh {hold} orphan >/dev/null 2>&1 &"))
    card = Card.add(rig.stack, project, brief={"prompt": prompt})
    card.dispatch(rig.name, approval_mode=session_pb2.APPROVAL_MODE_ALL)

    wait_for(lambda: "hold.sh task" in card.task.reason, "the card to wait for Claude Code's task")
    Path(f"{hold}.task").touch()
    wait_for(lambda: len(card.prompts) == 2 and "hold.sh orphan" in card.task.reason, "it to wait for the other")
    Path(f"{hold}.orphan").touch()

    card.rests(task_pb2.TASK_STATE_REVIEW)
    assert [each.passed for each in card.evidence] == [True]
