"""What is particular to each harness in cutting its own history. The conformance suite has the rest."""

import contextlib

import httpx
import psutil
import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import requests, script, start_long_command
from tests.harnesses.rigs.all import RIGS
from tests.harnesses.rigs.rig import calling
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_agent.harnesses.acp.logs import OpencodeHistory
from truss_agent.machine.processes.confinement import UNCONFINED
from truss_agent.machine.processes.tree import ProcessTrees
from truss_api.home import Home

pytestmark = pytest.mark.slow

RETOLD = "<earlier-conversation>"


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    with ScriptedModel() as model, contextlib.closing(Stack(tmp_path_factory.mktemp("cuts").resolve())) as stack:
        rigs = {name: RIGS[name](stack, model) for name in ("claude", "pi", "opencode")}
        stack.start()
        yield rigs


def rewind(chat, number, *steps):
    """Returns the last request of the turn that takes its place."""
    prompt = script(chat.rig, *steps, Step("Instead."))
    chat.finish(chat.api.RewindSession(session_id=chat.id, point={"number": number}, prompt={"text": prompt}).turn)
    return requests(chat.rig, prompt)[-1]


def test_claude_codes_task_list_is_as_it_was(rigs):
    rig = rigs["claude"]
    chat = Chat.allowing_all(rig)
    chat.run(script(rig, *rig.plan("Early task"), *calling("TaskUpdate", taskId="1", status="in_progress")))
    chat.run(script(rig, *rig.plan("Late task"), *calling("TaskUpdate", taskId="1", status="completed")))

    sent = rewind(chat, 2, *calling("TaskList"))

    assert "#1 [in_progress] Early task" in sent and "Late task" not in sent


def test_claude_code_is_cut_round_a_turn_that_it_began_itself(rigs):
    rig = rigs["claude"]
    inner = script(rig, *rig.shell("touch made"), Step("Inner report."))
    chat = Chat(rig)
    chat.run(script(rig, *calling("Agent", description="inner", prompt=inner), Step("Started."), Step("It is back.")))
    chat.allow(chat.approval())
    chat.finish(wait_for(lambda: chat.turns[1:], "a turn of its own")[0])
    chat.run(script(rig, Step("Third.")))

    after, before = rewind(chat, 3), rewind(chat, 2)

    assert "Inner report." in after and "It is back." in after and "Third." not in after
    assert "Started." in before and "Inner report." not in before and "It is back." not in before
    assert RETOLD not in after + before


def test_claude_code_is_cut_on_either_side_of_a_clearing(rigs):
    rig = rigs["claude"]
    chat = Chat(rig)
    for prompt in (script(rig, Step("First.")), "/clear", script(rig, Step("Third.")), script(rig, Step("Fourth."))):
        chat.run(prompt)

    after, cleared, before = rewind(chat, 4), rewind(chat, 3), rewind(chat, 2)

    assert "Third." in after and "First." not in after and "Fourth." not in after
    assert "First." not in cleared and "Third." not in cleared
    assert "First." in before and "Third." not in before and RETOLD not in before


@pytest.mark.parametrize("name", ["claude", "pi", "opencode"])
def test_a_steer_stays_with_its_turn(rigs, name):
    rig = rigs[name]
    chat = Chat(rig)
    chat.run(script(rig, Step("First.")))
    _, turn, _, release = start_long_command(rig, chat, Step("Second."))
    steer = chat.send("Mind the gap.", steer=True)
    chat.api.wait_turn(steer)
    release.touch()
    chat.finish(turn)
    last = chat.run(script(rig, Step("Last.")))

    after, before = rewind(chat, last.number), rewind(chat, 2)

    assert "Mind the gap." in after and "Second." in after and "Last." not in after
    assert "First." in before and "Mind the gap." not in before
    assert RETOLD not in after + before


@pytest.mark.parametrize("name", ["claude", "pi"])
def test_the_original_is_only_read_and_a_damaged_one_is_retold(rigs, name):
    rig = rigs[name]
    chat = Chat(rig)
    chat.run(script(rig, Step("First.")))
    chat.run(script(rig, Step("Second.")))
    chat.close()
    (original,) = rig.stack.user_home.rglob(f"*{chat.session.native_id}.jsonl")
    stored = original.read_bytes()

    assert RETOLD not in rewind(chat, 2)
    assert original.read_bytes() == stored

    original.write_bytes(b"".join(line for line in stored.splitlines(keepends=True) if b"First." not in line))
    sent = rewind(chat, 2)
    assert RETOLD in sent and "First." in sent and "Second." not in sent


def test_opencodes_own_server_answers_nobody_else(rigs):
    rig = rigs["opencode"]
    chat = Chat(rig)
    chat.run(script(rig, Step("Started.")))

    assert statuses_of_opencode(psutil.Process(rig.stack.node.pid).children(True)) == {401}


def test_nor_does_the_one_that_is_started_to_read_its_chats(rigs, tmp_path):
    stack, statuses = rigs["opencode"].stack, set()

    class Asking(OpencodeHistory):
        async def list_chats(self, agent):
            processes = psutil.Process().children(True)
            others = psutil.Process(stack.node.pid).children(True)
            statuses.update(statuses_of_opencode(set(processes) - set(others)))
            return []

    (home := Home(tmp_path / "truss")).node.mkdir(parents=True)
    history = Asking(stack.env, [str(stack.bin / "opencode"), "acp"])
    history.tree = ProcessTrees(home).new(UNCONFINED)

    assert (list(history.sessions()), history.problems, statuses) == ([], [], {401})


def statuses_of_opencode(processes):
    """With which its servers answer a request that has no password."""
    connections = [held for each in processes if each.name() == "opencode" for held in each.net_connections()]
    ports = {held.laddr.port for held in connections if held.status == "LISTEN"}
    return {httpx.get(f"http://127.0.0.1:{port}/session", trust_env=False).status_code for port in ports}
