"""Turns that are taken in a harness's own terminal appear in Truss."""

import pytest

from tests.harnesses import manual
from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import costly, in_own_terminal, needs, requests, rows, script, unique
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for


@needs("Own terminal")
@costly
@pytest.mark.usefixtures("end_daemons")
@pytest.mark.timeout(600)  # it starts the harness up to eight times
def test_turns_taken_in_its_own_terminal_appear_once(rig):
    chat = Chat(rig)
    prompts, said = [], [unique("said") for _ in range(5)]

    def ask(number):
        prompts.append(script(rig, Step(said[number], output_tokens=1000 + number)))
        return prompts[-1]

    chat.run(ask(0))
    command = rig.stack.trussctl("session", "native", chat.id).stdout.strip()
    wait_for(lambda: not chat.session.harness_running, "the idle harness to be stopped")
    in_own_terminal(rig, command, ask(1), said[1])
    chat.run(ask(2))
    assert said[1] in requests(rig, prompts[2])[0]

    # The same command again, while Truss has the harness running. These two refuse that.
    if rig.name in ("codex", "dsh"):
        chat.close()
    in_own_terminal(rig, command, ask(3), said[3])
    # The command waits only so long for a harness that has to be started.
    wait_for(lambda: said[3] in rig.stack.trussctl("session", "log", chat.id).stdout, "the turn", timeout=120)
    chat.run(ask(4))

    assert all(words in requests(rig, prompts[4])[0] for words in said[:4])
    assert [turn.elsewhere for turn in chat.turns] == [False, True, False, True, False]
    messages = [item.text.strip().strip('"') for item in chat.items("message")]
    assert messages == [words for pair in zip(prompts, said, strict=True) for words in pair]
    assert not [item.notice.title for item in chat.items("notice") if "could not" in item.notice.title]
    for number in (1, 3):
        calls = [item.call for item in rows(chat, chat.turns[number], "call")]
        assert any(call.cumulative or call.output_tokens == 1000 + number for call in calls)

    if manual.CAPABILITIES[rig.name]["Native rewind"]:
        fork = chat.api.ForkSession(session_id=chat.id, at_turn=2, same_folder=True)
        Chat(rig, fork.session).run(prompt := script(rig, Step("Forked.")))
        assert fork.native and [words in requests(rig, prompt)[0] for words in said[:3]] == [True, True, False]
