"""A reply as it is put together, from a stream's chunks or from one whole completion."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from truss_mm import Json
from truss_mm.events import Called, Delta, Replied, ToolCall


class Draft:
    def __init__(self, show: Callable[[Delta], None]) -> None:
        self.stop_reason = ""
        self._show = show
        self._deltas: list[Delta] = []
        self._calls: dict[object, dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": ""})
        self._ids: dict[object, str] = {}
        self._usage: Json = {}
        self._started = time.monotonic()
        self._first_token: float | None = None

    def absorb(self, piece: Json) -> None:
        self._usage = piece.get("usage") or self._usage
        for choice in (piece.get("choices") or ())[:1]:
            self.stop_reason = choice.get("finish_reason") or self.stop_reason
            message = choice.get("delta") or choice.get("message") or {}
            self._say(message.get("reasoning_content") or message.get("reasoning"), thought=True)
            self._say(message.get("content") or message.get("refusal"), thought=False)
            for position, part in enumerate(message.get("tool_calls") or ()):
                self._add_to_call(part.get("index", position), part)
            if self._first_token is None and (self._deltas or self._calls):
                self._first_token = time.monotonic()

    def whole(self) -> Replied:
        """Calls get ids of our own, as some servers give none or repeat them. Nine characters suit any template."""
        return Replied(
            text="".join(delta.text for delta in self._deltas if not delta.thought),
            thought="".join(delta.text for delta in self._deltas if delta.thought),
            calls=tuple(ToolCall(uuid.uuid4().hex[:9], **call) for call in self._calls.values()),
            tokens=int(self._usage.get("prompt_tokens") or 0) + int(self._usage.get("completion_tokens") or 0),
            truncated=self.stop_reason == "length",
        )

    def measured(self, call: Called) -> Called:
        prompt = self._usage.get("prompt_tokens")
        cached = (self._usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        return replace(
            call,
            first_token_ms=round((self._first_token - self._started) * 1000) if self._first_token else None,
            duration_ms=round((time.monotonic() - self._started) * 1000),
            input_tokens=prompt and max(0, prompt - (cached or 0)),
            cached_tokens=cached,
            output_tokens=self._usage.get("completion_tokens"),
            stop_reason=self.stop_reason,
        )

    def _say(self, text: str | None, *, thought: bool) -> None:
        if text:
            self._deltas.append(Delta(_valid(text), thought))
            self._show(self._deltas[-1])

    def _add_to_call(self, index: object, part: Json) -> None:
        # Some servers number every call 0, and then only a new id tells them apart.
        self._ids[index] = part.get("id") or self._ids.get(index, "")
        call, function = self._calls[index, self._ids[index]], part.get("function") or {}
        arguments = function.get("arguments") or ""
        call["name"] = call["name"] or _valid(function.get("name") or "")
        call["arguments"] += _valid(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _valid(text: str) -> str:
    """JSON can carry half of a surrogate pair, which nothing could then encode."""
    return text.encode(errors="replace").decode()
