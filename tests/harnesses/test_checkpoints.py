"""Checkpoints need nothing of a harness, so one that is quick to start stands for them all outside the slow tests."""

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.support.checkout import Checkout
from tests.support.scripted_model import Step, ToolCall
from tests.support.waiting import wait_for


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name != "pi")) for name in RIGS])
def test_a_turn_is_restored_and_the_model_hears_of_it(bare_stack, model, name):
    rig = RIGS[name](bare_stack, model)
    bare_stack.start()
    project = Checkout(bare_stack.project).init({"notes.txt": "old\n"})
    chat = Chat.allowing_all(rig)
    chat.run(model.script("edit", *rig.edit(project / "notes.txt", "old", "new"), Step("Done.")))
    (item,) = chat.items("checkpoint")
    assert "notes.txt" in [file.path for file in item.checkpoint.files]
    assert "-old\n+new\n" in bare_stack.trussctl("session", "diff", chat.id).stdout
    bare_stack.trussctl("session", "restore", chat.id)
    assert (project / "notes.txt").read_text() == "old\n"
    chat.run(model.script("again", Step("Noted.")))
    assert any("the user restored the files" in str(call.body) for call in model.calls)


@pytest.mark.slow
def test_a_turn_that_the_harness_starts_is_taken_back_too(bare_stack, model):
    rig = RIGS["claude"](bare_stack, model)
    project = Checkout(bare_stack.start().project).init({"notes.txt": "old\n"})
    inner = model.script("inner", *rig.shell("touch ../reported"), Step("Report."))
    launch = Step(tools=[ToolCall("Agent", {"description": "inner", "prompt": inner})])
    chat = Chat(rig)
    first = chat.run(model.script("main", launch, Step("Started."), *rig.shell("touch made"), Step("Done.")))
    chat.allow(chat.approval())
    own_turn = wait_for(lambda: chat.turns[1:], "a turn of its own")[0]
    wait_for(lambda: own_turn.id in bare_stack.trussctl("session", "checkpoints", chat.id).stdout, "its snapshot")
    chat.allow(chat.approval())
    chat.finish(own_turn)
    assert [file.path for item in chat.items("checkpoint") for file in item.checkpoint.files] == ["made"]
    bare_stack.trussctl("session", "restore", chat.id, first.id)
    assert project.contents().keys() == {"notes.txt"}
