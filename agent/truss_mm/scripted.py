"""The provider `scripted`: no model, but a script that mends the project which `trussctl up --demo` makes.

It stands where a server would, so all else runs as with a model. It follows what the tools really answer, and its
token counts are estimates from the length of the text.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import httpx2

from truss_mm import Json
from truss_mm.history import UNFINISHED, estimate
from truss_mm.prompts import DENIED, STOPPED

MODEL = "scripted-demo"

_WORD_SECONDS = 0.02
_SOURCE = "bill.py"
_TEST = {"command": "./run-tests"}
_FAULT = "    return [cents // people] * people\n"
_FIX = """\
    share, extra = divmod(cents, people)
    return [share + 1] * extra + [share] * (people - extra)
"""
_ONLY_TRICK = (
    "This job is all that my script holds. For real work, set mm up with a model server, or use another agent."
)


@dataclass(frozen=True)
class _Line:
    text: str
    tool: str = ""
    arguments: Json = field(default_factory=dict)


def respond(request: httpx2.Request) -> httpx2.Response:
    if request.method == "GET":
        return httpx2.Response(200, json={"data": [{"id": MODEL}]})
    body = json.loads(request.content)
    line = _next_line(body["messages"]) if "tools" in body else _Line("A script worked on the demo's failing test.")
    return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=_stream(body, line))


def _next_line(messages: list[Json]) -> _Line:
    """It keeps no state: the last call and its result say where it is."""
    reply = next((message for message in reversed(messages) if message["role"] == "assistant"), {})
    result = next((message["content"] for message in reversed(messages) if message["role"] == "tool"), "")
    if "tool_calls" not in reply or result in (STOPPED, UNFINISHED):
        opening = "I am a **scripted** stand-in for a model: my words are fixed, but the tools that I call are real."
        return _Line(f"{opening} First I will read the code.", "read_file", {"path": _SOURCE})
    if result.startswith(DENIED):
        return _Line("You denied that, so it was not done. Send any message and I will start again.")
    match reply["tool_calls"][0]["function"]["name"]:
        case "read_file" if _FAULT in result:
            return _Line("The division looks suspect. The tests will show whether it is.", "bash", _TEST)
        case "read_file" if _FIX in result:
            return _Line(f"`{_SOURCE}` has the fix already. {_ONLY_TRICK}")
        case "edit_file" if result.startswith("Changed"):
            return _Line("Now the tests again.", "bash", _TEST)
        case "bash" if "test_no_cent_is_lost" in result and "AssertionError" in result:
            return _Line(
                "`cents // people` drops the remainder, so three shares of 100 cents come to 99. "
                "I will hand out the spare cents, one each.",
                "edit_file",
                {"path": _SOURCE, "old_text": _FAULT, "new_text": _FIX},
            )
        case "bash" if result.endswith("\nOK"):
            return _Line(f"The tests pass: `split(100, 3)` now gives `[34, 33, 33]`.\n\n{_ONLY_TRICK}")
    return _Line("My script has no line for that result. It knows only the project that `trussctl up --demo` makes.")


async def _stream(body: Json, line: _Line) -> AsyncIterator[bytes]:
    for word in re.findall(r"\s*\S+", line.text):
        await asyncio.sleep(_WORD_SECONDS)
        yield _event({"content": word})
    if line.tool:
        function = {"name": line.tool, "arguments": json.dumps(line.arguments)}
        yield _event({"tool_calls": [{"index": 0, "function": function}]})
    usage = {
        "prompt_tokens": estimate(*body["messages"], *body.get("tools", ())),
        "completion_tokens": estimate(line.text, line.arguments),
    }
    yield _event({}, "tool_calls" if line.tool else "stop", usage)


def _event(delta: Json, finish_reason: str | None = None, usage: Json | None = None) -> bytes:
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], "usage": usage}
    return f"data: {json.dumps(chunk)}\n\n".encode()
