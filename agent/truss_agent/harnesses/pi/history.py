"""The chats in pi's session files: a header, then entries that form a tree."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, History, Json, StoredTurn
from truss_agent.harnesses.pi.transcript import PiTranscript
from truss_agent.harnesses.records import ends_by, last_records, read_records, record_time, skipping
from truss_agent.harnesses.rows import chat_title, content_text
from truss_agent.harnesses.stored import Recorder, live_branch, user_path
from truss_api.v1 import item_pb2
from truss_api.v1.discovery_pb2 import NativeSession

# Entries that are no part of a transcript.
_BOOKKEEPING = frozenset({"model_change", "thinking_level_change", "context_edit", "custom", "label", "session_info"})


class PiHistory(History):
    def sessions(self) -> Iterator[NativeSession]:
        for path in self._files():
            with skipping(path, self.problems):
                if session := self._summarize(path):
                    yield session

    def turns(self, native_id: str) -> Iterator[StoredTurn]:
        if not (path := self.find(native_id)):
            raise HarnessError(f"pi has no chat {native_id} in {self._folder()}.")
        return iter(self._read(path))

    def find(self, native_id: str) -> Path | None:
        # The header has the id. The name has it too, unless the file was renamed.
        paths = sorted(self._files(), key=lambda path: not path.stem.endswith(native_id))
        return next((path for path in paths if next(read_records(path, []), {}).get("id") == native_id), None)

    def turns_since(self, native_id: str, time: datetime) -> Iterator[StoredTurn]:
        path = next((path for path in self._files() if path.stem.endswith(native_id)), None)
        if path and ends_by(path, time, lambda entry: entry.get("type") in ("message", "compaction")):
            return iter(())
        return self.turns(native_id)

    def _folder(self) -> Path:
        agent = user_path(self.env, self.env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")
        chosen, settings = self.env.get("PI_CODING_AGENT_SESSION_DIR"), agent / "settings.json"
        if not chosen and settings.is_file():
            with skipping(settings, self.problems):
                chosen = json.loads(settings.read_bytes()).get("sessionDir")
        # A relative one is inside each project, where there is no finding it.
        return folder if chosen and (folder := user_path(self.env, chosen)).is_absolute() else agent / "sessions"

    def _files(self) -> list[Path]:
        folder = self._folder()
        return [*folder.glob("*.jsonl"), *folder.glob("*/*.jsonl")]

    def _summarize(self, path: Path) -> NativeSession | None:
        entries = read_records(path, self.problems)
        if (header := next(entries, None)) is None:
            return None
        session = NativeSession(native_id=header["id"], folder=header["cwd"])
        name = ""
        for entry in entries:
            match entry:
                case {"type": "session_info"}:
                    name = entry.get("name", "")
                case {"message": {"role": "user", "content": content}}:
                    session.title = chat_title("", content_text(content))
                    break
        else:
            return None
        for entry in reversed(list(last_records(path))):
            match entry:
                case {"type": "session_info"}:
                    name = entry.get("name", "")
                case {"provider": provider, "modelId": model} | {"message": {"provider": provider, "model": model}}:
                    session.model = f"{provider}/{model}"
        session.title = name or session.title
        session.activity_time.FromNanoseconds(path.stat().st_mtime_ns)
        return session

    def _read(self, path: Path) -> list[StoredTurn]:
        header, *entries = read_records(path, self.problems)
        recorder = Recorder()
        transcript = PiTranscript(recorder, Path(header.get("cwd", "/")))
        # The oldest files have no ids: each entry follows the one before.
        for entry in live_branch(entries, "id", lambda entry: entry.get("parentId", "")):
            recorder.time = record_time(entry.get("timestamp"))
            with skipping(f"{path}: entry {entry.get('id')}", self.problems):
                if not _translate(entry, transcript, recorder):
                    self.problems.append(f"{path}: entry {entry.get('id')} is of the unknown type {entry.get('type')}")
            if recorder.place or entry.get("type") == "message":
                recorder.place = str(entry.get("id", ""))
        return recorder.finish()


def _translate(entry: Json, transcript: PiTranscript, recorder: Recorder) -> bool:
    """False if the entry is of no known kind."""
    match entry:
        case {"type": "message", "message": {"role": "user", "content": content}}:
            recorder.begin_turn(content_text(content))
            transcript.retried_call = ""
        case {"type": "message", "message": {"role": "assistant"} as reply}:
            transcript.reply_began(reply)
            transcript.reply_ended(reply)
            if reply.get("stopReason") == "error":
                # If another reply follows with no prompt between, it is the retry.
                transcript.retried_call = transcript.call.id
                transcript.tell(item_pb2.NOTICE_LEVEL_ERROR, transcript.call.call.error)
        case {"type": "message", "message": {"role": "toolResult"} as result}:
            transcript.tool_ended(result["toolCallId"], result, result["isError"])
        case {"type": "message", "message": {"role": "bashExecution"} as ran}:
            transcript.shell_ran(ran)
        case {"type": "message", "message": {"role": "custom" | "hookMessage"} as custom}:
            transcript.extension_spoke(custom)
        case {"type": "custom_message"}:
            transcript.extension_spoke(entry)
        case {"type": "compaction"}:
            transcript.side_call(entry.get("usage"))
            transcript.compacted(entry.get("tokensBefore"), None, entry["summary"])
        case {"type": "branch_summary"}:
            transcript.side_call(entry.get("usage"))
            recorder.notice(item_pb2.NOTICE_LEVEL_INFO, "Another branch was tried here", entry["summary"])
        case {"type": "usage"}:
            transcript.side_call(entry["usage"], entry.get("model", ""), entry.get("provider", ""))
        case {"type": "message", "message": {"role": "system"}}:
            pass
        case _:
            return entry.get("type") in _BOOKKEEPING
    return True
