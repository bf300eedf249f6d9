"""A session on the fake agent, with both ends on record: what the agent sent, and what a client saw."""

import json
import uuid

from tests.faults.watcher import Watcher
from tests.support import fake_agent
from tests.support.waiting import wait_for

# The folder, in a stack's root, of what the agents sent and received.
LOGS = "agent-logs"


class FakeChat:
    def __init__(self, stack, *flags, env=None, **session_fields):
        self.stack = stack
        self.api = stack.api
        self.name = f"fake-{uuid.uuid4().hex[:8]}"
        self.folder = stack.project / self.name
        self.folder.mkdir()
        self._log = stack.root / LOGS / f"{self.name}.jsonl"
        self._log.parent.mkdir(exist_ok=True)
        self._log.touch()
        fake_agent.install(self.api, self.name, *flags, FAKE_AGENT_LOG=str(self._log), **(env or {}))
        self.id = self.api.CreateSession(harness=self.name, folder=str(self.folder), **session_fields).session.id
        self.watcher = Watcher(self.api, self.id)
        # Whoever waits on `hold` goes on after `release`.
        self.hold = {"wait_for": str(self.folder / "released")}

    def send(self, *steps, **fields):
        return self.api.SendPrompt(session_id=self.id, text=fake_agent.script(*steps), **fields).turn

    def run(self, *steps):
        return self.api.wait_turn(self.send(*steps))

    def release(self):
        (self.folder / "released").touch()

    def wait_seen(self, text):
        wait_for(lambda: text in self.watcher.said(), f"a client to see {text!r}")

    def wait_sent(self, text):
        wait_for(lambda: text in self.sent_text(), f"the agent to say {text!r}")

    def session(self):
        return self.api.GetSession(session_id=self.id).session

    def items(self, kind):
        return [item for item in self.api.items(self.id) if item.WhichOneof("kind") == kind]

    def notices(self):
        return [f"{item.notice.title}\n{item.text}" for item in self.items("notice")]

    def log(self, direction):
        """The messages that the agent has "sent" or "received", each with the "pid" of its process."""
        entries = map(json.loads, self._log.read_bytes().split(b"\n")[:-1])
        return [entry[direction] | {"pid": entry["pid"]} for entry in entries if direction in entry]

    def received(self, method):
        return [message for message in self.log("received") if message.get("method") == method]

    def sent_text(self):
        updates = [message["params"]["update"] for message in self.log("sent") if "update" in message.get("params", {})]
        chunks = [update["content"]["text"] for update in updates if update["sessionUpdate"] == "agent_message_chunk"]
        return "".join(chunk for chunk in chunks if chunk != "replayed")

    def pids(self):
        """Of each process that the agent has had, oldest first."""
        return list(dict.fromkeys(message["pid"] for message in self.log("received")))

    def leave_child(self):
        """Has the agent orphan a grandchild in a session of its own that ignores SIGTERM. Gives its pid."""
        pid_file = self.folder / f"child-{uuid.uuid4().hex}"
        self.run({"child": str(pid_file)})
        return int(pid_file.read_text())
