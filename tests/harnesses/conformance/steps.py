"""What the suite's cases are written with."""

import base64
import contextlib
import json
import uuid
from pathlib import Path

import pexpect
import psutil

from tests.support.waiting import wait_for
from truss_api.v1 import item_pb2

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEUlEQVR42mP4z8CAFTEMLQkAKP8/wc53yE8AAAAASUVORK5CYII="
)


def costly(test):
    """`make test` runs it on pi, and `make test-all` on the rest."""
    test.costly = True
    return test


def at_one_level(test):
    """The sandbox has no more part in it than in another case, so it is not run again at `network`."""
    test.at_one_level = True
    return test


def needs(capability, *, present=True):
    """The case exists only for the harnesses that have this row of the manual's table."""

    def mark(test):
        test.needs = capability, present
        return test

    return mark


def lacks(capability):
    return needs(capability, present=False)


def unique(word):
    return f"{word}-{uuid.uuid4().hex[:8]}"


def script(rig, *steps):
    return rig.model.script(unique("script"), *steps)


def rows(chat, turn, kind):
    return [item for item in chat.items(kind) if item.turn_id == turn.id]


def reply(chat, turn):
    messages = rows(chat, turn, "message")
    return "".join(item.text for item in messages if item.message.speaker == item_pb2.SPEAKER_AGENT).strip()


def requests(rig, prompt):
    """What the model was sent for a prompt, each as its path and JSON."""
    calls = [call for call in rig.model.calls if call.script and f"[[script:{call.script}]]" in prompt]
    return [call.path + json.dumps(call.body, ensure_ascii=False) for call in calls]


def start_long_command(rig, chat, *more_steps):
    """Returns the prompt, its turn, the command's process, and the file whose creation ends that."""
    name, folder = unique("hold"), Path(chat.session.folder)
    (folder / f"{name}.sh").write_text(f"until [ -e {name}.go ]; do sleep 0.1; done\n")
    prompt = script(rig, *rig.shell(f"sh {name}.sh"), *more_steps)
    turn = chat.send(prompt)
    chat.allow(chat.approval())

    def running():
        return next((p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sh", f"{name}.sh"]), None)

    return prompt, turn, wait_for(running, "the command to start"), folder / f"{name}.go"


def allow_until_done(chat, turn):
    """Returns the approvals that it asked for."""
    asked = []

    def ended():
        for approval in chat.api.ListApprovals(session_id=chat.id).approvals:
            asked.append(approval)
            chat.allow(approval)
        return chat.api.turn(turn).HasField("end_time")

    wait_for(ended, "the turn to end", timeout=120)
    chat.finish(turn)
    return asked


def in_own_terminal(rig, command, prompt, reply, meanwhile=lambda: None):
    """Takes one turn with the command of `session native`, and leaves once the harness has stored it."""
    env = rig.stack.env | {"TERM": "xterm-256color"}
    shell = ["-c", rig.with_prompt(command, prompt)]
    with pexpect.spawn("/bin/sh", shell, cwd=rig.stack.user_home, env=env, timeout=120) as terminal:
        terminal.expect_exact(reply[-8:])
        meanwhile()
        rig.leave_terminal(terminal)


def wait_until_gone(process):
    def gone():
        with contextlib.suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(gone, "the command's process to end")
