"""A session whose agent runs the shell commands that a test gives it."""

import contextlib
import tempfile
from pathlib import Path

from tests.support.fake_agent import script
from tests.support.waiting import wait_for
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED


class Chat:
    def __init__(self, stack, folder, session_id=""):
        self.stack = stack
        self.id = session_id or stack.api.CreateSession(harness="fake", folder=str(folder)).session.id
        self.place = {"folder": str(folder), "session_id": self.id}

    def send(self, text):
        return self.stack.api.SendPrompt(session_id=self.id, text=text).turn

    def run(self, command):
        """Gives the id of the turn, once it is complete."""
        turn = self.stack.api.wait_turn(self.send(script({"run": f"set -e; unset GIT_DIR GIT_INDEX_FILE; {command}"})))
        assert turn.state == TURN_STATE_COMPLETED, turn
        return turn.id

    @contextlib.contextmanager
    def working(self, first="true", last="true"):
        """A turn that runs one command before the block, and another after it. Gives its id."""
        with tempfile.TemporaryDirectory(dir=self.stack.root) as scratch:
            begun, done = Path(scratch, "begun"), Path(scratch, "done")
            turn = self.send(script({"run": f"{first}; touch {begun}"}, {"wait_for": str(done)}, {"run": last}))
            wait_for(begun.exists, "the turn to begin")
            try:
                yield turn.id
            finally:
                done.touch()
                self.stack.api.wait_turn(turn)

    def items(self):
        return self.stack.api.items(self.id)

    def notices(self):
        return "\n".join(f"{item.notice.title}\n{item.text}" for item in self.items() if item.HasField("notice"))

    def checkpoints(self):
        return [each.id for each in self.stack.api.ListCheckpoints(**self.place, page_size=1000).checkpoints]

    def changed(self, checkpoint_id="", **fields):
        responses = self.stack.api.ReadCheckpointDiff(**self.place, checkpoint_id=checkpoint_id, **fields)
        return {response.patch.change.path for response in responses}

    def plan(self, checkpoint_id, **scope):
        """The paths that would change, that clash, and that are in doubt."""
        plan = self.stack.api.GetRestorePlan(**self.place, checkpoint_id=checkpoint_id, scope=scope)
        return tuple([each.path for each in paths] for paths in (plan.files, plan.clashes, plan.unsure))

    def restore(self, checkpoint_id, **scope):
        """Gives the id that undoes it."""
        response = self.stack.api.RestoreCheckpoint(**self.place, checkpoint_id=checkpoint_id, scope=scope)
        assert not response.not_restored
        return response.checkpoint.id
