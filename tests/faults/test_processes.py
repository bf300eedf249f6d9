"""No process outlives its session, and no other is touched."""

import contextlib
import shlex
import subprocess

import psutil
import pytest

from tests.faults import promises
from tests.support.stack import SCRIPTS
from tests.support.waiting import wait_for
from truss_api.home import Home
from truss_api.v1 import turn_pb2


@pytest.fixture
def stranger():
    """The pid of a process that has nothing to do with Truss."""
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process.pid
        process.kill()


def test_closing_a_session_ends_its_whole_tree_and_no_other(shared_stack, chat, open_chat, stranger):
    closing = open_chat(shared_stack, "--stubborn")
    closing.run({"run": "env -i sleep 600 & echo $! > unmarked"})
    doomed = [*closing.pids(), closing.leave_child(), int((closing.folder / "unmarked").read_text())]

    with promises.tidy(doomed, [chat.leave_child(), *chat.pids(), stranger]):
        closing.api.CloseSession(session_id=closing.id)

    wait_for(lambda: not closing.session().harness_running, "the session to say so")
    assert closing.notices() == []


def test_a_restarted_node_ends_only_what_it_had_left(shared_stack, stack, chat, open_chat, stranger):
    """`chat` is on another home's node."""
    stubborn, mortal = open_chat(stack, "--stubborn"), open_chat(stack)
    doomed = [stubborn.leave_child(), mortal.leave_child(), *stubborn.pids()]
    records = stack.home.node / "processes"
    # As if the pid of a recorded process had since been given to the stranger.
    (records / f"{next(records.iterdir()).name}0").write_text(f"{stranger} 1000.0")

    with promises.tidy(doomed, [chat.leave_child(), *chat.pids(), stranger, stack.hub.pid], timeout=0):
        stack.kill_node()
        stack.start_node()


def start_terminals(chat):
    """The pids of a command that runs, one that cleared its environment, and what two that have ended left behind."""
    commands = {
        "running": "echo $$ > running; exec sleep 600",
        "unmarked": "echo $$ > unmarked; exec env -i sleep 600",
        "orphan": "setsid sleep 600 & echo $! > orphan",
        "unmarked-orphan": "env -i sleep 600 & echo $! > unmarked-orphan",
    }
    chat.run(*({"terminal": command} for command in commands.values()))
    files = [chat.folder / name for name in commands]
    wait_for(lambda: all(file.exists() and file.read_text() for file in files), "the commands to start")
    return [int(file.read_text()) for file in files]


def test_an_agents_terminals_end_with_its_chat(shared_stack, chat, open_chat, stranger):
    closing = open_chat(shared_stack)

    with promises.tidy(start_terminals(closing), [*start_terminals(chat), stranger]):
        closing.api.CloseSession(session_id=closing.id)


def test_an_agents_terminals_do_not_outlive_a_killed_node(stack, open_chat, stranger):
    doomed = start_terminals(open_chat(stack))
    records = stack.home.node / "processes"
    wait_for(lambda: any(f"{doomed[-1]} " in path.read_text() for path in records.iterdir()), "the orphan's record")

    with promises.tidy(doomed, [stranger], timeout=0):
        stack.kill_node()
        stack.start_node()


def test_a_node_that_an_agent_started_on_another_home_is_left_alone(shared_stack, chat, tmp_path):
    inner = Home(tmp_path / "inner")
    log = tmp_path / "inner.log"
    command = f"TRUSS_HOME={shlex.quote(str(inner.root))} {SCRIPTS / 'truss-node'} 2> {shlex.quote(str(log))} &"
    chat.run({"run": command})
    wait_for(lambda: log.exists() and "started on" in log.read_text(), "the inner node")
    node = psutil.Process(inner.node_lock.holder())
    try:
        with promises.tidy([chat.leave_child(), *chat.pids()], [node.pid]):
            chat.api.CloseSession(session_id=chat.id)
            wait_for(lambda: not chat.session().harness_running, "the clean-up to finish")
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            node.kill()


@pytest.mark.slow
def test_an_idle_harness_is_stopped_unless_it_has_work_and_resumes_unnoticed(bare_stack, open_chat):
    bare_stack.env["TRUSS_IDLE_SECONDS"] = "0.3"
    bare_stack.start()
    busy, forgetful = open_chat(bare_stack), open_chat(bare_stack, "--resume", "no")
    child = busy.leave_child()
    forgetful.run({"say": "a"})
    idle = open_chat(bare_stack, "--helper")

    for text in "ab":
        assert idle.run({"say": text}).state == turn_pb2.TURN_STATE_COMPLETED
        wait_for(lambda: not idle.session().harness_running, "the idle harness to be stopped")

    assert (len(idle.pids()), len(idle.received("session/new")), idle.notices()) == (2, 1, [])
    promises.whole(idle)
    assert forgetful.session().harness_running, "it could not have resumed"
    with promises.tidy(busy.pids()):
        psutil.Process(child).kill()
