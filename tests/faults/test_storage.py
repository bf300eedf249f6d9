"""Full disks, and many writers at once."""

import contextlib
import errno
import os
import subprocess
import sys

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.waiting import wait_for
from truss_api.errors import Reason, TrussError
from truss_api.v1 import turn_pb2

IN_NAMESPACE = "TRUSS_TEST_IN_MOUNT_NAMESPACE"


def rerun_in_mount_namespace(request):
    """Runs the calling test again where it may mount, and where its mounts vanish with it."""
    unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    scratch = request.getfixturevalue("tmp_path") / "inner"
    command = [*unshare, sys.executable, "-m", "pytest", "-q", f"--basetemp={scratch}", request.node.nodeid]
    env = os.environ | {IN_NAMESPACE: "1"}
    done = subprocess.run(command, env=env, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr


@contextlib.contextmanager
def filled(folder):
    filler = folder / "filler"
    with filler.open("wb", buffering=0) as file, pytest.raises(OSError) as refusal:
        while True:
            file.write(bytes(4096))
    assert refusal.value.errno == errno.ENOSPC
    yield
    filler.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
@pytest.mark.parametrize("program", ["node", "hub"])
def test_a_full_disk_is_named_loses_nothing_and_mends_itself(request, bare_stack, open_chat, program):
    if IN_NAMESPACE not in os.environ:
        rerun_in_mount_namespace(request)
        return
    folder = getattr(bare_stack.home, program)
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "scratch", folder], check=True)
    api = bare_stack.start().api
    chat, runaway = open_chat(bare_stack), open_chat(bare_stack)
    turn = chat.send({"say": "before "}, chat.hold, {"count": {"to": 30_000}})
    runaway.send({"say": "running"}, runaway.hold)
    chat.wait_seen("before")
    runaway.wait_seen("running")

    with filled(folder):
        chat.release()
        (problem,) = wait_for(lambda: api.GetStatus().problems, "the problem to be told")
        assert "disk" in problem and "full" in problem
        if program == "node":
            with promises.tidy(runaway.pids()):
                api.CloseSession(session_id=runaway.id)
            assert "30000" not in chat.sent_text(), "the harness was not paused"
        else:
            chat.wait_sent("30000 ")
            with pytest.raises(TrussError) as refusal:
                api.SendPrompt(session_id=chat.id, text=os.urandom(200_000).hex())
            assert refusal.value.reason == Reason.DISK_FULL
        assert api.turn(turn).state == turn_pb2.TURN_STATE_RUNNING

    assert api.wait_turn(turn).state == turn_pb2.TURN_STATE_COMPLETED
    promises.whole(chat)
    wait_for(lambda: not api.GetStatus().problems, "the problem to be taken back")


@pytest.mark.slow
def test_twenty_sessions_stream_while_history_is_read(shared_stack, chat):
    api = chat.api
    fake_agent.install(api, "crowd")
    ids = [api.CreateSession(harness="crowd", folder=str(chat.folder)).session.id for _ in range(20)]
    prompt = fake_agent.script({"say": "0 "}, chat.hold, {"count": {"to": 200, "delay": 0.005}})
    turns = [api.SendPrompt(session_id=session_id, text=prompt).turn for session_id in ids]
    wait_for(lambda: all(len(api.items(session_id)) == 2 for session_id in ids), "all to start", 180)
    chat.release()

    whole_text = "".join(f"{number} " for number in range(201))
    for turn in turns:
        assert whole_text.startswith(api.items(turn.session_id)[1].text)
        api.UpdateSession(session_id=turn.session_id, title="renamed meanwhile")
    for turn in turns:
        assert api.wait_turn(turn).state == turn_pb2.TURN_STATE_COMPLETED
        assert api.items(turn.session_id)[1].text == whole_text
        api.DeleteSession(session_id=turn.session_id)
