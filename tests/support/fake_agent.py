"""An ACP agent that does, or misbehaves, as its prompt says. Standard library only.

A prompt made by `script(...)` is a list of steps, each `{"NAME": argument}` for a `step_NAME` method below. Any other
prompt is echoed. Flags choose how it treats a resume. With FAKE_AGENT_LOG set, it appends every message that it sends
or receives to that file, a JSON line each, so that a test can compare them with what clients saw.
"""

import argparse
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

MARK = "steps:"
# How Truss ends a prompt of its own that follows another in the same turn.
GO_ON = "Go on with the task."
COMMAND = [sys.executable, "-I", str(Path(__file__).resolve())]
OPTIONS = [
    {"optionId": "yes", "name": "Allow", "kind": "allow_once"},
    {"optionId": "no", "name": "Deny", "kind": "reject_once"},
]


def script(*steps):
    return MARK + json.dumps(steps)


def install(api, name="fake", *flags, **env):
    """Registers this agent as a harness."""
    api.AddHarness(definition={"name": name, "command": [*COMMAND, *flags], "env": env})
    return name


def kept_steps():
    return Path(os.environ["TMPDIR"], "kept-steps.json")


class Cancelled(Exception):
    pass


class Failed(Exception):
    def __init__(self, message, code=-32603):
        super().__init__(message)
        self.code = code


class Agent:
    def __init__(self, flags):
        self.flags = flags
        self.session_id = ""
        self.model = "small"
        self.cancelled = threading.Event()
        self.deaf = False
        self.replies = {}
        self.ids = itertools.count(1)
        self.lock = threading.Lock()
        log = os.environ.get("FAKE_AGENT_LOG")
        self.log = log and Path(log).open("a", buffering=1)  # noqa: SIM115

    def serve(self):
        for line in sys.stdin.buffer:
            message = json.loads(line)
            with self.lock:
                self.record("received", message)
            method, params = message.get("method"), message.get("params")
            if method is None:
                self.replies.pop(message["id"]).put(message.get("result"))
            elif method == "session/cancel":
                self.cancelled.set()
            elif method == "session/prompt":
                self.cancelled.clear()
                threading.Thread(target=self.answer, args=(message["id"], self.prompt, params), daemon=True).start()
            elif "id" in message:
                self.answer(message["id"], getattr(self, "on_" + method.replace("/", "_"), self.unknown), params)

    def answer(self, request_id, handler, params):
        try:
            self.send({"id": request_id, "result": handler(params)})
        except Failed as error:
            self.send({"id": request_id, "error": {"code": error.code, "message": str(error)}})

    def record(self, direction, message):
        if self.log:
            self.log.write(json.dumps({"pid": os.getpid(), direction: message}) + "\n")

    def send(self, message):
        with self.lock:
            self.record("sent", message)
            sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            sys.stdout.buffer.flush()

    def request(self, method, params):
        request_id = next(self.ids)
        reply = self.replies[request_id] = queue.Queue()
        self.send({"id": request_id, "method": method, "params": {"sessionId": self.session_id, **params}})
        return reply.get()

    def unknown(self, params):
        raise Failed("no such method")

    def on_initialize(self, params):
        capabilities = {"loadSession": self.flags.resume != "no", "promptCapabilities": {"image": True}}
        capabilities["promptCapabilities"]["embeddedContext"] = self.flags.embed
        capabilities["mcpCapabilities"] = {"http": self.flags.http}
        capabilities["sessionCapabilities"] = {"fork": {}} if self.flags.chats else {}
        return {"protocolVersion": 1, "agentCapabilities": capabilities}

    def on_session_new(self, params):
        self.session_id, self.servers = uuid.uuid4().hex, params["mcpServers"]
        return {"sessionId": self.session_id, **self.config()}

    def on_session_load(self, params):
        if self.flags.resume == "forget":
            raise Failed("no such session")
        self.session_id, self.servers = params["sessionId"], params["mcpServers"]
        if self.flags.resume == "replay":
            self.step_update({"sessionUpdate": "user_message_chunk", "content": {"type": "text", "text": "replayed"}})
            self.step_say("replayed")
        return self.config()

    def on_session_fork(self, params):
        earlier = self.history(params["sessionId"])
        count = int(params.get("cursorId", len(earlier)))
        if not 0 < count <= len(earlier):
            raise Failed("no such cursor", -32602)
        state = self.on_session_new(params)
        self.remember(earlier[:count])
        return state

    def history(self, session_id):
        path = Path(self.flags.chats, session_id)
        return json.loads(path.read_text()) if path.exists() else []

    def remember(self, prompts):
        draft = Path(self.flags.chats, f"{self.session_id}.new")
        draft.write_text(json.dumps(prompts))
        draft.replace(draft.with_suffix(""))

    def announce_cursor(self, after):
        if count := len(self.history(self.session_id)):
            anchor = {"type": after, "messageId": str(count), "position": "after"}
            cursor = {"cursorId": str(count), "capabilities": {"fork": {}}, "anchor": anchor}
            self.step_update({"sessionUpdate": "cursor_update", **cursor})

    def on_session_set_config_option(self, params):
        if params["value"] not in ("small", "large"):
            raise Failed(f"no model {params['value']}")
        self.model = params["value"]
        return self.config()

    def config(self):
        choices = [{"value": "small", "name": "Small"}, {"value": "large", "name": "Large"}]
        option = {"id": "model", "name": "Model", "category": "model", "type": "select", "options": choices}
        return {"configOptions": [{**option, "currentValue": self.model}]}

    def prompt(self, params):
        text = "".join(block.get("resource", block).get("text", "") for block in params["prompt"])
        if self.flags.chats:
            self.announce_cursor("agent_message")
            self.remember([*self.history(self.session_id), text])
            self.step_update({"sessionUpdate": "user_message_chunk", "content": {"type": "text", "text": text}})
        self.prompt_text = text
        try:
            if text.endswith(GO_ON) and kept_steps().exists():
                self.step_say(f"told: {text}")
                self.run(json.loads(kept_steps().read_text()))
            elif self.flags.always:
                self.run(json.loads(self.flags.always))
            elif MARK + "[" in text:
                self.run(json.JSONDecoder().raw_decode(text, text.rindex(MARK + "[") + len(MARK))[0])
            else:
                self.step_say(f"echo: {text}")
        except Cancelled:
            return {"stopReason": "cancelled"}
        finally:
            if self.flags.chats:
                self.announce_cursor("user_message")
        return {"stopReason": "end_turn"}

    def run(self, steps):
        for step in steps:
            ((name, argument),) = step.items()
            self.check_cancel()
            getattr(self, f"step_{name}")(argument)

    def check_cancel(self):
        if self.cancelled.is_set() and not self.deaf:
            raise Cancelled

    def step_update(self, update):
        """Any `session/update`."""
        self.send({"method": "session/update", "params": {"sessionId": self.session_id, "update": update}})

    def step_say(self, text):
        self.step_update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})

    def step_say_prompt(self, _):
        """All the text that came with this prompt."""
        self.step_say(self.prompt_text)

    def step_think(self, text):
        self.step_update({"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": text}})

    def step_count(self, spec):
        """Says "1 2 3 … ", a chunk a number: {"to": N, "from": 1, "delay": seconds}."""
        for number in range(spec.get("from", 1), spec["to"] + 1):
            self.check_cancel()
            self.step_say(f"{number} ")
            if delay := spec.get("delay"):
                time.sleep(delay)

    def step_stamp(self, spec):
        """Says the monotonic clock in nanoseconds, a chunk a reading: {"chunks": N, "rate": a second}."""
        started = time.monotonic()
        for number in range(spec["chunks"]):
            time.sleep(max(started + number / spec["rate"] - time.monotonic(), 0))
            self.step_say(f"{time.monotonic_ns()} ")

    def step_trickle(self, spec):
        """Says a text in chunks: {"text": …, "size": characters a chunk, "rate": chunks a second}."""
        for start in range(0, len(spec["text"]), spec["size"]):
            self.step_say(spec["text"][start : start + spec["size"]])
            time.sleep(1 / spec["rate"])

    def step_flood(self, spec):
        """Says one chunk many times, a write each, as fast as they are read: {"chunks": N, "text": …}. Not logged."""
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": spec["text"]}}
        params = {"sessionId": self.session_id, "update": update}
        line = json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params}).encode() + b"\n"
        with self.lock:
            for _ in range(spec["chunks"]):
                os.write(1, line)

    def step_say_large(self, size):
        """One line that holds this many bytes of text."""
        self.step_say("x" * size)

    def step_say_environment(self, _):
        self.step_say(json.dumps(dict(os.environ)))

    def step_say_history(self, _):
        """With --chats: the prompts that came before this one in its own conversation, as JSON."""
        self.step_say(json.dumps(self.history(self.session_id)[:-1]))

    def step_say_servers(self, _):
        self.step_say(json.dumps(self.servers))

    def step_shell(self, command):
        """Asks to run a command, and runs it if allowed."""
        call = {"toolCallId": uuid.uuid4().hex, "title": command, "kind": "execute", "rawInput": {"command": command}}
        self.step_update({"sessionUpdate": "tool_call", "status": "pending", **call})
        outcome = self.request("session/request_permission", {"toolCall": call, "options": OPTIONS})["outcome"]
        self.check_cancel()
        update = {"sessionUpdate": "tool_call_update", "toolCallId": call["toolCallId"]}
        if outcome.get("optionId") != "yes":
            self.step_update({**update, "status": "failed"})
            return
        self.step_update({**update, "status": "in_progress"})
        done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        output = [{"type": "content", "content": {"type": "text", "text": done.stdout + done.stderr}}]
        self.step_update({**update, "status": "failed" if done.returncode else "completed", "content": output})

    def step_request(self, spec):
        """Any request to the client, {"method": …, "params": …}; says its result as JSON."""
        self.step_say(json.dumps(self.request(spec["method"], spec["params"])))

    def step_terminal(self, command):
        """Has the client start a command, and leaves it running."""
        self.request("terminal/create", {"command": command})

    def step_terminal_to_end(self, argv):
        """Has the client run a command, and waits for it."""
        self.request("terminal/wait_for_exit", self.request("terminal/create", {"command": argv[0], "args": argv[1:]}))

    def step_tool(self, call):
        """Calls one of Truss's tools, {"name": …, "arguments": …}, over HTTP or stdio, and says the result."""
        (server,) = self.servers
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        reply = _over_http(server, message) if "url" in server else _over_stdio(server, message)
        self.step_say(f"tool: {reply['result']['content'][0]['text']}\n")

    def step_when_told_to_go_on(self, steps):
        """Keeps steps for that prompt, which may reach a later process."""
        kept_steps().write_text(json.dumps(steps))

    def step_wait_for(self, path):
        """Holds the turn until a file exists."""
        while not Path(path).exists():
            self.check_cancel()
            time.sleep(0.01)

    def step_later(self, steps):
        """Runs steps in the background, so that they can outlast the turn."""
        threading.Thread(target=self.run, args=(steps,), daemon=True).start()

    def step_bytes(self, hexadecimal):
        """Writes raw bytes to stdout, one at a time. SESSION_ID in them becomes the session's id."""
        with self.lock:
            for byte in bytes.fromhex(hexadecimal).replace(b"SESSION_ID", self.session_id.encode()):
                os.write(1, bytes([byte]))

    def step_child(self, pid_file):
        """Leaves a grandchild that has its own session and ignores SIGTERM."""
        inner = f'trap "" TERM; echo $$ > "{pid_file}.new"; mv "{pid_file}.new" "{pid_file}"; exec sleep 600'
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(["sh", "-c", 'sh -c "$0" &', inner], start_new_session=True, check=True, **quiet)
        self.step_wait_for(pid_file)

    def step_run(self, command):
        """Runs a shell command without asking or telling."""
        if status := subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ).returncode:
            raise Failed(f"{command} exited with status {status}")

    def step_deaf(self, _):
        """Ignores cancel from now on."""
        self.deaf = True

    def step_fail(self, message):
        raise Failed(message)

    def step_rate_limit(self, message):
        """Fails the turn as its provider's HTTP 429 would."""
        raise Failed(message, 429)

    def step_fail_if(self, spec):
        """{"variable": one that is set in its environment, "message": …, "rate_limit": whether it is one}"""
        if spec["variable"] in os.environ:
            (self.step_rate_limit if spec.get("rate_limit") else self.step_fail)(spec["message"])

    def step_exit(self, spec):
        """{"status": N, "stderr": text}"""
        print(spec.get("stderr", ""), file=sys.stderr, flush=True)
        os._exit(spec["status"])


def _over_http(server, message):
    import http.client  # slow to load, and seldom needed

    headers = {header["name"]: header["value"] for header in server["headers"]}
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    connection = http.client.HTTPConnection(server["url"].split("/")[2])
    connection.request("POST", "/mcp", json.dumps(message), headers)
    return json.load(connection.getresponse())


def _over_stdio(server, message):
    env = {name: os.environ[name] for name in ("PATH", "HOME")} | {
        each["name"]: each["value"] for each in server["env"]
    }
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "fake", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([server["command"], *server["args"]], env=env, **pipes) as process:
        for each in (
            {"id": 0, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            message,
        ):
            print(json.dumps({"jsonrpc": "2.0", **each}), file=process.stdin, flush=True)
            if "id" in each and not (reply := process.stdout.readline()):
                raise Failed(process.stderr.read())
    return json.loads(reply)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume", choices=("quiet", "replay", "forget", "no"), default="quiet")
    parser.add_argument("--chats", help="keep conversations in this folder, and copy them whole or cut at a cursor")
    parser.add_argument("--exit", type=int, help="exit at once with this status")
    parser.add_argument("--stubborn", action="store_true", help="ignore SIGTERM and the end of stdin")
    parser.add_argument("--helper", action="store_true", help="keep a child from the start, as for an MCP server")
    parser.add_argument("--http", action="store_true", help="take MCP servers over HTTP")
    parser.add_argument("--embed", action="store_true", help="take the text of a mentioned file in the prompt")
    parser.add_argument("--always", help="steps, as JSON, to take whatever the prompt says")
    parser.add_argument("--ignored", help="any text")
    arguments = parser.parse_args()
    agent = Agent(arguments)
    if arguments.exit is not None:
        agent.step_exit({"status": arguments.exit, "stderr": "cannot start: told to exit"})
    if arguments.helper:
        helper = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    if arguments.stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    agent.serve()
    if arguments.stubborn:
        time.sleep(600)
