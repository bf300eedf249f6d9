"""The engine and the care of the loop, over ACP."""

import re
import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.mm.client import Refused, calls
from tests.support import pinned
from tests.support.scripted_model import Step
from tests.support.stack import SCRIPTS
from truss_mm import events
from truss_mm.history import History

SAME = calls("read_file", path="nothing")


def test_its_commands_are_advertised_after_the_new_sessions_response(start):
    mm = start(flag="-acp").open()
    assert mm.updates("available_commands_update") == []
    mm.read_until(lambda line: mm.updates("available_commands_update"))
    (update,) = mm.updates("available_commands_update")
    assert [command["name"] for command in update["availableCommands"]] == ["new", "compact"]


def test_a_stalled_stream_is_asked_for_once_more_without_streaming(start, model):
    mm = start(AGENT_STALL_TIMEOUT="2").open()
    said = mm.prompt("Hello.", Step("never whole", delay=30), Step("Whole."))
    assert "stallTimeout" in said
    assert said.endswith("Whole.")
    assert [call.body.get("stream") for call in model.calls if call.method == "POST"] == [True, None]


def test_a_near_miss_is_told_as_a_chat_opens(start, home):
    (home.project / "agent.yml").write_text("model: missed")
    mm = start().open()
    mm.read_until(lambda line: "agent.yml is not read" in mm.said())


def test_a_server_that_is_down_says_what_to_start_and_which_settings_were_missed(start, home):
    (home.project / "agent.yml").write_text("provider: lmstudio")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        mm = start(AGENT_PROVIDER="ollama", AGENT_BASE_URL=f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(Refused, match=r"ollama serve.*\n.*agent\.yml is not read"):
            mm.open()


def test_a_failed_turn_keeps_its_work_and_drops_only_an_unanswered_question(mm):
    with pytest.raises(Refused, match="HTTP 400"):
        mm.prompt("Worked on.", calls("bash", command="echo kept"), Step(status=400))
    with pytest.raises(Refused, match=r"Check \$MM_TEST_KEY"):
        mm.prompt("Unanswered.", Step(status=401))
    mm.prompt("Next.")
    assert [message["content"][:6] for message in mm.history[1:]] == ["Worked", "", "kept", "Next."]


def test_a_repeated_action_is_pointed_out_and_then_stopped(mm, model):
    assert "kept repeating" in mm.prompt("Loop.", *[SAME] * 9)
    assert mm.stop_reason == "max_turn_requests"
    told = ["same result" in message["content"] for message in mm.history if message["role"] == "tool"]
    assert told == [False, False, True, True]


@pytest.mark.parametrize(("command", "remembered"), [("/new", False), ("/compact", True)])
@pytest.mark.slow
def test_new_forgets_the_repeats_and_compact_does_not(mm, command, remembered):
    mm.prompt("Twice.", SAME, SAME)
    mm.prompt(command)
    assert ("same result" in mm.use("read_file", path="nothing")) == remembered


@pytest.mark.slow
def test_new_clears_the_history_and_the_count_and_keeps_the_grants(mm):
    mm.answer = "allow_always"
    mm.prompt("First.", calls("bash", command="true"), Step("Done.", input_tokens=5000))
    assert mm.updates("usage_update")[-1]["used"] > 5000
    mm.prompt("/new")
    assert mm.updates("usage_update")[-1]["used"] < 1000
    mm.use("bash", command="true")
    assert "First." not in str(mm.history)
    assert len(mm.asked) == 1


@pytest.mark.slow
def test_a_command_is_never_run_during_a_turn(mm):
    turn = mm.start_prompt("Slow.", calls("bash", command="sleep 600"))
    mm.read_until(lambda line: mm.asked)
    with pytest.raises(Refused, match="still working"):
        mm.finish(mm.start_prompt("/new"))
    mm.cancel()
    mm.finish(turn)
    mm.prompt("Still there?")
    assert "Slow." in str(mm.history)


def test_history_is_compacted_near_the_window(start):
    mm = start(AGENT_CONTEXT_WINDOW="4000").open()
    mm.prompt("Old " * 500, Step("Noted.", input_tokens=3500))
    assert re.search(r"Compacted \d+ of \d+ messages into a summary", mm.prompt("New."))
    assert "Old Old" not in str(mm.history)
    assert "A summary of our conversation" in mm.history[1]["content"]
    assert mm.history[-1]["content"].endswith("New.")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 400), st.booleans()), max_size=8), st.integers(0, 600))
def test_a_cut_never_parts_a_tool_call_from_its_result(turns, budget):
    history = History()
    for number, (count, size, finished) in enumerate(turns):
        made = tuple(events.ToolCall(id=f"{number}-{index}", name="bash", arguments="{}") for index in range(count))
        history.apply(events.Asked("q" * size))
        history.apply(events.Replied("a", calls=made))
        for call in made if finished else ():
            history.apply(events.Ran(events.Action(call, "execute", "x"), "r" * size, failed=False))
        history.apply(events.Settled())
    kept = history.messages[history.cut(budget) :]
    asked = [call["id"] for message in kept for call in message.get("tool_calls", ())]
    assert [message["tool_call_id"] for message in kept if message["role"] == "tool"] == asked


@pytest.mark.slow
def test_a_killed_chat_is_loaded_with_its_transcript_or_resumed_without(start, mm):
    mm.prompt("Remember the walrus.", Step("I will."))
    mm.process.kill()
    assert start().open("session/load", sessionId=mm.session_id).said() == "I will."
    resumed = start().open("session/resume", sessionId=mm.session_id)
    assert resumed.said() == ""
    resumed.prompt("What was it?")
    assert "walrus" in resumed.history[1]["content"]


@pytest.mark.slow
def test_a_mention_and_a_link_attach_alike_and_inline_nothing(mm):
    (mm.folder / "a b.txt").write_text("its content")
    (mm.folder / "src").mkdir()
    link = {"type": "resource_link", "name": "a", "uri": (mm.folder / "a b.txt").as_uri()}
    attached = [f"[attached directory: {mm.folder}/src]", f"[attached file: {mm.folder}/a b.txt]"]
    assert attached[0] in mm.prompt("See @src and @gone", blocks=[link])
    assert mm.history[-1]["content"].splitlines() == ["See @src and @gone", *attached]


@pytest.mark.slow
def test_a_client_of_other_makers_drives_it(home, model):
    (home.bin / "node").symlink_to(pinned.node())
    prompt = model.script("acpx", calls("write_file", path="made.txt", content="by mm"), Step("I wrote the file."))
    command = [pinned.program("acpx"), "--agent", f"{SCRIPTS / 'mm'} --acp", "--approve-all", "exec", prompt]
    done = subprocess.run(command, env=home.env, cwd=home.project, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "I wrote the file." in done.stdout
    assert (home.project / "made.txt").read_text() == "by mm"
