"""The chats in Hermes's `state.db`."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

from truss_agent.harnesses.acp.quirks import NamedTool
from truss_agent.harnesses.acp.tools import describe_named
from truss_agent.harnesses.adapter import HarnessError, History, Json, StoredTurn
from truss_agent.harnesses.records import record_time, skipping
from truss_agent.harnesses.rows import RowWriter, chat_title, content_text
from truss_agent.harnesses.stored import Recorder, user_path
from truss_api.v1 import item_pb2
from truss_api.v1.discovery_pb2 import NativeSession
from truss_api.v1.item_pb2 import Call, Item

_TOOLS = {
    "terminal": NamedTool("execute", command="command"),
    "execute_code": NamedTool("execute", subject="code"),
    "read_file": NamedTool("read", path="path"),
    "write_file": NamedTool("edit", path="path", new="content"),
    "patch": NamedTool("edit", path="path", old="old_string", new="new_string"),
    "search_files": NamedTool("search", subject="pattern"),
    "web_search": NamedTool("fetch", subject="query"),
    "web_extract": NamedTool("fetch"),
    "delegate_task": NamedTool("other", subject="goal"),
}
# Marks content that is a list of parts, not text.
_JSON_CONTENT = "\0json:"
_DENIALS = ("BLOCKED: User denied", "BLOCKED: Command timed out", "Edit approval denied")
_LISTING = """
    SELECT *,
        (SELECT content FROM messages WHERE session_id = s.id AND role = 'user' ORDER BY id LIMIT 1) AS first_prompt,
        (SELECT max(timestamp) FROM messages WHERE session_id = s.id) AS last_time
    FROM sessions AS s WHERE first_prompt IS NOT NULL
"""


class HermesHistory(History):
    def sessions(self) -> Iterator[NativeSession]:
        try:
            rows = self._select(_LISTING) if self._path.exists() else []
        except HarnessError as error:
            self.problems.append(str(error))
            return
        for row in rows:
            with skipping(f"{self._path}: chat {row.get('id')}", self.problems):
                config = _config(row)
                if "_delegate_from" in config:  # a subagent's
                    continue
                title = chat_title(row.get("title") or "", _text(row["first_prompt"]))
                session = NativeSession(native_id=row["id"], title=title, folder=_folder(row))
                if (provider := config.get("provider") or row.get("billing_provider")) and row["model"]:
                    session.model = f"{provider}:{row['model']}"
                session.activity_time.FromMilliseconds(int(row["last_time"] * 1000))
                yield session

    def turns(self, native_id: str) -> Iterator[StoredTurn]:
        chats = self._select("SELECT * FROM sessions WHERE id = ?", native_id)
        if not chats:
            raise HarnessError(f"Hermes has no chat {native_id} in {self._path}.")
        recorder = Recorder()
        reader = _Reader(recorder, Path(_folder(chats[0]) or "/"))
        seen = set()
        for row in self._select("SELECT * FROM messages WHERE session_id = ? ORDER BY id", native_id):
            # What was rewound is inactive. So is what was compacted, of which the latest is then stored again.
            identity = (row["role"], row["timestamp"], row["content"], row["tool_call_id"])
            if (row.get("active", 1) or row.get("compacted")) and identity not in seen:
                seen.add(identity)
                with skipping(f"{self._path}: message {row['id']}", self.problems):
                    recorder.time = record_time(row["timestamp"] * 1000)
                    reader.read(row)
        reader.add_totals(chats[0])
        return iter(recorder.finish())

    def turns_since(self, native_id: str, time: datetime) -> Iterator[StoredTurn]:
        (last,) = self._select("SELECT max(timestamp) AS time FROM messages WHERE session_id = ?", native_id)
        return iter(()) if last["time"] and last["time"] <= time.timestamp() else self.turns(native_id)

    @property
    def _path(self) -> Path:
        return user_path(self.env, self.env.get("HERMES_HOME") or "~/.hermes") / "state.db"

    def _select(self, query: str, *values: str) -> list[Json]:
        try:
            with closing(sqlite3.connect(f"{self._path.absolute().as_uri()}?mode=ro", uri=True)) as database:
                database.row_factory = sqlite3.Row
                database.text_factory = lambda data: data.decode(errors="replace")
                return [dict(row) for row in database.execute(query, values)]
        except sqlite3.Error as error:
            raise HarnessError(f"{self._path}: {error}") from error


class _Reader:
    def __init__(self, recorder: Recorder, folder: Path) -> None:
        self._recorder = recorder
        self._writer = RowWriter(recorder)
        self._folder = folder
        self._tools: dict[str, Item] = {}

    def read(self, message: Json) -> None:
        match message["role"]:
            case "user":
                self._recorder.begin_turn(_text(message["content"]))
            case "assistant":
                self._writer.say(None, message.get("reasoning") or "", thought=True)
                self._writer.say(None, _text(message["content"]), thought=False)
                for call in json.loads(message["tool_calls"] or "[]"):
                    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
                    tool = describe_named(name, arguments, _TOOLS.get(name, NamedTool("other")), self._folder)
                    self._tools[call["id"]] = self._writer.add(item_pb2.ITEM_STATUS_RUNNING, tool_call=tool)
            case "tool":
                self._end_tool(self._tools.pop(message["tool_call_id"]), _text(message["content"]))
            case "system" | "session_meta":
                pass
            case role:
                raise ValueError(f"the role {role}")

    def add_totals(self, chat: Json) -> None:
        """Hermes stores what a chat used, but not what each call did, so one row stands for them all."""
        if chat.get("input_tokens") or chat.get("output_tokens"):
            call = Call(
                model=chat["model"],
                provider=chat.get("billing_provider") or "",
                input_tokens=chat["input_tokens"],
                output_tokens=chat["output_tokens"],
                cached_tokens=chat.get("cache_read_tokens"),
                cache_write_tokens=chat.get("cache_write_tokens"),
                cost_usd=chat.get("actual_cost_usd") or chat.get("estimated_cost_usd") or None,
                stop_reason=f"total of {chat.get('api_call_count') or 'all'} calls",
                cumulative=True,
            )
            self._writer.add_call(call, item_pb2.ITEM_STATUS_COMPLETED)

    def _end_tool(self, item: Item, text: str) -> None:
        """Most results are a JSON object, perhaps with a hint for the model after it."""
        try:
            result = json.JSONDecoder().raw_decode(text)[0]
        except ValueError:
            result = None
        status = item_pb2.ITEM_STATUS_COMPLETED
        match result:
            case {"error": str(error)} if error:
                text = error
                status = item_pb2.ITEM_STATUS_DENIED if error.startswith(_DENIALS) else item_pb2.ITEM_STATUS_FAILED
            case {"output": str(text), "exit_code": int(code)}:
                item.tool_call.exit_code = code
                status = item_pb2.ITEM_STATUS_FAILED if code else status
        self._writer.update(item, status, text)


def _config(chat: Json) -> Json:
    return dict(json.loads(chat.get("model_config") or "{}"))


def _folder(chat: Json) -> str:
    return str(chat.get("cwd") or _config(chat).get("cwd") or "")


def _text(content: str | None) -> str:
    if content and content.startswith(_JSON_CONTENT):
        return content_text(json.loads(content.removeprefix(_JSON_CONTENT)))
    return content or ""
