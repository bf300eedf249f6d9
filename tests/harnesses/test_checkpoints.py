"""Checkpoints need nothing of a harness, so one that is quick to start stands for them all outside the slow tests."""

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.support.checkout import Checkout
from tests.support.scripted_model import Step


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
