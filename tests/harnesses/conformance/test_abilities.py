"""What a harness says of itself, what a prompt can carry, and what can be switched."""

import json

from tests.harnesses import manual
from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import (
    PNG,
    allow_until_done,
    costly,
    needs,
    requests,
    rows,
    script,
    unique,
)
from tests.harnesses.rigs.rig import Rig
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1 import item_pb2


def test_it_is_found_with_its_version(rig):
    def harness():
        return next(harness for harness in rig.stack.api.ListHarnesses().harnesses if harness.name == rig.name)

    assert harness().available, harness().problem
    assert wait_for(lambda: harness().version, "its version") == manual.VERSIONS[rig.name]


@costly
def test_the_manual_and_the_manifest_say_what_it_reports(rig):
    chat = Chat(rig, model=rig.image_model)
    declared = chat.session.capabilities
    chat.run(script(rig, Step("Said.", "Let me see.")))
    session = chat.session
    reported = session.capabilities

    assert reported == declared
    found = {
        "Streams text": reported.streaming,
        "Thoughts": [item.text.split()[-3:] for item in chat.items("thought")] == [["Let", "me", "see."]],
        "Steer": reported.steer,
        "Images": reported.images,
        "Modes": "mode" in chat.settings,
        "Slash commands": bool(session.commands),
        "Task list": type(rig).plan is not Rig.plan,
        "Memory": type(rig).remember is not Rig.remember,
        "Context use": 0 < session.context.used < session.context.size,
        "Each model call": bool(chat.calls),
        "Resume": reported.resume,
        "Native fork": reported.fork,
        "Native rewind": reported.rewind,
        "Import": reported.history,
        "Own terminal": reported.native_terminal,
    }
    assert found.items() <= manual.CAPABILITIES[rig.name].items()
    assert manual.CAPABILITIES[rig.name].keys() - found.keys() == {"Imported usage"}  # see test_import


@needs("Task list")
@costly
def test_task_list(rig, chat):
    turn = chat.send(script(rig, *rig.plan(task := unique("task")), Step("Planned.")))
    allow_until_done(chat, turn)

    (plan,) = rows(chat, turn, "plan")
    assert [(entry.text, entry.status) for entry in plan.plan.entries] == [(task, item_pb2.ITEM_STATUS_PENDING)]


@needs("Slash commands")
@costly
def test_slash_command(rig, chat):
    command, words = rig.slash_command
    chat.run(script(rig, Step("Started.")))
    calls_before = len(rig.model.calls)
    turn = chat.run(command)

    assert command.removeprefix("/") in [listed.name for listed in chat.session.commands]
    shown = [item.text + item.notice.title for item in chat.api.items(chat.id) if item.turn_id == turn.id]
    sent = [json.dumps(call.body) for call in rig.model.calls[calls_before:]]
    assert words in "".join(shown + sent)


@costly
def test_an_attached_file_and_a_mention_reach_the_model(rig, chat):
    """As their content, or as a path at which its tools can read that."""
    attached, mentioned = unique("attached"), unique("mentioned")
    path = rig.stack.project / f"{unique('my notes')}.md"
    path.write_text(mentioned)
    file = chat.api.PutAttachment(session_id=chat.id, name="build log.txt", data=attached.encode()).attachment
    chat.run(f'See @"{path.name}". {(prompt := script(rig, Step("Seen.")))}', attachments=[file])

    (saved,) = rig.stack.home.node.rglob(file.name)
    sent = requests(rig, prompt)[0]
    assert saved.read_text() == attached
    assert attached in sent or str(saved) in sent
    assert mentioned in sent or str(path) in sent


@needs("Each model call")
def test_each_model_call_is_reported(rig, chat):
    turn = chat.run(script(rig, Step("Counted.", input_tokens=321, cached_tokens=54, output_tokens=7)))

    (item,) = rows(chat, turn, "call")
    assert (item.call.input_tokens, item.call.cached_tokens, item.call.output_tokens) == (321, 54, 7)


@needs("Images")
@costly
def test_image(rig):
    chat = Chat(rig, model=rig.image_model)
    image = chat.api.PutAttachment(session_id=chat.id, name="red.png", data=PNG).attachment
    chat.run(prompt := script(rig, Step("Red.")), attachments=[image])

    # A harness may encode the image anew.
    assert "image/" in requests(rig, prompt)[0]
    assert chat.session.capabilities.images


@costly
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


@needs("Modes")
@costly
def test_a_mode_switch_holds_across_a_restart(rig):
    chat = Chat(rig)

    def fate_of_an_edit():
        path = rig.stack.project / f"{unique('notes')}.txt"
        path.write_text("old\n")
        asked = allow_until_done(chat, chat.send(script(rig, *rig.edit(path, "old", "new"), Step("Tried."))))
        return bool(asked), path.read_text()

    by_default = fate_of_an_edit()
    chat.configure(mode=rig.other_mode)
    switched = fate_of_an_edit()
    chat.close()

    assert by_default != switched == fate_of_an_edit()
    assert chat.settings["mode"] == rig.other_mode
