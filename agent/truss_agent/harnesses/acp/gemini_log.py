"""One of Gemini CLI's chat files: a header, then messages, each written again as it grows, and changes to them."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.records import open_stored, read_records, skipping

# The type of a message that stands for a compaction. Its content is the summary.
COMPACTION = "compaction"
# What a compaction keeps is written again under new ids.
_COPY = "copy"
_SUMMARY_TAKEN = "Got it. Thanks for the additional context!"


def records_in(path: Path, problems: list[str]) -> Iterator[Json]:
    """Older versions wrote one document, which is the header with all the `messages`."""
    if path.suffix == ".jsonl":
        yield from read_records(path, problems)
        return
    with skipping(path, problems), open_stored(path) as file:
        document = dict(json.load(file))
        yield document
        yield from document["messages"]


def parts_of(content: object) -> list[Json]:
    """Content is a text or a part, or a list of those."""
    given = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": str(part)} for part in given if part]


def text_of(content: object) -> str:
    return "".join(part.get("text", "") for part in parts_of(content) if not part.get("thought"))


def is_reply(message: Json) -> bool:
    """Gemini CLI also writes messages of its own in the model's name."""
    return message["type"] == "gemini" and ("model" in message or isinstance(message.get("content"), str))


class Log:
    """What was said, as it was first said: a `$patch` also changes old messages, but only to save the model's room."""

    def __init__(self) -> None:
        self._messages: dict[str, Json] = {}

    @property
    def messages(self) -> list[Json]:
        return [message for message in self._messages.values() if message["type"] != _COPY]

    def read(self, record: Json) -> None:
        match record:
            case {"$rewindTo": str(first)}:
                self._rewind_to(first)
            case {"$patch": dict(patch)}:
                self._remove(set(patch.get("removeIds", ())))
            # Older versions write out all that they keep.
            case {"$set": {"messages": list(kept)}}:
                gone = self._messages.keys() - {message["id"] for message in kept}
                self._messages |= {message["id"]: message for message in kept if message["id"] not in self._messages}
                self._remove(gone)
            case {"$set": _} | {"sessionId": _}:
                pass
            case {"id": str(message_id), "type": str()}:
                self._messages[message_id] = record
            case _:
                raise ValueError("it is neither a message nor a change")

    def _rewind_to(self, first_id: str) -> None:
        """To go back to a prompt's copy is to go back to that prompt."""
        ids = list(self._messages)
        first = self._messages.get(first_id)
        if first and first["type"] == _COPY:
            earlier = (self._messages[each] for each in reversed(ids[: ids.index(first_id)]))
            alike = (each for each in earlier if each["type"] == "user" and each["content"] == first["content"])
            first = next(alike, first)
        self._messages = {each: self._messages[each] for each in ids[: ids.index(first["id"]) if first else 0]}

    def _remove(self, ids: Collection[str]) -> None:
        """The last messages are removed when a turn is broken off, and all when copies have taken their place."""
        messages = list(self._messages.values())
        if not (removed := [index for index, message in enumerate(messages) if message["id"] in ids]):
            return
        later = messages[removed[-1] + 1 :]
        has_copies = any(message["type"] == "gemini" for message in later) and not any(map(is_reply, later))
        if not later:
            while messages and messages[-1]["id"] in ids:
                del self._messages[messages.pop()["id"]]
        elif has_copies and any(messages[index]["type"] in ("user", _COPY) for index in removed):
            texts = [text_of(message.get("content")) for message in later]
            summary = texts[texts.index(_SUMMARY_TAKEN) - 1] if _SUMMARY_TAKEN in texts else ""
            for message in later:
                message["type"] = _COPY
            later[0].update(type=COMPACTION, content=summary)
