"""A home that was stopped with a reply in the node's spool and a prompt in the hub's outbox."""

import shlex

from tests.support import fake_agent
from tests.support.waiting import wait_for

SPOOLED, QUEUED = "Said while the hub was away", "Sent while the node was away"


def put_agent_on_path(stack):
    """The home names its agent without a path, so that it runs wherever the home is opened."""
    program = stack.bin / "fake-agent"
    program.write_text(f"#!/bin/sh\nexec {shlex.join(fake_agent.COMMAND)}\n")
    program.chmod(0o755)


def leave_unsent(stack):
    put_agent_on_path(stack)
    stack.api.AddHarness(definition={"name": "fake", "command": ["fake-agent"]})
    spooled, queued = (
        stack.api.CreateSession(harness="fake", folder="/usr", title=title).session.id for title in ("spool", "outbox")
    )
    begun, gate = stack.root / "begun", stack.root / "gate"
    wait = {"run": f"touch {begun}; until [ -e {gate} ]; do sleep 0.1; done"}
    stack.api.SendPrompt(session_id=spooled, text=fake_agent.script(wait, {"say": SPOOLED}))
    wait_for(begun.exists, "the turn to begin")
    stack.kill_hub()
    gate.touch()

    def is_spooled():
        # The prompt has it too, in quotes.
        spool = b"".join(path.read_bytes() for path in stack.home.root.glob("node/spool.db*"))
        return SPOOLED.encode() in spool.replace(f'"{SPOOLED}"'.encode(), b"")

    wait_for(is_spooled, "the reply to be spooled")
    stack.node.terminate()
    stack.node.wait()
    stack.start_hub()
    stack.api.SendPrompt(session_id=queued, text=QUEUED)
