"""A model's reply in any of the four APIs, streamed or whole."""

import json
import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from truss_api.exchanges.parts import Json, Part, read_content
from truss_api.exchanges.usage import add_usage
from truss_api.v1 import call_pb2 as pb
from truss_api.v1.item_pb2 import Call

_EVENT_END = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data: ?(.*?)\r?$", re.MULTILINE)
_UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, RecursionError)
_ERROR_CHARACTERS = 1000


class Reply:
    """Takes the body in pieces of any size. What it cannot read it passes over."""

    def __init__(self) -> None:
        # Its model, id, usage, stop reason and error.
        self.call = Call()
        # Some of the answer itself has come, and not only its envelope.
        self.began = False
        self._blocks: dict[Hashable, Part] = {}
        self._unread = b""
        self._streamed = False

    @classmethod
    def of(cls, body: bytes) -> "Reply":
        reply = cls()
        reply.feed(body)
        reply.finish()
        return reply

    @property
    def parts(self) -> list[Part]:
        return [part for part in self._blocks.values() if part.text or part.name]

    def feed(self, data: bytes) -> None:
        self._unread += data
        if self._streamed or self._unread.lstrip()[:1] not in b"{[":
            self._streamed = True
            *events, self._unread = _EVENT_END.split(self._unread)
            for event in events:
                self._take(b"\n".join(_DATA.findall(event)))

    def finish(self) -> None:
        self._take(b"\n".join(_DATA.findall(self._unread)) if self._streamed else self._unread)
        self._unread = b""

    def _take(self, text: bytes) -> None:
        with suppress(*_UNREADABLE):
            value = json.loads(text)
            for event in value if isinstance(value, list) else [value]:
                self._event(event)

    def _event(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": dict(inner)} | {"response": dict(inner)}:
                self._event(inner)
                return
            case {"type": "content_block_start", "index": index, "content_block": block}:
                empty = Part(pb.PART_KIND_ASSISTANT, "")
                self._blocks[index] = part = next(read_content(block, pb.PART_KIND_ASSISTANT), empty)
                part.text = part.text.removesuffix("{}")
                self.began |= bool(part.name)
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                self._grow(index, delta.get("text") or delta.get("thinking") or delta.get("partial_json"))
            case {"type": "message_delta", "delta": delta}:
                self.call.stop_reason = delta.get("stop_reason") or ""
            case {"type": str(kind), "delta": str(text)}:  # the last event has it all again, sorted into items
                self._grow("unsorted", text, pb.PART_KIND_THOUGHT if "reasoning" in kind else pb.PART_KIND_ASSISTANT)
            case {"choices": [choice, *_]}:
                self._choice(choice)
            case {"candidates": [candidate, *_]}:
                self._add(candidate.get("content"))
                self.call.stop_reason = candidate.get("finishReason") or self.call.stop_reason
            case {"output": list(output), "status": status} if status not in ("in_progress", "queued"):
                if output:
                    self._blocks.clear()
                self._add(output)
                self.call.stop_reason = (event.get("incomplete_details") or {}).get("reason") or status
            case {"type": "message", "content": content}:
                self._add(content)
                self.call.stop_reason = event.get("stop_reason") or ""
        self._note(event)

    def _choice(self, choice: Json) -> None:
        self._add(choice.get("message"))
        delta = choice.get("delta") or {}
        self._grow("thought", delta.get("reasoning_content") or delta.get("reasoning"), pb.PART_KIND_THOUGHT)
        self._grow("text", delta.get("content"))
        for call in delta.get("tool_calls") or ():
            function = call.get("function") or {}
            key, self.began = ("call", call.get("index")), True
            self._blocks.setdefault(key, Part(pb.PART_KIND_TOOL_CALL, "", function.get("name") or ""))
            self._grow(key, function.get("arguments"))
        self.call.stop_reason = choice.get("finish_reason") or self.call.stop_reason

    def _grow(self, key: Hashable, text: str | None, kind: pb.PartKind.ValueType = pb.PART_KIND_ASSISTANT) -> None:
        if text:
            self.began = True
            self._blocks.setdefault(key, Part(kind, "")).text += text

    def _add(self, content: Any) -> None:
        """Whole blocks. Gemini streams its text as one after another, and these are joined."""
        for part in read_content(content, pb.PART_KIND_ASSISTANT):
            self.began = True
            last = next(reversed(self._blocks.values()), None)
            if last and last.kind == part.kind and not part.name:
                last.text += part.text
            else:
                self._blocks["whole", len(self._blocks)] = part

    def _note(self, event: Json) -> None:
        call = self.call
        call.model = event.get("model") or event.get("modelVersion") or call.model
        call.response_id = call.response_id or event.get("id") or event.get("responseId") or ""
        if error := event.get("error") or (event.get("type") == "error" and event):
            call.error = str((isinstance(error, dict) and error.get("message")) or error)[:_ERROR_CHARACTERS]
        if usage := event.get("usage") or event.get("usageMetadata"):
            # Until it stops, Anthropic's count of output is only that of the first chunk.
            final = bool(call.stop_reason) or event.get("type") != "message"
            add_usage(call, {"service_tier": event.get("service_tier")} | usage, with_output=final)
