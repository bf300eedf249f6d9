"""Cutting a copy of Claude Code's chat. A place in it is the uuid of a record.

Its own `--resume-session-at` looks only at what it loads, which is nothing before the last compaction.
"""

import asyncio
import contextlib
import json
from pathlib import Path

from truss_agent.harnesses.adapter import Json, Launch
from truss_agent.harnesses.claude.storage import Storage
from truss_agent.harnesses.claude.task_list import TASK_TOOLS, TaskList
from truss_agent.harnesses.confined_files import write_file
from truss_agent.harnesses.cutting import Lines, save_cut
from truss_agent.harnesses.records import last_records, skipping

# The place just after `/clear`. A copy that ends there is a new chat.
CLEARED = "cleared"
# These are written at once and the messages a little later, so a later turn's may come before the cut.
_OUT_OF_ORDER = ("call-started", "queue-operation", "last-prompt")


def last_place(storage: Storage, session_id: str) -> str:
    """The end of a chat that no process is writing. Empty if that is unknown. This blocks."""
    with contextlib.suppress(OSError):
        if chat := storage.chat(session_id):
            return next((str(record["uuid"]) for record in last_records(chat) if _is_chained(record)), "")
    return ""


async def cut_copy(launch: Launch, storage: Storage, session_id: str) -> Path:
    """The file from which to start the chat `session_id`, which gets the task list as it was at the cut."""
    cut = _Cut()
    saved = await asyncio.to_thread(lambda: save_cut(launch, storage.chat(launch.fork_native_id), cut.keep))
    for task in cut.tasks.stored():
        with contextlib.suppress(OSError):  # its history still tells of them
            await write_file(launch, storage.task(session_id, int(task["id"])), json.dumps(task).encode())
    return saved


class _Cut:
    def __init__(self) -> None:
        self.tasks = TaskList()
        self._task_calls: dict[str, Json] = {}

    def keep(self, lines: Lines, place: str) -> list[bytes] | None:
        """Up to that record, and on through those of its turn that it stores but does not print."""
        kept: list[bytes] = []
        end = 0
        for record, line in lines:
            if end and _begins_more(record):
                break
            if record.get("type") in _OUT_OF_ORDER:
                continue
            kept.append(line)
            if _is_chained(record):
                with skipping("a record", []):
                    self._follow_tasks(record)
                if end or record["uuid"] == place:
                    end = len(kept)
        return kept[:end] or None

    def _follow_tasks(self, record: Json) -> None:
        for block in _blocks(record):
            if block["type"] == "tool_use" and block["name"] in TASK_TOOLS:
                self._task_calls[block["id"]] = block
            elif (call := self._task_calls.pop(block.get("tool_use_id", ""), None)) and not block.get("is_error"):
                self.tasks.apply(call["name"], call["input"], record.get("toolUseResult") or {})


def _is_chained(record: Json) -> bool:
    return "uuid" in record and not record.get("isSidechain")


def _begins_more(record: Json) -> bool:
    """It is a prompt, a command, a compaction or news from the background, and no trace of earlier work."""
    if not _is_chained(record):
        return False
    if record.get("type") == "user":
        return not any(block.get("type") == "tool_result" for block in _blocks(record))
    return record.get("subtype") in ("compact_boundary", "local_command")


def _blocks(record: Json) -> list[Json]:
    match record:
        case {"message": {"content": list(blocks)}}:
            return [block for block in blocks if isinstance(block, dict)]
    return []
