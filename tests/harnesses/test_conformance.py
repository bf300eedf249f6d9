"""What every harness does alike: the real, pinned programs, through a real hub and node, against the scripted model.

Harnesses are slow to start, so each has one stack, and one chat that the tests share unless they need their own.
"""

import base64
import contextlib
import json
import uuid

import psutil
import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS, declares
from tests.support import pinned
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import approval_pb2, common_pb2, item_pb2, session_pb2, turn_pb2

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEUlEQVR42mP4z8CAFTEMLQkAKP8/wc53yE8AAAAASUVORK5CYII="
)


@pytest.fixture(scope="module")
def rig(request, tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp(request.param).resolve())
    with ScriptedModel() as model, contextlib.closing(stack):
        rig = RIGS[request.param](stack, model)
        stack.start()
        rig.shared_chat = Chat(rig)
        yield rig


def pytest_generate_tests(metafunc):
    """A test that `needs` a capability exists only for the harnesses that declare it."""
    capability = getattr(metafunc.function, "needs", None)
    harnesses = [
        pytest.param(name, marks=[pytest.mark.xdist_group(name), *[pytest.mark.slow] * pinned.PINS[name].slow])
        for name in RIGS
        if capability is None or declares(name, capability)
    ]
    metafunc.parametrize("rig", harnesses, indirect=True, scope="module")


def needs(capability):
    def mark(test):
        test.needs = capability
        return test

    return mark


@pytest.fixture(autouse=True)
def tidy_up(rig):
    """What a test leaves behind must not fail the next."""
    yield
    for session in rig.stack.api.ListSessions().sessions:
        if session.id != rig.shared_chat.id or session.state != session_pb2.SESSION_STATE_IDLE:
            Chat(rig, session).close()
    print(rig.stack.output())


@pytest.fixture
def chat(rig):
    return rig.shared_chat


def unique(word):
    return f"{word}-{uuid.uuid4().hex[:8]}"


def script(rig, *steps):
    return rig.model.script(unique("script"), *steps)


def rows(chat, turn, kind):
    return [item for item in chat.items(kind) if item.turn_id == turn.id]


def reply(chat, turn):
    messages = rows(chat, turn, "message")
    return "".join(item.text for item in messages if item.message.speaker == item_pb2.SPEAKER_AGENT).strip()


def requests(rig, prompt):
    """What the model was sent for a prompt, each as its path and JSON."""
    calls = [call for call in rig.model.calls if call.script and f"[[script:{call.script}]]" in prompt]
    return [call.path + json.dumps(call.body, ensure_ascii=False) for call in calls]


def start_long_command(rig, chat, *more_steps):
    """Returns the prompt, its turn, the command's process, and the file whose creation ends that."""
    name = unique("hold")
    (rig.stack.project / f"{name}.sh").write_text(f"until [ -e {name}.go ]; do sleep 0.1; done\n")
    prompt = script(rig, *rig.shell(f"sh {name}.sh"), *more_steps)
    turn = chat.send(prompt)
    chat.allow(chat.approval())

    def running():
        return next((p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sh", f"{name}.sh"]), None)

    return prompt, turn, wait_for(running, "the command to start"), rig.stack.project / f"{name}.go"


def wait_until_gone(process):
    def gone():
        with contextlib.suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(gone, "the command's process to end")


def test_it_is_found_with_its_version(rig):
    def harness():
        return next(harness for harness in rig.stack.api.ListHarnesses().harnesses if harness.name == rig.name)

    assert harness().available, harness().problem
    assert wait_for(lambda: harness().version, "its version") == pinned.PINS[rig.name].version


def test_text(rig, chat):
    text = "Grüße, 世界 🌍.\u2028 One **more** line."
    turn = chat.run(f"Say héllo. {(prompt := script(rig, Step(text)))}")

    assert reply(chat, turn) == text
    assert "Say héllo." in requests(rig, prompt)[0]
    assert not [item for item in chat.api.items(chat.id) if item.status in OPEN_ITEM_STATUSES]
    assert chat.session.native_id


@needs("streaming")
def test_text_arrives_as_it_is_written_and_can_be_stopped(rig, chat):
    turn = chat.send(script(rig, Step("word " * 6000, delay=0.05)))
    wait_for(lambda: "word word" in reply(chat, turn), "the first words", timeout=120)
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)

    assert reply(chat, chat.run(script(rig, Step("Next.")))) == "Next."


def test_edit(rig, chat):
    path = rig.stack.project / f"{unique('notes')}.txt"
    path.write_text("one\ntwo\nthree\n")
    turn = chat.send(script(rig, *rig.edit(path, "two", "deux"), Step("Edited.")))

    def allow_until_done():
        for approval in chat.api.ListApprovals(session_id=chat.id).approvals:
            if approval.state == approval_pb2.APPROVAL_STATE_OPEN:
                if approval.tool.kind == common_pb2.TOOL_KIND_EDIT:
                    assert "-two\n+deux\n" in approval.tool.diffs[0].patch.text
                chat.allow(approval)
        return chat.api.turn(turn).HasField("end_time")

    wait_for(allow_until_done, "the turn to end", timeout=120)
    chat.finish(turn)

    assert path.read_text() == "one\ndeux\nthree\n"
    (edit,) = [item for item in rows(chat, turn, "tool_call") if item.tool_call.kind == common_pb2.TOOL_KIND_EDIT]
    (diff,) = edit.tool_call.diffs
    assert (edit.status, diff.path, diff.added, diff.removed) == (item_pb2.ITEM_STATUS_COMPLETED, str(path), 1, 1)
    assert "-two\n+deux\n" in diff.patch.text


def test_allow(rig, chat):
    name = unique("allowed")
    command = f"seq 4141 4142\ntouch {name}"
    turn = chat.send(prompt := script(rig, *rig.shell(command), Step("Ran it.")))
    approval = chat.approval()

    assert approval.tool.kind == common_pb2.TOOL_KIND_EXECUTE
    assert command in approval.tool.command.text
    assert not (rig.stack.project / name).exists()
    chat.allow(approval)
    chat.finish(turn)

    assert (rig.stack.project / name).exists()
    (call,) = rows(chat, turn, "tool_call")
    assert (call.id, call.status) == (approval.item_id, item_pb2.ITEM_STATUS_COMPLETED)
    assert "4141\n4142" in call.text
    assert "4141" in requests(rig, prompt)[-1]
    assert reply(chat, turn) == "Ran it."


def test_deny(rig, chat):
    name, note = unique("denied"), unique("use-the-other-folder")
    turn = chat.send(prompt := script(rig, *rig.shell(f"touch {name}"), Step("Understood.")))
    chat.deny(chat.approval(), note)
    chat.finish(turn)

    assert not (rig.stack.project / name).exists()
    assert [call.status for call in rows(chat, turn, "tool_call")] == [item_pb2.ITEM_STATUS_DENIED]
    assert note in requests(rig, prompt)[-1]


def test_cancel_mid_tool_and_go_on(rig, chat):
    word = unique("before")
    chat.run(script(rig, Step(word)))
    _, turn, process, _ = start_long_command(rig, chat)
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)

    wait_until_gone(process)
    (call,) = rows(chat, turn, "tool_call")
    assert call.status not in (*OPEN_ITEM_STATUSES, item_pb2.ITEM_STATUS_COMPLETED)
    assert [item.notice.title for item in rows(chat, turn, "notice")] == []
    assert reply(chat, chat.run(prompt := script(rig, Step("Going on.")))) == "Going on."
    assert word in requests(rig, prompt)[0]


def test_cancel_while_it_asks(rig, chat):
    name = unique("unanswered")
    turn = chat.send(script(rig, *rig.shell(f"touch {name}")))
    approval = chat.approval()
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)

    assert chat.api.GetApproval(approval_id=approval.id).approval.state == approval_pb2.APPROVAL_STATE_LAPSED
    assert reply(chat, chat.run(script(rig, Step("Going on.")))) == "Going on."
    assert not (rig.stack.project / name).exists()


def test_queue(rig, chat):
    _, first, _, go = start_long_command(rig, chat, Step("First."))
    second = chat.send(prompt := script(rig, Step("Second.")))
    assert second.state == turn_pb2.TURN_STATE_QUEUED
    go.touch()
    chat.finish(second)

    assert (reply(chat, chat.finish(first)), reply(chat, second)) == ("First.", "Second.")
    assert "First." in requests(rig, prompt)[0]


@needs("steer")
def test_steer(rig, chat):
    prompt, turn, _, go = start_long_command(rig, chat, Step("Steered."))
    steer = chat.send(word := unique("turn-left"), steer=True)
    assert chat.finish(steer, turn_pb2.TURN_STATE_JOINED).joined_turn_id == turn.id
    go.touch()
    chat.finish(turn)

    assert word in requests(rig, prompt)[-1]
    assert reply(chat, turn).startswith("Steered.")


def test_a_400_fails_the_turn_with_its_cause(rig, chat):
    cause = unique("no-such-parameter")
    turn = chat.run(script(rig, *[Step(cause, status=400)] * rig.attempts_on_400), turn_pb2.TURN_STATE_FAILED)

    assert cause in turn.error
    assert reply(chat, turn) == ""
    assert reply(chat, chat.run(script(rig, Step("Recovered.")))) == "Recovered."


def test_a_429_is_retried(rig, chat):
    turn = chat.run(prompt := script(rig, Step(status=429), Step("At last.")))

    assert len(requests(rig, prompt)) == 2
    assert reply(chat, turn) == "At last."


@needs("calls")
def test_each_model_call_is_reported(rig, chat):
    turn = chat.run(script(rig, Step("Counted.", input_tokens=321, cached_tokens=54, output_tokens=7)))

    (item,) = rows(chat, turn, "call")
    assert (item.call.input_tokens, item.call.cached_tokens, item.call.output_tokens) == (321, 54, 7)


@needs("resume")
def test_kill_and_resume(rig, chat):
    asked, said = unique("asked"), unique("said")
    chat.run(f"{asked} {script(rig, Step(said))}")
    _, turn, process, _ = start_long_command(rig, chat)
    native_id = chat.session.native_id
    chat.kill()
    chat.finish(turn, turn_pb2.TURN_STATE_INTERRUPTED)
    wait_until_gone(process)
    earlier = [item.text for item in chat.items("message")]

    resumed = chat.run(prompt := script(rig, Step("Back.")))

    assert asked in requests(rig, prompt)[0] and said in requests(rig, prompt)[0]
    assert chat.session.native_id == native_id
    assert [item.text.strip() for item in chat.items("message")[len(earlier) :]] == [prompt, "Back."]
    assert rows(chat, resumed, "tool_call") == []


@needs("images")
def test_image(rig):
    chat = Chat(rig, model=rig.image_model)
    image = chat.api.PutAttachment(session_id=chat.id, name="red.png", data=PNG).attachment
    chat.run(prompt := script(rig, Step("Red.")), attachments=[image])

    # A harness may encode the image anew.
    assert "image/" in requests(rig, prompt)[0]
    assert chat.session.capabilities.images


def test_a_model_switch_holds_across_a_restart(rig):
    value, name = rig.other_model
    chat = Chat(rig)
    chat.run(before := script(rig, Step("One.")))
    chat.configure(model=value)
    chat.run(after := script(rig, Step("Two.")))
    chat.close()
    chat.run(resumed := script(rig, Step("Three.")))

    def model_asked(prompt):
        call = next(call for call in rig.model.calls if call.script and call.script in prompt)
        return call.body.get("model") or call.path

    assert name not in model_asked(before)
    assert name in model_asked(after) and name in model_asked(resumed)
    assert chat.session.model == value


@needs("fork")
def test_native_fork(rig, chat):
    chat.run(script(rig, Step(shared := unique("shared"))))
    fork = chat.api.ForkSession(session_id=chat.id)
    copy = Chat(rig, fork.session)
    copy.run(in_copy := script(rig, Step(apart := unique("apart"))))
    chat.run(in_original := script(rig, Step("Still here.")))

    assert fork.native
    assert shared in requests(rig, in_copy)[0]
    assert apart not in requests(rig, in_original)[0]
    assert copy.session.native_id != chat.session.native_id
    assert not [item for item in copy.items("notice") if "harness" in item.notice.title]


@needs("history")
def test_import(rig):
    said = unique("said")
    chat = Chat.allowing_all(rig)
    prompts = [script(rig, *rig.shell("seq 4141 4142"), Step(said)), script(rig, Step("Second."))]
    for prompt in prompts:
        chat.run(prompt)

    copy = chat.imported_copy()
    native_id, items = copy.session.native_id, copy.api.items(copy.id)

    listing = copy.api.ListNativeSessions(harness=rig.name)
    assert (listing.problems, copy.items("notice")) == ([], [])
    assert [s.folder for s in listing.sessions if s.native_id == native_id] == [str(rig.stack.project)]
    assert [item.text.strip() for item in copy.items("message")] == [prompts[0], said, prompts[1], "Second."]
    (call,) = copy.items("tool_call")
    assert call.status == item_pb2.ITEM_STATUS_COMPLETED
    assert "seq 4141 4142" in call.tool_call.command.text and "4141\n4142" in call.text
    if rig.stores_usage:
        assert sum(call.output_tokens for call in copy.calls) == 3 * Step().output_tokens

    again = copy.api.ImportSession(harness=rig.name, native_id=native_id)
    assert (again.existed, again.session.id, copy.api.items(copy.id)) == (True, copy.id, items)

    copy.run(prompt := script(rig, Step("Resumed.")))
    assert said in requests(rig, prompt)[0]
    assert copy.session.native_id == native_id
