"""A session whose calls to Truss's tools the test makes, at the address and with the token that its harness got."""

import json

import httpx

from tests.support import fake_agent
from tests.support.waiting import wait_for

HARNESS = "fake-http"


class ToolUser:
    def __init__(self, stack, folder="", session_id="", **fields):
        """A session that is given must have been prompted with the step `say_servers`."""
        self.api = stack.api
        self.id = session_id or self.api.CreateSession(harness=HARNESS, folder=str(folder), **fields).session.id
        if not session_id:
            self.run({"say_servers": True})
        said = wait_for(lambda: [item.text for item in self.api.items(self.id) if "Bearer" in item.text], "its servers")
        (self.server,) = json.loads(said[0])
        self.headers = {header["name"]: header["value"] for header in self.server["headers"]}
        self.own_api = stack.connect(self.headers["Authorization"].removeprefix("Bearer "))

    @staticmethod
    def install(api):
        fake_agent.install(api, HARNESS, "--http")

    @property
    def session(self):
        return self.api.GetSession(session_id=self.id).session

    @property
    def prompts(self):
        return [turn.prompt.text for turn in self.api.ListTurns(session_id=self.id).turns]

    def send(self, *steps):
        return self.api.SendPrompt(session_id=self.id, text=fake_agent.script(*steps)).turn

    def run(self, *steps):
        return self.api.wait_turn(self.send(*steps))

    def post(self, method, params=None, **headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        headers = self.headers | {"Accept": "application/json, text/event-stream"} | headers
        return httpx.post(self.server["url"], json=message, headers=headers, timeout=120, trust_env=False)

    @property
    def tools(self):
        return {tool["name"]: tool for tool in self.post("tools/list").json()["result"]["tools"]}

    def __call__(self, tool, /, **arguments):
        return self._call(tool, arguments, failing=False)

    def error(self, tool, /, **arguments):
        return self._call(tool, arguments, failing=True)

    def _call(self, tool, arguments, failing):
        result = self.post("tools/call", {"name": tool, "arguments": arguments}).json()["result"]
        assert result["isError"] == failing, result
        return result["content"][0]["text"]
