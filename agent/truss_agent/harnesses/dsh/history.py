"""The chats in dsh's session logs: a header, then events, as JSON lines in a series of zstd frames."""

import json
from collections.abc import Iterator
from pathlib import Path

import zstandard

from truss_agent.harnesses.acp.quirks import NamedTool, read_quirks
from truss_agent.harnesses.acp.tools import describe_named
from truss_agent.harnesses.adapter import HarnessError, History, Json, StoredTurn
from truss_agent.harnesses.records import open_stored, parse_records, record_time, skipping
from truss_agent.harnesses.rows import RowWriter, chat_title, content_text
from truss_agent.harnesses.stored import Recorder, user_path
from truss_api.manifest import MANIFEST_NAME, load_manifest
from truss_api.v1 import item_pb2
from truss_api.v1.discovery_pb2 import NativeSession
from truss_api.v1.item_pb2 import Call, Item

# An event's type is SUBJECT/WHAT. Of these subjects, only the events that `_Reader` names belong in a transcript.
_KNOWN_SUBJECTS = frozenset(
    {
        *(
            "agent",
            "agent-preset",
            "approval",
            "command",
            "compaction",
            "deliverables",
            "developer",
            "feedback",
            "goal",
        ),
        *("hook", "image", "job", "llm", "model", "permission", "plan", "request", "sandbox", "schedule", "session"),
        *("session-log-deepseek", "step", "subagent", "system", "team", "todo", "tool", "tool-workflow", "turn"),
        *("user", "web", "working-directory", "workspace"),
    }
)
_READ_BYTES = 16 * 1024


class DshHistory(History):
    def sessions(self) -> Iterator[NativeSession]:
        for path in self._logs():
            with skipping(path, self.problems):
                if session := self._summarize(path):
                    yield session

    def turns(self, native_id: str) -> Iterator[StoredTurn]:
        path = next((path for path in self._logs() if path.parent.name == native_id), None)
        if path is None:
            raise HarnessError(f"dsh has no chat {native_id} in {self._folder}.")
        recorder, events = Recorder(), self._records(path)
        reader = _Reader(recorder, Path(next(events, {}).get("cwd", "/")))
        for event in events:
            recorder.time = record_time(event.get("time"))
            with skipping(f"{path}: event {event.get('seq')}", self.problems):
                reader.read(event)
        return iter(recorder.finish())

    @property
    def _folder(self) -> Path:
        return user_path(self.env, self.env.get("DSH_HOME") or "~/.dsh") / "sessions"

    def _logs(self) -> list[Path]:
        """A chat that dsh has migrated has a log for each version of the format. The newest is the live one."""
        paths = sorted(self._folder.glob("*/*/session*.jsonl.zstd"), key=lambda path: path.stat().st_mtime_ns)
        return list({path.parent: path for path in paths}.values())

    def _summarize(self, path: Path) -> NativeSession | None:
        events = self._records(path)
        header = next(events, None)
        if header is None or header.get("delegationDepth"):  # a subagent's
            return None
        session = NativeSession(native_id=header["id"], folder=header["cwd"])
        given = prompt = ""
        for event in events:
            match event:
                case {"type": "user/message", "data": {"source": {"kind": "user"}, "content": content}}:
                    prompt = prompt or content_text(content)
                case {"type": "session/title", "data": {"title": title}}:
                    given = title
                case {"type": "request/context", "data": {"provider": provider, "model": model}}:
                    session.model = json.dumps([provider, model], separators=(",", ":"))
        session.title = chat_title(given, prompt)
        session.activity_time.FromNanoseconds(path.stat().st_mtime_ns)
        return session if session.title else None

    def _records(self, path: Path) -> Iterator[Json]:
        return parse_records(self._lines(path), path, self.problems)

    def _lines(self, path: Path) -> Iterator[bytes]:
        """Frame by frame, since zstd's stream readers take a last frame that was cut short for a clean end."""
        decompressor = zstandard.ZstdDecompressor()
        frame, parts = decompressor.decompressobj(), []
        with skipping(path, self.problems), open_stored(path) as file:
            data = b""
            while data := data or file.read(_READ_BYTES):
                try:
                    parts.append(frame.decompress(data))
                except zstandard.ZstdError as error:
                    self.problems.append(f"{path}: the rest cannot be decompressed ({error})")
                    return
                data = b""
                if frame.eof:
                    yield from b"".join(parts).splitlines(keepends=True)
                    data, frame, parts = frame.unused_data, decompressor.decompressobj(), []
        if parts:
            self.problems.append(f"{path}: its last records were only half written")


class _Reader:
    def __init__(self, recorder: Recorder, folder: Path) -> None:
        self._recorder = recorder
        self._writer = RowWriter(recorder)
        self._folder = folder
        self._named = read_quirks(load_manifest(Path(__file__).with_name(MANIFEST_NAME)).harness[0]).tools
        self._tools: dict[str, Item] = {}
        # The tool call that each approval is about, and those that were refused.
        self._asked: dict[str, str] = {}
        self._denied: set[str] = set()
        self._route: Json = {}
        self._call_started = 0

    def read(self, event: Json) -> None:
        data = event["data"]
        match event["type"]:
            case "user/message" if data["source"]["kind"] == "user":
                self._recorder.begin_turn(content_text(data["content"]))
                self._writer.retried_call = ""
            case "request/context":
                self._route = data
            case "step/start" | "llm/retry-started":
                self._call_started = event["time"]
            case "assistant/message" | "assistant/attempt":
                self._reply(event["time"], data)
            case "tool/call":
                name, arguments = data["name"], json.loads(data["arguments"])
                tool = describe_named(name, arguments, self._named.get(name, NamedTool("other")), self._folder)
                self._tools[data["callId"]] = self._writer.add(item_pb2.ITEM_STATUS_RUNNING, tool_call=tool)
            case "approval/asked":
                self._asked[data["id"]] = data.get("callId", "")
            case "approval/decided" if not data["outcome"].startswith("allowed"):
                self._denied.add(self._asked.pop(data["id"]))
            case "tool/result":
                self._end_tool(data["message"])
            case "turn/end" if data["reason"]["kind"] == "error":
                self._writer.tell(item_pb2.NOTICE_LEVEL_ERROR, data["reason"]["error"]["message"])
            case "compaction/summary":
                self._writer.compacted(None, None)
            case kind if kind.partition("/")[0] not in _KNOWN_SUBJECTS:
                raise ValueError(f"the type {kind}")

    def _reply(self, time: int, data: Json) -> None:
        usage, stream = data.get("usage") or {}, data.get("stream") or ()
        call = Call(
            model=self._route.get("model", ""),
            provider=self._route.get("provider", ""),
            input_tokens=usage.get("inputTokens"),
            output_tokens=usage.get("outputTokens"),
            cached_tokens=usage.get("cacheReadTokens"),
            cache_write_tokens=usage.get("cacheWriteTokens"),
        )
        if 0 < self._call_started <= time:
            call.start_time.FromMilliseconds(self._call_started)
            call.duration_ms = time - self._call_started
            if first := next((piece["time0"] for piece in stream if "time0" in piece), None):
                call.first_token_ms = max(first - self._call_started, 0)
        for piece in stream:
            match piece.get("chunk"):
                case {"type": "finish", "reason": {"failure": dict(failure)}}:
                    call.MergeFrom(Call(error=failure["message"], http_status=failure.get("status")))
                case {"type": "finish", "reason": {"kind": str(reason)}}:
                    call.stop_reason = reason
        item = self._writer.add_call(
            call, item_pb2.ITEM_STATUS_FAILED if call.error else item_pb2.ITEM_STATUS_COMPLETED
        )
        if call.error:
            self._writer.retried_call = item.id
        for block in data.get("message", {}).get("content", ()):
            if block["type"] in ("text", "reasoning"):
                self._writer.say(None, block["text"], thought=block["type"] == "reasoning")

    def _end_tool(self, result: Json) -> None:
        call_id = result["toolCallId"]
        status = item_pb2.ITEM_STATUS_COMPLETED
        if result.get("isError"):
            status = item_pb2.ITEM_STATUS_DENIED if call_id in self._denied else item_pb2.ITEM_STATUS_FAILED
        self._writer.update(self._tools.pop(call_id), status, content_text(result["content"]))
