"""What is particular to Hermes, on the real program. The conformance suite has the rest."""

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.acp import HermesRig
from tests.support.scripted_model import Step
from truss_api.v1 import approval_pb2, item_pb2


@pytest.mark.slow
def test_a_card_that_is_left_for_a_minute_expires_and_nothing_runs(bare_stack, model):
    rig = HermesRig(bare_stack, model)
    bare_stack.start()
    chat = Chat(rig)
    chat.run(model.script("wait", *rig.shell("touch late"), Step("No answer came.")))

    assert [item.approval.state for item in chat.items("approval")] == [approval_pb2.APPROVAL_STATE_EXPIRED]
    assert [item.status for item in chat.items("tool_call")] == [item_pb2.ITEM_STATUS_DENIED]
    assert not (bare_stack.project / "late").exists()
    assert "expired" in bare_stack.trussctl("session", "log", chat.id).stdout.lower()
