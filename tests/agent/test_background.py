"""Which processes of a harness's tree are its agent's unfinished commands."""

import contextlib
import subprocess

import psutil
import pytest

from tests.support.waiting import wait_for
from truss_agent.features.sessions.background import left_running, short_names

TAG = "BACKGROUND_TEST"


@pytest.fixture
def harness(tmp_path):
    """A shell that stands for a harness. `harness(line, *commands)` has it run a line, and gives what is left."""
    env = {"PATH": "/usr/bin:/bin", TAG: str(tmp_path)}

    def members():
        return [each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get(TAG) == env[TAG]]

    with subprocess.Popen(["sh"], stdin=subprocess.PIPE, env=env, cwd=tmp_path, text=True, bufsize=1) as shell:

        def run(line, *commands):
            (tmp_path / "done").unlink(missing_ok=True)
            shell.stdin.write(f"{line}\n: >done\n")
            wait_for((tmp_path / "done").exists, "the line to run")
            sleeper = ["sleep", line.split("sleep ")[1][:3]]
            wait_for(lambda: any(each.cmdline() == sleeper for each in members()), "its process")
            return short_names(left_running({each.pid for each in members()}, {shell.pid}, commands))

        yield run
        for process in members():
            with contextlib.suppress(psutil.Error):
                process.kill()


def test_helpers_and_daemons_are_no_commands(harness):
    assert harness("sleep 301 &", "ls", "sleep 30", "sleep") == []
    assert harness("sh -c 'sleep 302; : tools' &", "ls") == []
    assert harness("(cd /; setsid sleep 303 &)") == []


def test_an_orphan_is_a_command_whatever_started_it(harness):
    assert harness("(nohup sleep 304 >/dev/null 2>&1 &)", "make") == ["sleep 304"]


def test_a_command_that_the_harness_keeps_is_named_once_as_the_agent_wrote_it(harness):
    command = 'sleep 305\necho "late" > late.txt'
    line = f"sh -c 'cd . && eval \"$0\"' '{command}' &"

    assert harness(line, "ls", command) == ['sleep 305 echo "late" > late.txt']
