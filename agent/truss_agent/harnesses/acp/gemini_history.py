"""The chats that Gemini CLI keeps in a folder for each project. Over ACP it cannot list them."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from truss_agent.harnesses.acp.gemini_log import COMPACTION, Log, is_reply, parts_of, records_in, text_of
from truss_agent.harnesses.acp.quirks import NamedTool
from truss_agent.harnesses.acp.tools import describe_named
from truss_agent.harnesses.adapter import HarnessError, History, Json, StoredTurn
from truss_agent.harnesses.records import ends_by, last_records, open_stored, record_time, skipping
from truss_agent.harnesses.rows import RowWriter, chat_title
from truss_agent.harnesses.stored import Recorder, user_path
from truss_api.v1 import item_pb2
from truss_api.v1.discovery_pb2 import NativeSession
from truss_api.v1.item_pb2 import Call, Item

_TOOLS = {
    "run_shell_command": NamedTool("execute", command="command"),
    "read_file": NamedTool("read", path="file_path"),
    "read_many_files": NamedTool("read"),
    "list_directory": NamedTool("read", path="dir_path"),
    "write_file": NamedTool("edit", path="file_path", new="content"),
    "replace": NamedTool("edit", path="file_path", old="old_string", new="new_string"),
    "glob": NamedTool("search", subject="pattern"),
    "grep_search": NamedTool("search", subject="pattern"),
    "google_web_search": NamedTool("fetch", subject="query"),
    "web_fetch": NamedTool("fetch", subject="prompt"),
}
# How the messages begin that it writes in the user's name.
_ITS_OWN = re.compile(
    r"<session_context>|<hook_context>|Please continue\.\Z|System: (Potential loop|You previously|You successfully)"
    r"|Here is (a summary of changes in )?the user's editor context"
)
_MENTIONED_FILES = "\n--- Content from referenced"
_WRAPPED = re.compile(r"<untrusted_context>\n(.*)\n</untrusted_context>", re.DOTALL)
_SHELL_RESULT = re.compile(r"Output: (.*?)(?:\nExit Code: (\d+))?(?:\nProcess Group PGID: \d+)?", re.DOTALL)
_DENIALS = ("was canceled by the user.", "User denied execution.")
# A file's name ends with so much of its chat's id.
_NAMED_CHARACTERS = 8
_PATH_BYTES = 4096


class GeminiHistory(History):
    def sessions(self) -> Iterator[NativeSession]:
        yield from {session.native_id: session for _, session in self._chats("*", self.problems)}.values()

    def turns(self, native_id: str) -> Iterator[StoredTurn]:
        if not (path := self._find(native_id)):
            raise HarnessError(f"Gemini CLI has no chat {native_id} in {self._projects}.")
        log, recorder = Log(), Recorder()
        for number, record in enumerate(records_in(path, self.problems), 1):
            with skipping(f"{path}: record {number}", self.problems):
                log.read(record)
        reader = _Reader(recorder, Path(_folder_of(path) or "/"))
        for message in log.messages:
            recorder.time = record_time(message.get("timestamp"))
            with skipping(f"{path}: message {message['id']}", self.problems):
                reader.read(message)
        return iter(recorder.finish())

    def turns_since(self, native_id: str, time: datetime) -> Iterator[StoredTurn]:
        """A chat whose only prompt failed has nothing in its file."""
        path = self._find(native_id)
        if not path or ends_by(path, time, lambda record: record.get("type") in ("user", "gemini")):
            return iter(())
        return self.turns(native_id)

    @property
    def _projects(self) -> Path:
        return user_path(self.env, self.env.get("GEMINI_CLI_HOME") or "~") / ".gemini/tmp"

    def _find(self, native_id: str) -> Path | None:
        chats = self._chats(f"*-{glob.escape(native_id[:_NAMED_CHARACTERS])}", [])
        return {session.native_id: path for path, session in chats}.get(native_id)

    def _chats(self, name: str, problems: list[str]) -> list[tuple[Path, NativeSession]]:
        """Oldest first. Of two files with one id it resumes the later. A subagent's is in a folder further down."""
        chats = []
        for suffix in (".json", ".jsonl"):
            for path in self._projects.glob(f"*/chats/session-{name}{suffix}"):
                with skipping(path, problems):
                    if session := _summarize(path, problems):
                        chats.append((path, session))
        return sorted(chats, key=lambda chat: chat[1].activity_time.ToNanoseconds())


def _summarize(path: Path, problems: list[str]) -> NativeSession | None:
    """None unless it has a prompt."""
    records = records_in(path, problems)
    header = next(records, {})
    if header.get("kind") == "subagent" or not (prompt := next(filter(None, map(_prompt_of, records)), "")):
        return None
    changes = (record.get("$set", {}) for record in last_records(path)) if path.suffix == ".jsonl" else ()
    given = next((each["summary"] for each in (*changes, header) if each.get("summary")), "")
    session = NativeSession(native_id=header["sessionId"], folder=_folder_of(path), title=chat_title(given, prompt))
    session.activity_time.FromNanoseconds(path.stat().st_mtime_ns)
    return session


def _folder_of(chat: Path) -> str:
    """Empty for a project that only an older version has worked in."""
    with suppress(OSError), open_stored(chat.parents[1] / ".project_root") as file:
        return file.read(_PATH_BYTES).decode("utf-8-sig", errors="replace").strip()
    return ""


def _prompt_of(message: Json) -> str:
    """As it was typed, without the files that it mentions. Empty if the message is no prompt."""
    if message.get("type") != "user" or _ITS_OWN.match(text_of(message["content"])):
        return ""
    parts = parts_of(message.get("displayContent") or message["content"])
    if any("functionResponse" in part for part in parts):
        return ""
    typed = takewhile(lambda part: not part.get("text", "").startswith(_MENTIONED_FILES), parts)
    return "\n".join(part.get("text", "[image]") for part in typed)


class _Reader:
    def __init__(self, recorder: Recorder, folder: Path) -> None:
        self._recorder = recorder
        self._writer = RowWriter(recorder)
        self._folder = folder
        # The calls that have no result yet.
        self._tools: dict[str, Item] = {}

    def read(self, message: Json) -> None:
        """Its other messages, such as news of an update, are for its own screen."""
        if prompt := _prompt_of(message):
            self._recorder.begin_turn(prompt)
        elif message["type"] == "user":
            self._end_tools(message["content"])
        elif message["type"] == COMPACTION:
            self._writer.compacted(None, None, message["content"])
        elif is_reply(message):
            self._reply(message)
        elif message["type"] not in ("gemini", "info", "warning", "error"):
            raise ValueError(f"the type {message['type']}")

    def _reply(self, message: Json) -> None:
        if tokens := message.get("tokens"):
            self._writer.add_call(_call_of(tokens, message.get("model", "")), item_pb2.ITEM_STATUS_COMPLETED)
        for thought in message.get("thoughts") or ():
            heading = f"**{thought['subject']}**\n" if thought.get("subject") else ""
            self._writer.say(None, heading + thought.get("description", ""), thought=True)
        self._writer.say(None, text_of(message.get("content")), thought=False)
        for call in message.get("toolCalls") or ():
            named = _TOOLS.get(call["name"], NamedTool("other"))
            tool = describe_named(call["name"], call.get("args") or {}, named, self._folder)
            self._tools[call["id"]] = self._writer.add(item_pb2.ITEM_STATUS_RUNNING, tool_call=tool)
            self._end_tools(call.get("result"))

    def _end_tools(self, content: object) -> None:
        """A result is stored with its call, in the next message, or in both."""
        for answer in (part["functionResponse"] for part in parts_of(content) if "functionResponse" in part):
            if item := self._tools.pop(answer.get("id"), None):
                self._end_tool(item, answer.get("response") or {})

    def _end_tool(self, item: Item, response: Json) -> None:
        text = str(response.get("error") or response.get("output") or "")
        if wrapped := _WRAPPED.fullmatch(text):
            text = wrapped[1]
        status = item_pb2.ITEM_STATUS_COMPLETED
        if response.get("error"):
            status = item_pb2.ITEM_STATUS_DENIED if text.endswith(_DENIALS) else item_pb2.ITEM_STATUS_FAILED
        elif item.tool_call.command.text and (ran := _SHELL_RESULT.fullmatch(text)):
            text = ran[1]
            if ran[2]:
                item.tool_call.exit_code = int(ran[2])
                status = item_pb2.ITEM_STATUS_FAILED
        self._writer.update(item, status, text)


def _call_of(tokens: Json, model: str) -> Call:
    """Its `input` includes what was cached, and its `output` leaves out the thoughts."""
    cached = tokens.get("cached", 0)
    return Call(
        model=model,
        input_tokens=max(tokens["input"] - cached, 0) + tokens.get("tool", 0),
        cached_tokens=cached,
        output_tokens=tokens["output"] + tokens.get("thoughts", 0),
    )
