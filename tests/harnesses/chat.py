"""One session on a real harness, as a client sees it."""

import json

import psutil

from tests.support.waiting import wait_for
from truss_api.v1 import approval_pb2, session_pb2, turn_pb2


class Chat:
    def __init__(self, rig, session=None, **options):
        """Starts a session, unless given one. `options` are fields of CreateSessionRequest."""
        self.rig, self.api, self.model = rig, rig.stack.api, rig.model
        options = {
            "harness": rig.name,
            "folder": str(rig.stack.project),
            "sandbox": getattr(rig, "sandbox", None),
            **options,
        }
        self.id = (session or self.api.CreateSession(**options).session).id

    @classmethod
    def allowing_all(cls, rig, **options):
        return cls(rig, approval_mode=session_pb2.APPROVAL_MODE_ALL, **options)

    @property
    def session(self):
        return self.api.GetSession(session_id=self.id).session

    @property
    def settings(self):
        return {setting.id: setting.value for setting in self.session.settings}

    @property
    def turns(self):
        return list(self.api.ListTurns(session_id=self.id).turns)

    @property
    def calls(self):
        return list(self.api.ListCalls(session_id=self.id, page_size=1000).calls)

    @property
    def last_request(self):
        """The messages that the model was last sent, as text."""
        return json.dumps(self.model.calls[-1].body["messages"], ensure_ascii=False)

    def items(self, kind):
        return [item for item in self.api.items(self.id) if item.HasField(kind)]

    def send(self, text, **options):
        return self.api.SendPrompt(session_id=self.id, text=text, **options).turn

    def finish(self, turn, state=turn_pb2.TURN_STATE_COMPLETED):
        turn = self.api.wait_turn(turn)
        assert turn.state == state, f"{turn_pb2.TurnState.Name(turn.state)} {turn.error}"
        return turn

    def run(self, text, state=turn_pb2.TURN_STATE_COMPLETED, **options):
        return self.finish(self.send(text, **options), state)

    def approval(self):
        return self.api.wait_approval(self.id)

    def allow(self, approval, *replies, option_id=""):
        """Each of `replies` is the values for one question."""
        replies = [{"question_id": q.id, "values": v} for q, v in zip(approval.questions, replies, strict=True)]
        decision = approval_pb2.DECISION_ALLOW
        self.api.AnswerApproval(approval_id=approval.id, decision=decision, option_id=option_id, replies=replies)

    def deny(self, approval, note=""):
        self.api.AnswerApproval(approval_id=approval.id, decision=approval_pb2.DECISION_DENY, note=note)

    def configure(self, **settings):
        self.api.UpdateSession(session_id=self.id, settings=settings)

    def close(self):
        """Ends the harness in good order."""
        self.api.CloseSession(session_id=self.id)
        wait_for(lambda: not self.session.harness_running, "the harness to stop")

    def kill(self):
        """For a stack that runs this session alone."""
        for child in psutil.Process(self.rig.stack.node.pid).children():
            child.kill()
        wait_for(lambda: not self.session.harness_running, "the harness's death to be noticed")

    def imported_copy(self):
        """Deletes the session, and imports what the harness has stored of it."""
        self.close()
        native_id = self.session.native_id
        self.api.DeleteSession(session_id=self.id)
        copy = Chat(self.rig, self.api.ImportSession(harness=self.rig.name, native_id=native_id).session)
        wait_for(lambda: not copy.session.importing, "the import")
        return copy

    def outline(self):
        """What the agent did, without the ids and times that differ between a chat and its import."""
        items = self.api.items(self.id)
        descriptions = {item.id: item.subagent.description for item in items}
        rows = []
        for item in items:
            kind, call, tool = item.WhichOneof("kind"), item.call, item.tool_call
            detail = {
                "call": (call.input_tokens, call.cached_tokens, call.output_tokens, call.cost_usd, bool(call.retry_of)),
                "tool_call": (tool.name, tool.title, tool.exit_code, [(d.added, d.removed) for d in tool.diffs]),
                "plan": [(entry.text, entry.status) for entry in item.plan.entries],
                "subagent": (item.subagent.description, item.subagent.background),
            }
            if kind not in ("approval", "notice"):
                rows.append((descriptions.get(item.parent_id, ""), kind, item.status, item.text, detail.get(kind)))
        # Subagents work side by side, so only each one's own order is fixed.
        return sorted(rows, key=lambda row: row[0])
