"""What is particular to pi, on the real program. The conformance suite has the rest."""

import shutil

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.pi import CONTEXT_WINDOW, PRICES, PiRig
from tests.support.scripted_model import Step, ToolCall
from tests.support.waiting import wait_for
from truss_api.v1 import approval_pb2, common_pb2, item_pb2, turn_pb2

OTHER_EXTENSION = """
export default function (pi) {
  pi.registerCommand("survey", {
    description: "Asks in every way",
    handler: async (_args, { ui }) => {
      const answers = [
        await ui.select("Colour?", ["red", "blue"]),
        await ui.confirm("Sure?", "It cannot be undone"),
        await ui.input("Name?"),
        await ui.editor("Notes", "as they were"),
        await ui.input("Dismiss me"),
        await ui.confirm("Too slow", "", { timeout: 1 }),
      ];
      ui.notify(JSON.stringify(answers), "warning");
    },
  });
  pi.registerCommand("later", { handler: async (text) => void setTimeout(() => pi.sendUserMessage(text), 300) });
  pi.registerTool({
    name: "ls",
    description: "Not the built-in one",
    parameters: { type: "object", properties: { depth: { type: "number" } } },
    execute: async () => ({ content: [{ type: "text", text: "listed" }] }),
  });
}
"""


@pytest.fixture
def rig(bare_stack, model):
    rig = PiRig(bare_stack, model)
    bare_stack.start()
    return rig


@pytest.mark.slow
def test_calls_match_what_the_model_sent_and_an_import_shows_the_same(rig, model):
    (rig.stack.project / "a.txt").write_text("one\ntwo\n")
    [edit] = rig.edit("a.txt", "two", "2")
    failing = ToolCall("bash", {"command": "echo out; exit 3"}, id="call_0")
    reading = ToolCall("read", {"path": "a.txt"}, id="call_0")
    steps = [
        Step("Look\u2028here.", "Let me see.", [failing], input_tokens=11, cached_tokens=0, output_tokens=12),
        Step(status=429),
        Step(tools=[reading], input_tokens=21, cached_tokens=22, output_tokens=23),
        edit,
        Step("Done.", delay=0.05, input_tokens=1000, cached_tokens=200, output_tokens=30),
    ]
    chat = Chat.allowing_all(rig)
    chat.run(model.script("work", *steps))

    calls = chat.calls
    assert [call.http_status for call in calls] == [200, 429, 200, 200, 200]
    assert [call.retry_of for call in calls] == ["", "", calls[1].id, "", ""]
    refused = calls.pop(1)
    assert "scripted 429" in refused.error
    assert not refused.HasField("input_tokens") and not refused.HasField("cost_usd")
    for call, step in zip(calls, [step for step in steps if step.status == 200], strict=True):
        counts = {"input": step.input_tokens, "cacheRead": step.cached_tokens, "output": step.output_tokens}
        assert [call.input_tokens, call.cached_tokens, call.output_tokens] == list(counts.values())
        assert call.cost_usd == pytest.approx(sum(PRICES[part] * count for part, count in counts.items()) / 1e6)
        assert (call.provider, call.model) == ("scripted", "scripted-1")
    assert 0 < calls[-1].first_token_ms <= calls[-1].duration_ms
    assert chat.session.cost_usd == pytest.approx(sum(call.cost_usd for call in calls))
    assert chat.session.context == common_pb2.ContextUse(used=1230, size=CONTEXT_WINDOW)

    assert [item.text for item in chat.items("thought")] == ["Let me see."]
    assert [item.text for item in chat.items("message")][1:] == ["Look\u2028here.", "Done."]
    shell, read, _ = chat.items("tool_call")
    assert (shell.status, shell.tool_call.exit_code) == (item_pb2.ITEM_STATUS_FAILED, 3)
    assert (read.status, read.text) == (item_pb2.ITEM_STATUS_COMPLETED, "one\ntwo\n")
    assert [item.approval.tool.name for item in chat.items("approval")] == ["bash", "edit"]

    live = chat.outline()
    chat = chat.imported_copy()
    assert chat.outline() == live

    chat.run("/compact keep the file names")
    assert "keep the file names" in chat.last_request
    assert "compacted from 1,230 tokens" in chat.items("notice")[-1].notice.title
    assert chat.session.context.estimated
    assert len(chat.calls) == len(steps) + 1


@pytest.mark.slow
def test_a_card_shows_the_whole_change_before_it_happens(rig, model):
    old, lines = rig.stack.project / "old.txt", rig.stack.project / "lines.txt"
    old.write_text("precious\n")
    lines.write_text("".join(f"line {number}\n" for number in range(1, 31)))
    edits = [{"oldText": "line 3\n", "newText": "three\n"}, {"oldText": "line 28\n", "newText": ""}]
    question = {"question": "Which?", "options": [{"label": "A"}, {"label": "B"}], "multiSelect": True}
    tools = [
        ToolCall("write", {"path": "@old.txt", "content": "new\n"}),
        ToolCall("edit", {"path": "lines.txt", "edits": edits}),
        ToolCall("ask_operator", {"questions": [question, {"question": "Why?"}]}),
    ]
    chat = Chat(rig)
    turn = chat.send(model.script("change", Step(tools=tools)))

    overwrite = chat.approval()
    [diff] = overwrite.tool.diffs
    assert (diff.path, diff.patch.text) == (str(old), "@@ -1,1 +1,1 @@\n-precious\n+new\n")
    chat.deny(overwrite, "keep that file")
    edit = chat.approval()
    [diff] = edit.tool.diffs
    assert (diff.added, diff.removed, diff.patch.text.count("@@ -")) == (1, 2, 2)
    assert " line 27\n-line 28\n line 29\n" in diff.patch.text
    assert "three" not in lines.read_text()
    chat.allow(edit)
    asked = chat.approval()
    assert asked.kind == approval_pb2.APPROVAL_KIND_QUESTION
    chat.allow(asked, ["A", "B"], ["no reason"])
    chat.finish(turn)

    assert old.read_text() == "precious\n"
    assert "three" in lines.read_text()
    assert all(said in chat.last_request for said in ("keep that file", "A, B", "no reason"))
    assert chat.imported_copy().items("tool_call")[0].status == item_pb2.ITEM_STATUS_DENIED


def test_cancel_leaves_nothing_open_or_queued(rig, model):
    chat = Chat(rig)
    turn = chat.send(model.script("slow", *rig.shell("echo so far; sleep 600")))
    chat.allow(chat.approval())
    wait_for(lambda: chat.items("tool_call")[0].text == "so far\n", "the output to stream")
    chat.finish(chat.send("never read", steer=True), turn_pb2.TURN_STATE_JOINED)
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)
    assert [item.text for item in chat.items("notice")] == ["never read"]

    turn = chat.send(model.script("asks", *rig.shell("touch never")))
    approval = chat.approval()
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)
    assert chat.api.GetApproval(approval_id=approval.id).approval.state == approval_pb2.APPROVAL_STATE_LAPSED
    assert chat.session.harness_running

    chat.run("go on")
    assert "never read" not in chat.last_request
    assert not (rig.stack.project / "never").exists()
    assert [item.status for item in chat.items("tool_call")] == [item_pb2.ITEM_STATUS_CANCELLED] * 2
    assert len(chat.calls) == len(model.calls) == 3


@pytest.mark.slow
def test_another_extension_can_ask_tell_and_start_a_turn(rig, model):
    extensions = rig.stack.user_home / ".pi/agent/extensions"
    extensions.mkdir()
    (extensions / "other.js").write_text(OTHER_EXTENSION)
    chat = Chat(rig)
    turn = chat.send("/survey")
    for values in (["blue"], ["Yes"], ["Ada"], []):
        chat.allow(chat.approval(), values)
    chat.deny(chat.approval())
    chat.finish(turn)
    [notice] = [item.notice for item in chat.items("notice") if item.notice.title.startswith("[")]
    assert notice.title == '["blue",true,"Ada","as they were",null,false]'
    assert notice.level == item_pb2.NOTICE_LEVEL_WARNING
    assert {"compact", "survey"} <= {command.name for command in chat.session.commands}
    wait_for(lambda: not chat.session.open_approvals, "the last dialog to expire")

    chat.run("/later " + model.script("own", Step(tools=[ToolCall("ls", {"depth": 2})]), Step("By myself.")))
    approval = chat.approval()
    assert (approval.tool.name, approval.tool.input.text) == ("ls", '{\n  "depth": 2\n}')
    chat.allow(approval)
    assert not chat.finish(chat.turns[-1]).prompt.text
    assert chat.items("message")[-1].text == "By myself."


@pytest.mark.slow
def test_settings_outlive_the_process_and_a_lost_chat_is_owned_up_to(rig, model):
    sessions = rig.stack.user_home / ".pi/agent/sessions"
    listed = rig.stack.api.ListModels(harness="pi")
    assert [choice.value for choice in listed.models] == ["scripted/scripted-1", "scripted/scripted-2"]
    assert listed.default_model == "scripted/scripted-1"
    assert not list(sessions.rglob("*.jsonl"))

    (rig.stack.project / "notes.md").touch()
    chat = Chat(rig)
    chat.run("the first words, on @notes.md")
    assert str(rig.stack.project / "notes.md") in chat.last_request
    chat.configure(model="scripted/scripted-2", thinking="high")
    chat.run("switched")
    chat.kill()
    chat.run("resumed")
    for request in model.calls[-2:]:
        assert (request.body["model"], request.body["reasoning_effort"]) == ("scripted-2", "high")
    assert "the first words" in chat.last_request

    fork = Chat(rig, chat.api.ForkSession(session_id=chat.id).session)
    chat.close()
    shutil.rmtree(sessions)
    for orphan in (fork, chat):
        orphan.run("who am I?")
        assert "the first words" in orphan.last_request
        assert "lost its context" in orphan.items("notice")[-1].notice.title


@pytest.mark.slow
def test_only_the_providers_status_makes_a_failure_a_rate_limit(rig, model):
    rig.write_json(".pi/agent/settings.json", {"defaultProvider": "scripted", "retry": {"enabled": False}})
    chat = Chat(rig)
    refusals = [Step("No.", status=429), Step("Disk quota exceeded at line 429", status=400), Step("No.", status=529)]
    turns = [chat.run(model.script(f"s{n}", step), turn_pb2.TURN_STATE_FAILED) for n, step in enumerate(refusals)]

    assert [turn.failure == turn_pb2.FAILURE_RATE_LIMITED for turn in turns] == [True, False, True]
    assert not chat.run("Better now?").failure


def test_without_a_provider_it_says_how_to_sign_in(rig):
    shutil.rmtree(rig.stack.user_home / ".pi")
    chat = Chat(rig)
    assert "pi auth login" in chat.run("hello", turn_pb2.TURN_STATE_FAILED).error
    assert not chat.session.model
