"""What the model remembers, folded from a chat's records. Every tool call in it is followed by its result."""

import json

import msgspec

from truss_mm import Json
from truss_mm.events import Asked, Cleared, Compacted, Ran, Record, Replied, Settled, ToolCall

_CHARACTERS_A_TOKEN = 4
_TOKENS_AN_IMAGE = 800
UNFINISHED = "The turn was interrupted before this call finished. It may or may not have taken effect."


class History:
    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.summary = ""
        self.messages: list[Json] = []
        # The ids of the calls that have no result yet.
        self._pending: list[str] = []
        # 0 until a server has counted.
        self._counted = 0

    def apply(self, record: Record) -> None:
        match record:
            case Asked():
                self._answer_pending()
                self._add(_question(record))
            case Replied():
                self._answer_pending()
                self._add(_reply(record))
                self._pending = [call.id for call in record.calls]
                self._counted = record.tokens or self._counted
            case Ran() if record.action.call.id in self._pending:
                self._answer(record.action.call.id, record.output)
            case Settled():
                self._answer_pending()
                while self._asks:
                    dropped = estimate(self.messages.pop())
                    self._counted = max(0, self._counted - dropped)
            case Compacted():
                self.summary, self._counted = record.summary, 0
                del self.messages[: record.replaced]
            case Cleared():
                self._clear()

    @property
    def settled(self) -> bool:
        return not (self._pending or self._asks)

    def tokens(self, overhead: int) -> int:
        """The server's last count and an estimate of what came since. `overhead` is the prompt and tools."""
        return self._counted or overhead + estimate(self.summary, *self.messages)

    def cut(self, budget: int) -> int:
        """How many messages to summarise so that the rest fit the budget. An open question is never among them."""
        for index, message in enumerate(self.messages):
            rest = self.messages[index:]
            only_questions = all(later["role"] == "user" for later in rest)
            if message["role"] != "tool" and (only_questions or estimate(*rest) <= budget):
                return index
        return len(self.messages)

    def request(self, system_prompt: str, provider: str) -> list[Json]:
        """Adjacent user messages are joined, since many chat templates insist that the roles alternate."""
        messages: list[Json] = [{"role": "system", "content": system_prompt}]
        if self.summary:
            messages.append({"role": "user", "content": f"A summary of our conversation so far:\n\n{self.summary}"})
        for message in self.messages:
            if message["role"] == "assistant":
                message = _as_sent(message, provider)
            elif message["role"] == messages[-1]["role"] == "user":
                message = {"role": "user", "content": _join(messages.pop()["content"], message["content"])}
            messages.append(message)
        return messages

    @property
    def _asks(self) -> bool:
        return bool(self.messages) and self.messages[-1]["role"] == "user"

    def _add(self, message: Json) -> None:
        self.messages.append(message)
        if self._counted:
            self._counted += estimate(message)

    def _answer(self, call_id: str, text: str) -> None:
        self._pending.remove(call_id)
        self._add({"role": "tool", "tool_call_id": call_id, "content": text or "(no output)"})

    def _answer_pending(self) -> None:
        while self._pending:
            self._answer(self._pending[0], UNFINISHED)


def estimate(*values: object) -> int:
    """Roughly how many tokens they make. A reply's reasoning is left out, as a model's template drops most of it."""
    total = 0
    for value in values:
        match value:
            case {"content": [*parts]}:
                total += sum(estimate(part) if part["type"] == "text" else _TOKENS_AN_IMAGE for part in parts)
            case {"role": "assistant", "content": content, "tool_calls": [*calls]}:
                total += estimate(content, *(call["function"] for call in calls))
            case {"role": "assistant", "content": content}:
                total += estimate(content)
            case _:
                total += len(msgspec.json.encode(value)) // _CHARACTERS_A_TOKEN
    return total


def estimate_text(*values: Json) -> int:
    """Without the images, for which each server has a count of its own."""
    contents = [value["content"] for value in values if isinstance(value.get("content"), list)]
    return estimate(*values) - _TOKENS_AN_IMAGE * sum(part["type"] != "text" for parts in contents for part in parts)


def as_text(message: Json) -> str:
    said = [part.get("text", "[an image]") for part in _parts(message["content"])]
    calls = ["calls {name} {arguments}".format(**call["function"]) for call in message.get("tool_calls", ())]
    return f"{message['role']}: " + "\n".join(filter(None, said + calls))


def parse_arguments(call: ToolCall) -> Json:
    """Raises ValueError unless they are a JSON object."""
    return msgspec.json.decode(call.arguments.strip() or "{}", type=Json)


def shown_arguments(call: ToolCall) -> Json:
    try:
        return parse_arguments(call)
    except ValueError:
        return {"malformed": call.arguments}


def _question(asked: Asked) -> Json:
    images = [{"type": "image_url", "image_url": {"url": url}} for url in asked.images]
    return {"role": "user", "content": _parts(asked.text) + images if images else asked.text}


def _reply(replied: Replied) -> Json:
    """With the key `provider`, which `_as_sent` takes out."""
    # Servers parse the arguments again, and would refuse every later request over one that is not JSON.
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(shown_arguments(call), ensure_ascii=False)},
            **call.echo,
        }
        for call in replied.calls
    ]
    message = {"role": "assistant", "content": replied.text, "provider": replied.provider, **replied.echo}
    return message | ({"tool_calls": calls} if calls else {})


def _as_sent(reply: Json, provider: str) -> Json:
    """Only the server that gave a field of its own gets it back. Another may refuse what it does not know."""
    if reply["provider"] == provider:
        return {key: value for key, value in reply.items() if key != "provider"}
    calls = [{key: call[key] for key in ("id", "type", "function")} for call in reply.get("tool_calls", ())]
    return {"role": "assistant", "content": reply["content"]} | ({"tool_calls": calls} if calls else {})


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _join(first: str | list[Json], second: str | list[Json]) -> str | list[Json]:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return _parts(first) + _parts(second)
