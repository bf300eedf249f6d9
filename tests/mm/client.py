"""`mm --acp` as an editor drives it, on bare pipes so that the order of its lines can be checked."""

import itertools
import json
import subprocess
import uuid

from tests.support.scripted_model import Step, ToolCall
from tests.support.stack import SCRIPTS


class Refused(Exception):
    pass


def calls(tool, /, **args):
    return Step(tools=[ToolCall(tool, args)])


class Client:
    def __init__(self, stack, model, flag="--acp", servers=(), takes=None, **env):
        self.model, self.folder = model, stack.project
        self.process = subprocess.Popen(
            [SCRIPTS / "mm", flag],
            env=stack.env | env,
            cwd=stack.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.lines = []
        self.asked = []
        self.answer = "allow_once"
        self.session_id = ""
        self._servers = list(servers)
        self._ids = itertools.count()
        self.request("initialize", protocolVersion=1, clientCapabilities=takes or {})

    def open(self, method="session/new", **params):
        result = self.request(method, cwd=str(self.folder), mcpServers=self._servers, **params)
        self.session_id = result.get("sessionId") or params["sessionId"]
        return self

    def write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def start(self, method, **params):
        self.write(id=(request_id := f"client-{next(self._ids)}"), method=method, params=params)
        return request_id

    def read_until(self, wanted):
        while True:
            self.lines.append(line := json.loads(self.process.stdout.readline()))
            if line.get("method") == "session/request_permission":
                self.asked.append(line["params"]["toolCall"])
                self.write(id=line["id"], result={"outcome": {"outcome": "selected", "optionId": self.answer}})
            if wanted(line):
                return line

    def finish(self, request_id):
        line = self.read_until(lambda line: line.get("id") == request_id)
        if "error" in line:
            raise Refused(line["error"]["message"])
        return line["result"]

    def request(self, method, **params):
        return self.finish(self.start(method, **params))

    def start_prompt(self, text, *steps, blocks=()):
        marker = f" {self.model.script(uuid.uuid4().hex, *steps)}" if steps else ""
        prompt = [{"type": "text", "text": text + marker}, *blocks]
        return self.start("session/prompt", sessionId=self.session_id, prompt=prompt)

    def prompt(self, text, *steps, blocks=()):
        """The model answers with these steps. Returns all that the agent said in the turn."""
        self.lines.clear()
        self.stop_reason = self.finish(self.start_prompt(text, *steps, blocks=blocks))["stopReason"]
        return self.said()

    def cancel(self):
        self.write(method="session/cancel", params={"sessionId": self.session_id})

    def updates(self, kind):
        sent = [line["params"]["update"] for line in self.lines if line.get("method") == "session/update"]
        return [update for update in sent if update["sessionUpdate"] == kind]

    def said(self):
        return "".join(update["content"]["text"] for update in self.updates("agent_message_chunk"))

    @property
    def history(self):
        """The messages that the model was last sent."""
        return self.model.calls[-1].body["messages"]

    def use(self, tool, /, **args):
        """Has the model call a tool, and returns what it was told."""
        self.prompt("Use a tool.", calls(tool, **args))
        assert self.history[-1]["role"] == "tool"
        return self.history[-1]["content"]

    def close(self):
        self.process.stdin.close()
        self.process.wait(60)
        self.process.stdout.close()
