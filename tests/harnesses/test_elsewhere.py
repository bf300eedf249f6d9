"""Turns taken in a harness's own terminal, across crashes and in every client. mm stands for all harnesses."""

import contextlib
import json

import pytest

from tests.clients.tui import open_tui
from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import in_own_terminal, requests, script, unique
from tests.harnesses.rigs.acp import CodexRig, OpencodeRig
from tests.harnesses.rigs.mm import MmRig
from tests.support.cards import new_project
from tests.support.scripted_model import MODELS, ScriptedModel, Step
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_api.v1.turn_pb2 import TURN_STATE_FAILED

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with ScriptedModel() as model, contextlib.closing(Stack(tmp_path_factory.mktemp("elsewhere").resolve())) as stack:
        rig = MmRig(stack, model)
        stack.start()
        yield rig


class HandedOut(Chat):
    def __init__(self, rig, **fields):
        super().__init__(rig, **fields)
        self.run(script(rig, Step("Begun.")))
        session = self.session
        asked = {"harness": rig.name, "native_id": session.native_id, "folder": session.folder}
        self.command = self.api.GetNativeCommand(**asked).command
        wait_for(lambda: self.session.handed_out and not self.session.harness_running, "it to be handed out")

    def take_turn_there(self, **options):
        in_own_terminal(self.rig, self.command, script(self.rig, Step(said := unique("said"))), said, **options)
        return said

    @property
    def places(self):
        return [turn.elsewhere for turn in self.turns]


def test_a_turn_taken_while_the_node_is_dead_comes_once_before_a_prompt_that_waits_through_a_crash(rig):
    chat, stack = HandedOut(rig), rig.stack
    stack.kill_node()
    said = chat.take_turn_there()
    turn = chat.send(prompt := script(rig, Step("Back.")))
    assert chat.session.catching_up
    stack.kill_hub()
    stack.start_hub()
    stack.start_node()
    chat.api = stack.api

    chat.finish(turn)
    chat.api.CatchUpSession(session_id=chat.id)

    assert chat.places == [False, True, False] and said in requests(rig, prompt)[0]
    assert len(chat.calls) == 3


def test_it_appears_when_the_chats_terminal_ends(rig):
    chat = HandedOut(rig)
    command = rig.with_prompt(chat.command, script(rig, Step("There.")))

    chat.api.OpenTerminal(session_id=chat.id, command=["/bin/sh", "-c", command])

    wait_for(lambda: chat.places == [False, True], "the turn")


def test_it_goes_along_when_the_chat_moves_to_a_worktree(rig):
    chat = HandedOut(rig, folder=new_project(rig.stack.user_home / unique("moving")).root)
    said = chat.take_turn_there()

    chat.api.MoveToWorktree(session_id=chat.id)
    chat.run(prompt := script(rig, Step("Moved.")))

    assert chat.places == [False, True, False] and said in requests(rig, prompt)[0]


async def test_it_appears_when_the_chat_is_opened_and_the_terminal_ui_forks_before_it(rig):
    chat = HandedOut(rig)
    said = chat.take_turn_there()
    async with open_tui(rig.stack, chat.id, size=(160, 40)) as ui:
        await ui.shows(said)
        await ui.until(lambda: not chat.session.catching_up, "the rest of it")
        await ui.send("/fork 1")
        await ui.shows("Fork onto")
        await ui.press(*"mm", "enter")
        await ui.shows("may have changed")


def test_an_imported_chat_is_followed_too(rig):
    chat = HandedOut(rig)
    copy = chat.imported_copy()
    chat.take_turn_there()

    copy.run(script(rig, Step("Back.")))

    assert [turn.elsewhere for turn in copy.turns] == [False, True, False]


def test_a_prompt_while_codex_has_the_chat_open_fails_and_loses_nothing(bare_stack, model):
    rig = CodexRig(bare_stack, model)
    bare_stack.start()
    chat = HandedOut(rig)
    said = chat.take_turn_there(meanwhile=lambda: chat.run("Too soon.", TURN_STATE_FAILED))
    assert "Close the session there" in chat.turns[-1].error

    chat.run(prompt := script(rig, Step("Back.")))

    assert chat.places == [False, False, True, False] and said in requests(rig, prompt)[0]


def test_its_cost_counts_once_where_the_harness_reports_a_running_total(bare_stack, model):
    rig = OpencodeRig(bare_stack, model)
    config = json.loads(bare_stack.env["OPENCODE_CONFIG_CONTENT"])
    config["provider"]["scripted"]["models"][MODELS[0]]["cost"] = {"input": 10_000, "output": 0}
    bare_stack.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    bare_stack.start()
    chat = HandedOut(rig)
    chat.take_turn_there()

    wait_for(lambda: chat.api.CatchUpSession(session_id=chat.id) and len(chat.turns) == 2, "the turn", timeout=120)
    wait_for(lambda: not chat.session.catching_up, "its usage")
    assert chat.session.cost_usd == pytest.approx(2)
    chat.run("Another dollar.")
    wait_for(lambda: chat.session.cost_usd > 2.5, "its next total")
    assert chat.session.cost_usd == pytest.approx(3)
