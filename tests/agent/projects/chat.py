"""A session whose agent runs the shell commands that a test gives it."""

from tests.support.fake_agent import script
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED


class Chat:
    def __init__(self, stack, folder):
        self.stack = stack
        self.id = stack.api.CreateSession(harness="fake", folder=str(folder)).session.id
        self.place = {"folder": str(folder), "session_id": self.id}

    def send(self, text):
        return self.stack.api.SendPrompt(session_id=self.id, text=text).turn

    def run(self, command):
        """Gives the id of the turn, once it is complete."""
        turn = self.stack.api.wait_turn(self.send(script({"run": f"set -e; unset GIT_DIR GIT_INDEX_FILE; {command}"})))
        assert turn.state == TURN_STATE_COMPLETED, turn
        return turn.id

    def items(self):
        return self.stack.api.items(self.id)

    def notices(self):
        return "\n".join(f"{item.notice.title}\n{item.text}" for item in self.items() if item.HasField("notice"))

    def checkpoints(self):
        return [each.id for each in self.stack.api.ListCheckpoints(**self.place, page_size=1000).checkpoints]

    def changed(self, checkpoint_id="", **fields):
        responses = self.stack.api.ReadCheckpointDiff(**self.place, checkpoint_id=checkpoint_id, **fields)
        return {response.patch.change.path for response in responses}

    def restore(self, checkpoint_id):
        """Gives the id that undoes it."""
        response = self.stack.api.RestoreCheckpoint(**self.place, checkpoint_id=checkpoint_id)
        assert not response.not_restored
        return response.checkpoint.id
