"""Fake agents that give second opinions."""

import json
from pathlib import Path

from tests.support import fake_agent
from tests.support.tool_user import ToolUser
from tests.support.waiting import wait_for
from truss_api.credentials import new_id
from truss_api.v1.opinion_pb2 import Opinion

SUMMARY = "That is my opinion."


def filing(text, path="work.txt", line=1, severity="high", **more):
    """A step that files a finding."""
    arguments = {"path": path, "line": line, "severity": severity, "text": text, **more}
    return {"tool": {"name": "file_finding", "arguments": arguments}}


def install_reviewer(api, *steps, summary=SUMMARY, http=True, **env):
    """Adds a harness that takes these steps whatever it is told, and returns its name."""
    ending = [{"think": "Done."}, {"say": summary}] if summary else []
    flags = ["--http"] * http + ["--always", json.dumps([*steps, *ending])]
    return fake_agent.install(api, f"reviewer-{new_id()[:6]}", *flags, **env)


def install_held_reviewer(api, *steps):
    """One that takes these steps, and that a `HeldReviewer` then stands in for."""
    return install_reviewer(api, *steps, {"say_servers": True}, {"wait_for": "go"})


class HeldReviewer(ToolUser):
    """The test calls its tools, and says when it ends."""

    def __init__(self, stack, read_opinion, number=1):
        def started():
            opinion = read_opinion()
            assert opinion.number != number or not opinion.failure, opinion.failure
            return opinion.number == number and opinion.session_id

        super().__init__(stack, session_id=wait_for(started, "its reviewer's chat", 120))
        self.copy = Path(self.session.folder)

    def finish(self):
        (self.copy / "go").touch()


def opinion_ends(api, worktree_id, number=1):
    def ended():
        opinion = api.GetWork(worktree_id=worktree_id).work.opinion
        return opinion.number >= number and opinion.state != Opinion.STATE_WORKING and opinion

    return wait_for(ended, f"opinion {number} to end", 180)


def findings_in(api, worktree_id):
    return [each for each in api.ListComments(worktree_id=worktree_id).comments if each.HasField("finding")]
