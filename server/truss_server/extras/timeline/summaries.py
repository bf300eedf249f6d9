"""A line for each logged message."""

import re
from collections.abc import Iterator

from google.protobuf.message import Message

from truss_api.enums import word
from truss_api.sandbox import describe_opening, level_word
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.item_pb2 import SPEAKER_USER, Item
from truss_api.v1.pull_pb2 import PullChange
from truss_api.v1.sandbox_pb2 import Opening, SandboxLevel
from truss_api.v1.task_pb2 import TaskTransition
from truss_api.v1.turn_pb2 import TurnState
from truss_api.wording import state_word
from truss_link.node_pb2 import DeliverAnswer, Event
from truss_server.chat.turns.record import status_word

_MOST_FIELDS = 6
# The API's words, as the screens have them.
_ON_SCREEN = {"session": "chat", "task": "card", "feed": "inbox", "dispatch": "run", "work": "worktree"}


def summary_of(message: Message, subject: str) -> str:
    """`subject` names what it is about, where the message has only an id."""
    match message:
        case DeliverAnswer(answer=answer):
            return f"{'Allowed' if answer.allowed else 'Denied'}: {subject}{answer.note and f' ({answer.note})'}"
        case PullChange():
            return _headed(f"{message.label} {message.news}", subject)
        case TaskTransition():
            return _headed(f"Now {state_word(message.after)}", subject, message.reason, separator=". ")
        case Event() if message.HasField("item"):
            return _item(message.item, subject)
        case Event() if message.HasField("approval_opened"):
            return f"Asked: {subject}"
        case Event() if message.HasField("turn_ended"):
            ended = message.turn_ended
            return _headed(f"Turn {word(TurnState, ended.state)}", ended.error or subject)
        case Event() if message.facts.sandbox:
            return _headed(f"Started with the sandbox {level_word(message.facts.sandbox)}", subject)
        case Event():
            return _headed((message.WhichOneof("kind") or "event").replace("_", " ").capitalize(), subject)
    words = (each.lower() for each in re.findall("[A-Z][a-z]*", message.DESCRIPTOR.name.removesuffix("Request")))
    name = " ".join(_ON_SCREEN.get(each, each) for each in words).capitalize()
    fields = [each for each in _fields(message) if each != subject]
    return _headed(name, subject, *fields[:_MOST_FIELDS])


def _headed(heading: str, *parts: str, separator: str = ", ") -> str:
    return ": ".join(filter(None, (heading, separator.join(filter(None, parts)))))


def asked(approval: Approval) -> str:
    return approval.tool.command.text or approval.tool.title or approval.title


def _item(item: Item, text: str) -> str:
    status = status_word(item.status)
    match item.WhichOneof("kind"):
        case "message":
            return _headed("Prompt" if item.message.speaker == SPEAKER_USER else "Reply", text)
        case "tool_call":
            return f"{item.tool_call.name or 'Tool'} {status}: {item.tool_call.title}"
        case "call":
            return f"Call {status}: {item.call.model} {item.call.error}"
        case "subagent":
            return f"Subagent {status}: {item.subagent.description or item.subagent.name}"
        case "notice":
            return item.notice.title
        case "checkpoint":
            paths = ", ".join(file.path for file in item.checkpoint.files)
            return f"{'Restored' if item.checkpoint.restored_id else 'Changed'} {paths}"
        case kind:
            return _headed(f"{(kind or 'item').capitalize()} {status}", text)


def _fields(message: Message) -> Iterator[str]:
    """Those that mean something to a person."""
    for field, value in message.ListFields():
        if field.name.endswith(("id", "digest", "time")) or field.name in ("env", "arrangement", "data", "mask"):
            continue
        label = field.name.replace("_", " ")
        if isinstance(value, Opening):
            yield describe_opening(value)
        elif field.enum_type is SandboxLevel.DESCRIPTOR:
            yield f"sandbox {level_word(value)}"
        elif isinstance(value, Message):
            yield from _fields(value)
        elif field.enum_type and isinstance(value, int):
            known = field.enum_type.values_by_number
            prefix = known[0].name.removesuffix("UNSPECIFIED")
            said = known[value].name.removeprefix(prefix).lower() if value in known else label
            yield _ON_SCREEN.get(said, said)
        elif isinstance(value, str):
            yield value[:200]
        elif isinstance(value, bool):
            yield label if value else f"not {label}"
        elif isinstance(value, int | float):
            yield f"{label} {value:g}"
        elif hasattr(value, "items"):
            yield from (f"{key}={each}" for key, each in value.items())
        elif not field.message_type:
            yield " ".join(map(str, value))
