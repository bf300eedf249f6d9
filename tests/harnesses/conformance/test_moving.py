"""A chat outlives its process, and moves into Truss and out of it."""

import pexpect
import pytest

from tests.harnesses import manual
from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import (
    costly,
    needs,
    requests,
    rows,
    script,
    start_long_command,
    unique,
    wait_until_gone,
)
from tests.support.scripted_model import Step
from truss_api.v1 import item_pb2, turn_pb2


@needs("Resume")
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


@needs("Native fork")
@costly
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


@pytest.mark.slow
@needs("Import")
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
    calls_counted = 3 if manual.CAPABILITIES[rig.name]["Imported usage"] else 0
    assert sum(call.output_tokens for call in copy.calls) == calls_counted * Step().output_tokens

    again = copy.api.ImportSession(harness=rig.name, native_id=native_id)
    assert (again.existed, again.session.id, copy.api.items(copy.id)) == (True, copy.id, items)

    copy.run(prompt := script(rig, Step("Resumed.")))
    assert said in requests(rig, prompt)[0]
    assert copy.session.native_id == native_id


@needs("Own terminal")
@costly
@pytest.mark.usefixtures("end_daemons")
def test_the_native_command_continues_the_chat(rig, chat):
    chat.run(script(rig, Step(said := unique("said"))))
    chat.close()
    printed = rig.stack.trussctl("session", "native", chat.id).stdout.strip()
    prompt = script(rig, Step("In the terminal."))
    env = rig.stack.env | {"TERM": "xterm-256color"}
    shell = ["-c", rig.with_prompt(printed, prompt)]

    with pexpect.spawn("/bin/sh", shell, cwd=rig.stack.user_home, env=env, timeout=120) as terminal:
        terminal.expect_exact("terminal.")

    assert said in requests(rig, prompt)[0]
