"""The content of OpenAI's chat and responses, Anthropic's messages and Gemini, as one list of parts.

The four differ in names more than in shape, so a block is read by its own fields, whichever API it came by.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from truss_api.v1 import call_pb2 as pb

Json = dict[str, Any]
Kind: TypeAlias = pb.PartKind.ValueType

_ROLES = {
    **dict.fromkeys(("system", "developer"), pb.PART_KIND_SYSTEM),
    **dict.fromkeys(("assistant", "model"), pb.PART_KIND_ASSISTANT),
    **dict.fromkeys(("tool", "function"), pb.PART_KIND_TOOL_RESULT),
}
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_CONVERSATION = ("messages", "input", "contents")
_MODEL_IN_PATH = re.compile(r"/models/([^/:]+):")
_MEDIA = {"image", "image_url", "input_image", "document", "file", "input_file", "input_audio"}


@dataclass
class Part:
    kind: Kind
    text: str
    name: str = ""


@dataclass
class Request:
    # In the order that providers cache them.
    parts: list[Part] = field(default_factory=list)
    # All its other fields.
    settings: Json = field(default_factory=dict)


def read_request(body: bytes) -> Request:
    """Empty for a body that is no request to a model."""
    try:
        fields = json.loads(body)
        parts = [part for tool in fields.pop("tools", None) or () for part in _tools(tool)]
        for keys, kind in ((_SYSTEM, pb.PART_KIND_SYSTEM), (_CONVERSATION, pb.PART_KIND_USER)):
            parts += [part for key in keys for part in read_content(fields.pop(key, None), kind)]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return Request()
    return Request(parts, fields)


def model_asked_for(request: Request, url: str) -> str:
    """Gemini has it in the URL."""
    in_path = _MODEL_IN_PATH.search(url)
    return str(request.settings.get("model") or (in_path[1] if in_path else ""))


def read_content(content: Any, kind: Kind) -> Iterator[Part]:
    """`kind` is for text that has no role of its own."""
    match content:
        case None | "":
            pass
        case str():
            yield Part(kind, content)
        case list():
            for block in content:
                yield from read_content(block, kind)
        case {"tools": list(tools)}:
            yield from (part for tool in tools for part in _tools(tool))
        case {"role": _} | {"parts": _}:
            speaker = kind if kind == pb.PART_KIND_SYSTEM else _ROLES.get(content.get("role"), kind)
            yield from read_content(content.get("reasoning_content") or content.get("reasoning"), pb.PART_KIND_THOUGHT)
            for key in ("content", "parts", "tool_calls"):
                yield from read_content(content.get(key), speaker)
        case _:
            yield from _block(content, kind)


def _block(block: Any, kind: Kind) -> Iterator[Part]:
    match block:
        case {"thought": True, "text": str(text)} | {"type": "thinking", "thinking": str(text)}:
            yield Part(pb.PART_KIND_THOUGHT, text)
        case {"type": "reasoning"}:
            yield from read_content(block.get("summary") or block.get("content"), pb.PART_KIND_THOUGHT)
        case {"text": str(text)}:
            yield from read_content(text, kind)
        case {"function": dict(call)} | {"functionCall": dict(call)}:
            yield _tool_call(call)
        case {"type": "tool_use" | "server_tool_use" | "function_call" | "custom_tool_call"}:
            yield _tool_call(block)
        case {"type": "tool_result" | "function_call_output" | "custom_tool_call_output"}:
            yield from read_content(block.get("content") or block.get("output"), pb.PART_KIND_TOOL_RESULT)
        case {"functionResponse": dict(result)}:
            yield Part(pb.PART_KIND_TOOL_RESULT, _as_json(result.get("response")), str(result.get("name", "")))
        case dict() if block.get("type") in _MEDIA or block.keys() & {"inlineData", "fileData"}:
            data = _as_json(block).encode(errors="replace")
            yield Part(pb.PART_KIND_MEDIA, f"{len(data):,} bytes, SHA-256 {hashlib.sha256(data).hexdigest()[:12]}")
        case _:
            yield Part(kind, _as_json(block))


def _tool_call(call: Json) -> Part:
    arguments = next((call[key] for key in ("arguments", "input", "args") if key in call), "")
    text = arguments if isinstance(arguments, str) else _as_json(arguments)
    return Part(pb.PART_KIND_TOOL_CALL, text, str(call.get("name", "")))


def _tools(tool: Json) -> Iterator[Part]:
    for each in tool.get("functionDeclarations") or [tool.get("function") or tool]:
        yield Part(pb.PART_KIND_TOOL, _as_json(each), str(each.get("name") or each.get("type", "")))


def _as_json(value: Any) -> str:
    """A cache marker moves from call to call, and is no part of what is cached."""
    if isinstance(value, dict):
        value = {key: inner for key, inner in value.items() if key != "cache_control"}
    return json.dumps(value, ensure_ascii=False)
