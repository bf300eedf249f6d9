"""A reply as it is put together, from a stream's chunks or from one whole completion."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from truss_mm import Json
from truss_mm.events import Called, Delta, Replied, ToolCall

_REASONING = ("reasoning_content", "reasoning")


class Draft:
    def __init__(self, show: Callable[[Delta], None]) -> None:
        self.stop_reason = ""
        self._show = show
        self._deltas: list[Delta] = []
        self._calls: dict[tuple[object, str], dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": ""})
        self._ids: dict[object, str] = {}
        self._usage: Json = {}
        self._echo: Json = {}
        self._call_echoes: dict[object, Json] = defaultdict(dict)
        self._started = time.monotonic()
        self._first_token: float | None = None

    def absorb(self, piece: Json) -> None:
        self._usage = piece.get("usage") or self._usage
        for choice in (piece.get("choices") or ())[:1]:
            self.stop_reason = choice.get("finish_reason") or self.stop_reason
            message = choice.get("delta") or choice.get("message") or {}
            self._say(message.get("reasoning_content") or message.get("reasoning"), thought=True)
            self._keep_echo(message)
            self._say(message.get("content") or message.get("refusal"), thought=False)
            for position, part in enumerate(message.get("tool_calls") or ()):
                self._add_to_call(part.get("index", position), part)
            if self._first_token is None and (self._deltas or self._calls):
                self._first_token = time.monotonic()

    @property
    def prompt_tokens(self) -> int:
        """0 if the server did not count them."""
        return int(self._usage.get("prompt_tokens") or 0)

    def whole(self, provider: str) -> Replied:
        return Replied(
            text="".join(delta.text for delta in self._deltas if not delta.thought),
            thought="".join(delta.text for delta in self._deltas if delta.thought),
            calls=tuple(map(self._whole_call, self._calls)),
            tokens=self.prompt_tokens + int(self._usage.get("completion_tokens") or 0),
            truncated=self.stop_reason == "length",
            echo=self._echo,
            provider=provider,
        )

    def measured(self, call: Called) -> Called:
        prompt = self._usage.get("prompt_tokens")
        details = self._usage.get("prompt_tokens_details") or {}
        cached, written = details.get("cached_tokens"), details.get("cache_write_tokens")
        return replace(
            call,
            first_token_ms=round((self._first_token - self._started) * 1000) if self._first_token else None,
            duration_ms=round((time.monotonic() - self._started) * 1000),
            input_tokens=prompt and max(0, prompt - (cached or 0) - (written or 0)),
            cached_tokens=cached,
            cache_write_tokens=written,
            output_tokens=self._usage.get("completion_tokens"),
            stop_reason=self.stop_reason,
        )

    def _say(self, text: str | None, *, thought: bool) -> None:
        if text:
            self._deltas.append(Delta(_valid(text), thought))
            self._show(self._deltas[-1])

    def _keep_echo(self, message: Json) -> None:
        """DeepSeek and Kimi refuse a tool's result without the reasoning before it, even if that was empty."""
        for name in _REASONING:
            if isinstance(text := message.get(name), str):
                self._echo[name] = self._echo.get(name, "") + _valid(text)
        for piece in message.get("reasoning_details") or ():
            _add_detail(self._echo.setdefault("reasoning_details", []), piece)
        self._echo |= _signature(message)

    def _whole_call(self, key: tuple[object, str]) -> ToolCall:
        """It gets an id of our own, as some servers give none or repeat them. Nine characters suit any template."""
        given_id, call = key[1], self._calls[key]
        signed_by_id = given_id and any(each.get("id") == given_id for each in self._echo.get("reasoning_details", ()))
        call_id = given_id if signed_by_id else uuid.uuid4().hex[:9]
        return ToolCall(call_id, call["name"], call["arguments"], self._call_echoes[key])

    def _add_to_call(self, index: object, part: Json) -> None:
        # Some servers number every call 0, and then only a new id tells them apart.
        self._ids[index] = part.get("id") or self._ids.get(index, "")
        call, function = self._calls[index, self._ids[index]], part.get("function") or {}
        self._call_echoes[index, self._ids[index]] |= _signature(part)
        arguments = function.get("arguments") or ""
        call["name"] = call["name"] or _valid(function.get("name") or "")
        call["arguments"] += _valid(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _signature(part: Json) -> Json:
    """Gemini's thought signature."""
    return {"extra_content": part["extra_content"]} if part.get("extra_content") else {}


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams a block of reasoning as pieces of its text, and then its signature."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    if field and details and all(details[-1].get(key) == piece.get(key) for key in ("type", "index")):
        text = (details[-1].get(field) or "") + (piece.get(field) or "")
        details[-1] |= {key: value for key, value in piece.items() if value} | {field: text}
    else:
        details.append(piece)


def _valid(text: str) -> str:
    """JSON can carry half of a surrogate pair, which nothing could then encode."""
    return text.encode(errors="replace").decode()
