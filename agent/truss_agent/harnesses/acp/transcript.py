"""Turns the `session/update`s that make up a transcript into rows."""

from __future__ import annotations

import json
import re
from pathlib import Path

from truss_agent.harnesses.acp.calls import CALL, Calls
from truss_agent.harnesses.acp.content import block_text
from truss_agent.harnesses.acp.quirks import Quirks, has_values, value_at
from truss_agent.harnesses.acp.tools import STATUSES, Tools
from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.rows import Rows, RowWriter, first_line
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item, Plan

_LEVELS = {"warning": item_pb2.NOTICE_LEVEL_WARNING, "error": item_pb2.NOTICE_LEVEL_ERROR}


class Transcript:
    def __init__(self, rows: Rows, quirks: Quirks, folder: Path) -> None:
        self.tools = Tools(rows, quirks, folder)
        self._rows = rows
        self._writer = RowWriter(rows)
        self._calls = Calls(self._writer)
        self._quirks = quirks
        # The kind and message id of the chunks that are making a row.
        self._stream: tuple[str, object] | None = None
        self._plan_row: Item | None = None
        # Text that may be an error in disguise. It is held back until something follows it or the turn ends.
        self._suspect = ""
        self._error_flagged = False
        self._error_text = quirks.error_text and re.compile(quirks.error_text)
        self._warning_text = quirks.warning_text and re.compile(quirks.warning_text)

    def apply(self, update: Json) -> None:
        match kind := update["sessionUpdate"]:
            case "agent_message_chunk" | "agent_thought_chunk":
                self._chunk(kind, update.get("messageId"), block_text(update["content"]))
            case "tool_call" | "tool_call_update":
                self._tool(update, starts=kind == "tool_call")
            case "plan":
                self._plan(update["entries"])
            case "notice":
                level = _LEVELS.get(update["severity"], item_pb2.NOTICE_LEVEL_INFO)
                self._rows.notice(level, first_line(update["title"]), update.get("description") or "")
            case "session_info_update":
                self._read_flags(update)
                if report := (update.get("_meta") or {}).get(CALL):
                    self._calls.apply(report)
            case "user_message_chunk":
                self.end_text()  # the hub has the prompt already
            case "cursor_update":
                pass
            case _:
                self.plain_row(update)

    def plain_row(self, update: object) -> None:
        self.end_text()
        self._writer.add(item_pb2.ITEM_STATUS_COMPLETED, text=json.dumps(update, ensure_ascii=False))

    def end_text(self) -> None:
        """Completes the open message or thought, so that more text starts a row of its own."""
        self._release_suspect()
        self._writer.end_streams(item_pb2.ITEM_STATUS_COMPLETED)
        self._stream = None

    def end_turn(self) -> str:
        """Returns the error, if the turn ended with one disguised as text."""
        error = self._suspect.strip()
        self._suspect = ""
        self._error_flagged = False
        self.end_text()
        self.tools.end_turn()
        self._plan_row = None
        return error

    def _chunk(self, kind: str, message_id: object, text: str) -> None:
        key = (kind, message_id)
        if not text:
            return
        if self._warning_text and self._warning_text.match(text):
            self._writer.tell(item_pb2.NOTICE_LEVEL_WARNING, text)
            return
        if kind == "agent_message_chunk" and self._error_flagged:
            self._suspect += text
            return
        self._release_suspect()
        if kind == "agent_message_chunk" and key != self._stream and self._error_text and self._error_text.match(text):
            self._suspect = text
        else:
            self._write(key, text)

    def _write(self, key: tuple[str, object], text: str) -> None:
        if key != self._stream:
            self.end_text()
            self.tools.close_made_edits()
            self._stream = key
        self._writer.stream(key, text, thought=key[0] == "agent_thought_chunk")

    def _release_suspect(self) -> None:
        if self._suspect:
            text, self._suspect = self._suspect, ""
            self._write(("agent_message_chunk", None), text)

    def _tool(self, update: Json, *, starts: bool) -> None:
        if starts:
            self.end_text()
            self.tools.close_made_edits()
        elif not self.tools.knows(update["toolCallId"]):
            self.end_text()
        named = self.tools.named(self.tools.update(update, starts=starts))
        if named and named.plan and update.get("rawInput"):
            self._plan(update["rawInput"][named.plan])

    def _plan(self, tasks: list[Json]) -> None:
        """A turn has one plan, which changes in place."""
        entries = [
            Plan.Entry(text=task["content"], status=STATUSES.get(task["status"], item_pb2.ITEM_STATUS_PENDING))
            for task in tasks
        ]
        if self._plan_row is None:
            self.end_text()
            self._plan_row = self._writer.add(item_pb2.ITEM_STATUS_COMPLETED, plan=Plan(entries=entries))
        else:
            self._plan_row.plan.CopyFrom(Plan(entries=entries))
            self._writer.update(self._plan_row, item_pb2.ITEM_STATUS_COMPLETED)

    def _read_flags(self, update: Json) -> None:
        if has_values(update, self._quirks.error_flag):
            self._error_flagged = True
        if isinstance(warning := value_at(update, self._quirks.warning_path), str):
            self._writer.tell(item_pb2.NOTICE_LEVEL_WARNING, warning)
