"""An ACP agent whose every line a test writes, for what no real agent does on demand."""

import itertools
import json
import socket
import sys

from tests.harnesses.chat import Chat

# The harness's process only joins its stdio to the test's socket.
RELAY = """
import os, socket, sys, threading
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
def forward():
    while data := os.read(0, 65536):
        link.sendall(data)
threading.Thread(target=forward, daemon=True).start()
while data := link.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
os._exit(0)
"""
SESSION_ID = "native-1"
WAIT_SECONDS = 120


def text(words):
    return {"type": "text", "text": words}


class Puppet:
    """It stands in for a Rig, so a Chat can be started on it. Each process that the node starts takes `connect`."""

    model = None

    def __init__(self, stack):
        self.stack = stack
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.settimeout(WAIT_SECONDS)
        port = self._server.getsockname()[1]
        self.name = f"puppet-{port}"
        self.command = [sys.executable, "-I", "-S", "-c", RELAY, str(port)]
        self._ids = itertools.count(1)
        self._line = None

    def register(self, base=""):
        """With a base, it has that harness's manifest entry."""
        self.stack.api.AddHarness(definition={"name": self.name, "command": self.command, "base": base})

    def declare(self, more=""):
        """As a plugin, whose entry ends with these lines."""
        folder = self.stack.home.plugins / self.name
        folder.mkdir(parents=True)
        entry = f'[[harness]]\nname = "{self.name}"\ncommand = {json.dumps(self.command)}\n{more}'
        (folder / "truss-plugin.toml").write_text(entry)
        self.stack.api.RescanHarnesses()

    def connect(self, capabilities=None, **more):
        """Answers `initialize`, and returns its parameters."""
        self.exit()
        with self._server.accept()[0] as link:
            link.settimeout(WAIT_SECONDS)
            self._line = link.makefile("rwb")
        return self.serve("initialize", **{"protocolVersion": 1, "agentCapabilities": capabilities or {}, **more})

    def begin(self, capabilities=None, **state):
        """Starts a chat, and returns it with its first turn under way."""
        chat = Chat(self)
        turn = chat.send("Go.")
        self.connect(capabilities)
        self.serve("session/new", sessionId=SESSION_ID, **state)
        self.take_prompt()
        return chat, turn

    def take_prompt(self):
        request = self.expect("session/prompt")
        self._prompt_id = request["id"]
        return request["params"]["prompt"]

    def end_turn(self, reason="end_turn", **more):
        self.send(id=self._prompt_id, result={"stopReason": reason, **more})

    def fail_turn(self, message, code=-32603, **more):
        self.send(id=self._prompt_id, error={"code": code, "message": message, **more})

    def expect(self, method):
        message = self.receive()
        assert message.get("method") == method, message
        return message

    def serve(self, method, /, **result):
        """Answers the next request, and returns its parameters."""
        request = self.expect(method)
        self.send(id=request["id"], result=result)
        return request["params"]

    def refuse(self, method, message, code=-32603):
        self.send(id=self.expect(method)["id"], error={"code": code, "message": message})

    def update(self, kind, /, **fields):
        self.send(
            method="session/update", params={"sessionId": SESSION_ID, "update": {"sessionUpdate": kind, **fields}}
        )

    def say(self, words, kind="agent_message_chunk"):
        self.update(kind, content=text(words))

    def ask(self, method, /, **params):
        """Sends a request, and returns its id. `receive` has the answer."""
        self.send(id=(request_id := f"r{next(self._ids)}"), method=method, params={"sessionId": SESSION_ID, **params})
        return request_id

    def call(self, method, /, **params):
        """The result of a request, or its error."""
        request_id = self.ask(method, **params)
        answer = self.receive()
        assert answer["id"] == request_id, answer
        return answer.get("error") or answer["result"]

    def send(self, **message):
        self._line.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._line.flush()

    def receive(self):
        return json.loads(self._line.readline())

    def exit(self):
        if self._line:
            self._line.close()

    def close(self):
        self.exit()
        self._server.close()
