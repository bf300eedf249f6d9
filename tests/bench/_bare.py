"""A harness on a bare pipe, with no Truss in between: what Truss is compared with."""

import itertools
import json
import os
import signal
import subprocess

from tests.support import fake_agent
from truss_agent.harnesses.claude.adapter import FLAGS


class BareHarness:
    """Speaks JSON lines. Close it."""

    # In the line that ends a turn.
    END: str

    def __init__(self, stack, command, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, env=stack.env, cwd=folder, start_new_session=True, **pipes)

    def send(self, message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def read_until(self, text):
        """The first message whose line holds it."""
        return json.loads(next(line for line in self._process.stdout if text.encode() in line))

    def finish(self):
        self.read_until(self.END)

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


class BarePi(BareHarness):
    END = "agent_settled"

    def __init__(self, stack, folder):
        super().__init__(stack, [stack.bin / "pi", "--mode", "rpc"], folder)

    def prompt(self, text):
        self.send({"type": "prompt", "message": text})


class BareClaude(BareHarness):
    END = '"type":"result"'

    def __init__(self, stack, folder):
        super().__init__(stack, [stack.bin / "claude", *FLAGS], folder)

    def prompt(self, text):
        self.send({"type": "user", "message": {"role": "user", "content": text}})


class BareFakeAgent(BareHarness):
    END = "stopReason"

    def __init__(self, stack, folder):
        super().__init__(stack, fake_agent.COMMAND, folder)
        self._ids = itertools.count(1)
        for method in ("initialize", "session/new"):
            self._request(method, {"mcpServers": []})
            self.read_until('"result"')

    def prompt(self, text):
        self._request("session/prompt", {"prompt": [{"type": "text", "text": text}]})

    def chunks(self):
        """Each text that it says, until the turn ends."""
        for message in map(json.loads, self._process.stdout):
            if "result" in message:
                return
            yield message["params"]["update"]["content"]["text"]

    def _request(self, method, params):
        self.send({"id": next(self._ids), "method": method, "params": params})
