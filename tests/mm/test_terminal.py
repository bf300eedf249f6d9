"""The REPL, at a terminal and on a pipe."""

import contextlib
import re
import subprocess

import pexpect
import pytest

from tests.mm.client import calls
from tests.support.scripted_model import Step
from tests.support.stack import SCRIPTS


@pytest.fixture
def repl(home):
    env = home.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "AGENT_CONTEXT_WINDOW": "8000"}
    options = {"env": env, "cwd": home.project, "encoding": "utf-8", "timeout": 60, "dimensions": (40, 200)}
    with contextlib.closing(pexpect.spawn(str(SCRIPTS / "mm"), **options)) as repl:
        repl.expect_exact("of 8,000 tokens")
        repl.expect_exact(f"No skills were found in {home.project}/skills")
        repl.expect_exact("\x1b[?2004h")  # the editor has the terminal
        yield repl


def piped(home, lines, *arguments):
    command = [SCRIPTS / "mm", *arguments]
    return subprocess.run(command, env=home.env, cwd=home.project, input=lines, capture_output=True, text=True)


def test_a_line_is_edited_and_a_write_is_shown_and_allowed(repl, home, model):
    marker = model.script("write", calls("write_file", path="a.txt", content="new line\n"), Step("Written."))
    repl.send(f"rite {marker}\x01W\r")
    repl.expect_exact("+new line")
    repl.expect_exact("Allow?")
    repl.send("y\r")
    repl.expect_exact("Written.")
    assert model.calls[-1].body["messages"][1]["content"].startswith("Write ")
    assert (home.project / "a.txt").read_text() == "new line\n"
    repl.send("/quit\r")
    repl.expect_exact("mm --resume")
    assert repl.wait() == 0


@pytest.mark.parametrize("keys", ["\x03", "/abort\r"])
def test_the_turn_is_stopped_and_mm_stays(repl, model, keys):
    repl.send(model.script("slow", Step("word " * 500, delay=0.2)) + "\r")
    repl.expect_exact("thinking")
    repl.send("/new\r")
    repl.expect_exact("is not run during a turn")
    repl.send(keys)
    repl.expect_exact("Stopped.")
    repl.send("/help\r")
    repl.expect_exact("/compact")
    repl.send("/about\r")
    repl.expect_exact("scripted-1")


@pytest.mark.slow
def test_both_front_ends_print_the_same_compaction_report(home, mm):
    mm.prompt("Hello.")
    report = mm.prompt("/compact")
    assert report.startswith("Compacted")
    assert report in piped(home, "Hello.\n/compact\n").stdout.splitlines()


def test_on_a_pipe_nothing_is_allowed_unasked_and_escapes_stay_text(home, model):
    for arguments, made in (((), False), (("--yes",), True)):
        marker = model.script("touch", calls("bash", command="touch made"), Step("\x1b]0;title\x07[red]done"))
        output = piped(home, marker, *arguments).stdout
        assert (home.project / "made").exists() == made
        assert r"\x1b]0;title\x07[red]done" in output


@pytest.mark.slow
def test_a_chat_is_resumed_and_a_failure_is_the_exit_status(home, model):
    chat_id = re.search(r"chat +(\S+)", piped(home, "Remember the walrus.").stdout)[1]
    failed = piped(home, model.script("fail", Step(status=400)), "--resume", chat_id)
    assert failed.returncode == 1
    assert "walrus" in str(model.calls[-1].body["messages"])
