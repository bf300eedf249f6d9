"""Truss's rows as ACP's session updates."""

from collections.abc import Iterator
from typing import Any

from truss_api.enums import word
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import Diff, ToolCall, ToolKind
from truss_api.v1.session_pb2 import Session
from truss_clients.transcript import Entry

Json = dict[str, Any]

_STATUSES = {
    item_pb2.ITEM_STATUS_PENDING: "pending",
    item_pb2.ITEM_STATUS_RUNNING: "in_progress",
    item_pb2.ITEM_STATUS_COMPLETED: "completed",
}


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def chunk(kind: str, text: str, message_id: str) -> Json:
    return {"sessionUpdate": f"{kind}_chunk", "content": text_block(text), "messageId": message_id}


def tool_fields(tool: ToolCall, output: str = "") -> Json:
    fields: Json = {
        "title": tool.command.text or tool.title or tool.name,
        "kind": word(ToolKind, tool.kind) if 0 < tool.kind in ToolKind.values() else "other",
        "locations": [{"path": path} for path in tool.paths],
        "content": [*map(_diff, tool.diffs), *([{"type": "content", "content": text_block(output)}] if output else ())],
    }
    if tool.command.text or tool.input.text:
        fields["rawInput"] = {"command": tool.command.text} if tool.command.text else tool.input.text
    return fields


def facts(session: Session) -> dict[str, Json]:
    """By kind, so that only what has changed need be sent."""
    commands = [
        {"name": each.name, "description": each.description, **({"input": {"hint": each.hint}} if each.hint else {})}
        for each in session.commands
    ]
    found: dict[str, Json] = {
        "session_info_update": {"title": session.title or None},
        "config_option_update": {"configOptions": config_options(session)},
        "available_commands_update": {"availableCommands": commands},
    }
    if session.context.size:
        cost = {"cost": {"amount": session.cost_usd, "currency": "USD"}} if session.HasField("cost_usd") else {}
        found["usage_update"] = {"used": session.context.used, "size": session.context.size, **cost}
    return {kind: {"sessionUpdate": kind, **fields} for kind, fields in found.items()}


def config_options(session: Session) -> list[Json]:
    return [
        {
            "id": each.id,
            "name": each.name or each.id,
            "type": "select",
            "currentValue": each.value,
            "category": each.id if each.id in ("model", "mode") else None,
            "options": [{"value": choice.value, "name": choice.name or choice.value} for choice in each.choices],
        }
        for each in session.settings
        if each.choices
    ]


class Teller:
    """Says each part of each item once, however often its row arrives."""

    def __init__(self) -> None:
        self._said: dict[str, bytes] = {}
        self._sent: dict[str, Json] = {}

    def updates(self, entry: Entry) -> Iterator[Json]:
        item = entry.item
        match item.WhichOneof("kind"):
            case "message" if not item.parent_id:
                user = item.message.speaker == item_pb2.SPEAKER_USER
                yield from self._new_text("user_message" if user else "agent_message", entry)
            case "thought" if not item.parent_id:
                yield from self._new_text("agent_thought", entry)
            case "tool_call":
                yield from self._tool(entry, tool_fields(item.tool_call, entry.text))
            case "subagent":
                title = f"{item.subagent.name}: {item.subagent.description}".strip(": ")
                yield from self._tool(entry, tool_fields(ToolCall(title=title), entry.text))
            case "plan":
                steps = [(step.text, _STATUSES.get(step.status, "pending")) for step in item.plan.entries]
                entries = [{"content": text, "status": status, "priority": "medium"} for text, status in steps]
                yield {"sessionUpdate": "plan", "entries": entries}
            case "notice" if item.notice.level >= item_pb2.NOTICE_LEVEL_WARNING and item.id not in self._said:
                self._said[item.id] = b""
                yield chunk("agent_message", f"\n\n> {item.notice.title}\n\n", item.id)

    def _new_text(self, kind: str, entry: Entry) -> Iterator[Json]:
        """ACP cannot take text back, so one that was replaced follows the old as a new message."""
        item, said = entry.item, self._said.get(entry.item.id, b"")
        grown = entry.data.startswith(said)
        if new := entry.data[len(said) :].decode() if grown else f"\n\n{entry.text}":
            self._said[item.id] = bytes(entry.data)
            yield chunk(kind, new, item.id if grown else f"{item.id}-{item.text_epoch}")

    def _tool(self, entry: Entry, fields: Json) -> Iterator[Json]:
        item, before = entry.item, self._sent.get(entry.item.id)
        fields = self._sent[item.id] = fields | {"status": _STATUSES.get(item.status, "failed")}
        if changed := {name: value for name, value in fields.items() if before is None or before.get(name) != value}:
            yield {"sessionUpdate": "tool_call_update" if before else "tool_call", "toolCallId": item.id, **changed}


def _diff(diff: Diff) -> Json:
    """The hub has hunks, not whole files, so these are the changed parts with their context."""
    lines = diff.patch.text.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] in (" ", sign)) for sign in "-+")
    return {"type": "diff", "path": diff.path, "oldText": old or None, "newText": new}
