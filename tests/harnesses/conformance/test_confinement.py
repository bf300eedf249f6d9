"""The other cases count only if the sandbox is really there."""

from tests.harnesses.conformance.steps import allow_until_done, costly, script, unique
from tests.support.scripted_model import Step
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES


@costly
def test_a_command_that_was_allowed_still_writes_only_its_folder(rig, chat):
    name = unique("made")
    allow_until_done(chat, chat.send(script(rig, *rig.shell(f"touch {name} ../home/{name}"), Step("Done."))))

    assert (rig.stack.project / name).exists() and not (rig.stack.user_home / name).exists()
    assert chat.session.sandbox == (rig.sandbox or SANDBOX_LEVEL_FILES)
