"""A fork at an earlier turn, and one that is handed over, on every harness."""

from pathlib import Path

import pytest

from tests.harnesses import manual
from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import PNG, needs, requests, script, unique
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.scripted_model import Step
from truss_api import prefaces


@pytest.mark.slow
def test_a_fork_at_an_earlier_turn_works_in_its_own_worktree(rig):
    project = new_project(rig.stack.user_home / unique("forked"))
    chat = Chat.allowing_all(rig, folder=project.root)
    kept, later = unique("kept"), unique("later")
    chat.run(script(rig, *rig.shell("sh -c 'echo 1 > file'"), Step(kept)))
    chat.run(script(rig, *rig.shell("sh -c 'echo 2 > file'"), Step(later)))

    forked = chat.api.ForkSession(session_id=chat.id, at_turn=1)
    fork = Chat(rig, forked.session)
    fork.run(prompt := script(rig, *rig.shell("cp file seen"), Step("Copied.")))

    sent = requests(rig, prompt)[0]
    assert kept in sent and later not in sent and f"now works in {forked.session.folder}" in sent
    assert Path(forked.session.folder, "seen").read_text() == "1\n" and not (project / "seen").exists()
    assert forked.native == manual.CAPABILITIES[rig.name]["Native rewind"]
    assert [item.notice.title for item in fork.items("notice") if "lost its context" in item.notice.title] == []
    assert (prefaces.RECORD_START not in sent) == forked.native


@pytest.mark.slow
@needs("Images")
def test_a_handoff_brings_images_and_does_not_title_the_stored_chat(rig):
    api = rig.stack.api
    source = api.CreateSession(harness=fake_agent.install(api, unique("fake")), folder=str(rig.stack.project)).session
    image = api.PutAttachment(session_id=source.id, name="red.png", data=PNG).attachment
    api.wait_turn(api.SendPrompt(session_id=source.id, text="Look at this.", attachments=[image]).turn)

    fork = Chat(rig, api.ForkSession(session_id=source.id, harness=rig.name, model=rig.image_model).session)
    fork.run(prompt := f"Which colour? {script(rig, Step('Red.'))}")

    assert "image/" in requests(rig, prompt)[0] and "Look at this." in requests(rig, prompt)[0]
    if manual.CAPABILITIES[rig.name]["Import"]:
        copy = fork.imported_copy()
        (listed,) = api.ListNativeSessions(harness=rig.name, native_id=copy.session.native_id).sessions
        assert listed.title and "taking over" not in listed.title and "<truss>" not in listed.title
        assert copy.turns[0].prompt.text.startswith(prompt)
