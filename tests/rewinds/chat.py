"""A chat that is rewound, whose agent runs the commands that a test gives it."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.cards import doing
from truss_api.v1.item_pb2 import SPEAKER_AGENT
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

RECALL = doing({"say_history": None})


def writing(name):
    """A prompt that makes the file `name`."""
    return doing(f"echo {name} > {name}", {"say": f"made {name}"})


def played(node, call, **end):
    """Makes a call, and reports the end of the rewind that it leads to."""
    with ThreadPoolExecutor(1) as threads:
        answer = threads.submit(call)
        command = node.take()
        node.emit(command.session_id, {"rewind_ended": {"id": command.rewind.id, **end}})
        return answer.result()


class Chat:
    def __init__(self, stack, session_id):
        self.stack, self.id = stack, session_id

    @classmethod
    def start(cls, stack, folder, *prompts, harness="fake", **fields):
        chat = cls(stack, stack.api.CreateSession(harness=harness, folder=str(folder), **fields).session.id)
        for prompt in prompts:
            chat.run(prompt)
        return chat

    @property
    def api(self):
        return self.stack.api

    @property
    def session(self):
        return self.api.GetSession(session_id=self.id).session

    @property
    def rewinds(self):
        return [each for each in self.api.ListRewinds(session_id=self.id).rewinds if not each.returned]

    def turns(self, rewind_id=""):
        return list(self.api.ListTurns(session_id=self.id, rewind_id=rewind_id, page_size=1000).turns)

    def prompts(self, rewind_id=""):
        return [turn.prompt.text for turn in self.turns(rewind_id)]

    def items(self, rewind_id=""):
        return list(self.api.ListItems(session_id=self.id, rewind_id=rewind_id, page_size=1000).items)

    def notices(self, rewind_id=""):
        return "\n".join(f"{item.notice.title}\n{item.text}" for item in self.items(rewind_id) if item.notice.title)

    def send(self, text, **fields):
        return self.api.SendPrompt(session_id=self.id, text=text, **fields).turn

    def run(self, text, **fields):
        return self.finish(self.send(text, **fields))

    def finish(self, turn):
        """What the agent says in it."""
        turn = self.api.wait_turn(turn)
        assert turn.state == TURN_STATE_COMPLETED, turn
        said = (item for item in self.items() if item.turn_id == turn.id and item.message.speaker == SPEAKER_AGENT)
        return "".join(item.text for item in said)

    def recall(self):
        """The earlier prompts that the harness's own conversation has, as it was sent them. It takes a turn."""
        return json.loads(self.run(RECALL))

    def plan(self, number, **files):
        return self.api.GetRewindPlan(session_id=self.id, point={"number": number}, files=files)

    def rewind(self, number, text=None, **fields):
        if text is not None:
            fields["prompt"] = {"text": text}
        return self.api.RewindSession(session_id=self.id, point={"number": number}, **fields)

    def go_back(self, rewind, **files):
        return self.api.ReturnToRewind(rewind_id=rewind.id, files=files)
