"""What a replay lacks, from the files of mm, opencode and Codex: when each prompt was given, and what it used.

They also show at once that nothing is new, where a replay has to start the harness.
"""

import glob
import json
import sqlite3
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from truss_agent.harnesses.acp.connection import AgentConnection
from truss_agent.harnesses.acp.cutting import opencode_messages
from truss_agent.harnesses.acp.failures import opencode_database
from truss_agent.harnesses.acp.history import AcpHistory
from truss_agent.harnesses.acp.needs import mm_chats
from truss_agent.harnesses.acp.own_settings import opencode_password
from truss_agent.harnesses.adapter import CONFINED_VARIABLE, Json, StoredItem, StoredTurn
from truss_agent.harnesses.records import read_records, record_time
from truss_agent.harnesses.rows import chat_title
from truss_agent.harnesses.stored import user_path
from truss_api import prefaces
from truss_api.v1.discovery_pb2 import NativeSession
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED, Call, Item

_COMPARED_CHARACTERS = 80


@dataclass
class Logged:
    """A message in the user's name, and what followed it."""

    text: str
    time: datetime | None = None
    last_time: datetime | None = None
    # Those that the replay lacks.
    calls: list[StoredItem] = field(default_factory=list)

    def add_call(self, call: Call, time: datetime | None) -> None:
        self.calls.append(StoredItem(Item(status=ITEM_STATUS_COMPLETED, call=call), time=time))


class LoggedHistory(AcpHistory):
    @abstractmethod
    def read_log(self, native_id: str) -> list[Logged]: ...

    def sessions(self) -> Iterator[NativeSession]:
        for session in super().sessions():
            if prefaces.is_preface(session.title):
                texts = (logged.text for logged in self._log(session.native_id))
                session.title = chat_title("", next((text for text in texts if prefaces.typed(text) != text), ""))
            yield session

    def turns_since(self, native_id: str, time: datetime) -> Iterator[StoredTurn]:
        log = self._log(native_id)
        if log and all((logged.last_time or logged.time or time) <= time for logged in log):
            return iter(())
        turns = list(self.turns(native_id))
        _complete(turns, log)
        return iter(turns)

    def _log(self, native_id: str) -> list[Logged]:
        """Empty if it cannot be read, as in another version's format. The replay then serves alone."""
        with suppress(OSError, sqlite3.Error, LookupError, TypeError, ValueError, AttributeError):
            return self.read_log(native_id)
        return []


class MmHistory(LoggedHistory):
    def read_log(self, native_id: str) -> list[Logged]:
        log: list[Logged] = []
        for record in read_records(mm_chats(self.env) / f"{native_id}.jsonl", []):
            match record:
                case {"type": "Asked", "text": text}:
                    log.append(Logged(text))
                case {"type": "Called", "startTime": start} if log:
                    log[-1].last_time = record_time(start)
                    log[-1].time = log[-1].time or log[-1].last_time
        return log


class OpencodeHistory(LoggedHistory):
    def __init__(self, env: Mapping[str, str], command: Sequence[str] = ()) -> None:
        super().__init__({**env, **opencode_password()}, command)

    async def list_chats(self, agent: AgentConnection) -> list[Json]:
        """It lists only those of the repository that it is started in."""
        query = "SELECT id, directory, title, time_updated FROM session WHERE parent_id IS NULL"
        with suppress(sqlite3.Error), closing(opencode_database(self.env)) as database:
            fields = ("sessionId", "cwd", "title", "updatedAt")
            return [dict(zip(fields, row, strict=True)) for row in database.execute(query)]
        return await super().list_chats(agent)

    def places_before(self, native_id: str) -> Mapping[str, str]:
        return {later: earlier for earlier, later in pairwise(opencode_messages(self.env, native_id))}

    def read_log(self, native_id: str) -> list[Logged]:
        query = """
            SELECT data, (
                SELECT group_concat(json_extract(part.data, '$.text'), '') FROM part
                WHERE message_id = message.id AND json_extract(message.data, '$.role') = 'user'
            ) FROM message WHERE session_id = ? ORDER BY time_created, id
        """
        log: list[Logged] = []
        with closing(opencode_database(self.env)) as database:
            for data, text in database.execute(query, [native_id]):
                match json.loads(data):
                    case {"role": "user", "time": {"created": created}}:
                        log.append(Logged(text or "", record_time(created)))
                    case {"role": "assistant", "time": {"completed": completed}} as reply if log:
                        log[-1].last_time = record_time(completed)
                        log[-1].add_call(_opencode_call(reply), log[-1].last_time)
        return log


class CodexHistory(LoggedHistory):
    """Its chats' index has paths in stand-ins that are gone. Without it, it indexes the chats afresh."""

    def __init__(self, env: Mapping[str, str], command: Sequence[str] = ()) -> None:
        left_out = "CODEX_SQLITE_HOME" if CONFINED_VARIABLE in env else ""
        super().__init__({name: value for name, value in env.items() if name != left_out}, command)

    def read_log(self, native_id: str) -> list[Logged]:
        sessions = user_path(self.env, self.env.get("CODEX_HOME") or "~/.codex") / "sessions"
        path = next(sessions.glob(f"*/*/*/rollout-*-{glob.escape(native_id)}.jsonl"), None)
        log: list[Logged] = []
        model, provider, total = "", "", None
        for record in read_records(path, []) if path else ():
            time = record_time(record.get("timestamp"))
            match record.get("type"), record.get("payload"):
                case "session_meta", {"model_provider": str(provider)}:
                    pass
                case "turn_context", {"model": str(model)}:
                    pass
                case "response_item", {"type": "message", "role": "user", "content": content}:
                    log.append(Logged("".join(block.get("text", "") for block in content), time))
                case "response_item", dict(item) if log and item.get("role") != "developer":
                    log[-1].last_time = time
                # It says the same again when it hears of its rate limits.
                case "event_msg", {"type": "token_count", "info": dict(info)} if info["total_token_usage"] != total:
                    total = info["total_token_usage"]
                    if log:
                        log[-1].last_time = time
                        log[-1].add_call(_codex_call(info["last_token_usage"], model, provider), time)
        return log


def _opencode_call(reply: Json) -> Call:
    tokens = reply["tokens"]
    call = Call(
        model=reply["modelID"],
        provider=reply["providerID"],
        input_tokens=tokens["input"],
        output_tokens=tokens["output"] + tokens["reasoning"],
        cached_tokens=tokens["cache"]["read"],
        cache_write_tokens=tokens["cache"]["write"],
        cost_usd=reply["cost"] or None,
        duration_ms=reply["time"]["completed"] - reply["time"]["created"],
    )
    call.start_time.FromMilliseconds(reply["time"]["created"])
    return call


def _codex_call(usage: Json, model: str, provider: str) -> Call:
    cached = usage.get("cached_input_tokens", 0)
    fresh = max(usage["input_tokens"] - cached, 0)
    return Call(
        model=model, provider=provider, input_tokens=fresh, cached_tokens=cached, output_tokens=usage["output_tokens"]
    )


def _complete(turns: Sequence[StoredTurn], log: Sequence[Logged]) -> None:
    """Pairs them by their prompts, from the end, since either may have some that the other lacks."""
    end = len(log)
    for turn in reversed(turns):
        start = turn.prompt.strip()[:_COMPARED_CHARACTERS]
        found = next((index for index in reversed(range(end)) if start and start in log[index].text), None)
        if found is None:
            continue
        own, end = log[found:end], found
        turn.time = own[0].time
        if turn.items:
            turn.items[-1].time = max(filter(None, (logged.last_time for logged in own)), default=None)
        for number, stored in enumerate((call for logged in own for call in logged.calls), 1):
            stored.item.id = f"call{number}"
            turn.items.append(stored)
