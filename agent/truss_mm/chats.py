"""Saved chats. Each is a file of records, a JSON line each, that only ever grows."""

import fcntl
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import msgspec
from platformdirs import user_data_path

from truss_mm import AgentError
from truss_mm.config import own_folder
from truss_mm.events import Asked, Granted, ModelChosen, Opened, Record, Settled
from truss_mm.history import History

_TITLE_LENGTH = 100
_decode = msgspec.json.Decoder(Record).decode


class Chat:
    def __init__(self, chat_id: str) -> None:
        """Reads a saved one. That never writes, so it is safe while another process has it open."""
        self.id = chat_id
        self.path = _folder() / f"{chat_id}.jsonl"
        if not re.fullmatch(r"[\w-]{1,64}", chat_id) or not self.path.is_file():
            raise AgentError(f"There is no saved chat {chat_id!r} in {_folder()}.")
        self.records: list[Record] = []
        self.history = History()
        self.grants: set[str] = set()
        # Empty unless it was switched in this chat.
        self.model = ""
        self._size = 0
        self.catch_up()

    @classmethod
    def create(cls, folder: Path, earlier: Iterable[Record] = ()) -> Self:
        chat_id = str(uuid.uuid4())
        records = [Opened(str(folder)), *(record for record in earlier if not isinstance(record, Opened))]
        path = _folder() / f"{chat_id}.jsonl"
        with _explained(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            path.write_bytes(msgspec.json.Encoder().encode_lines(records))
        return cls(chat_id)

    @property
    def empty(self) -> bool:
        return not any(isinstance(record, Asked) for record in self.records)

    def add(self, record: Record) -> None:
        with _explained(self.path), self.path.open("a+b") as file:
            # A crash may have left half a line, which must not swallow this one.
            torn = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" * torn + msgspec.json.encode(record) + b"\n")
        self.catch_up()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keeps other processes out, and leaves the history fit to send however the turn ends."""
        with _explained(self.path):
            lock = self.path.open("rb")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise AgentError("Another mm is working in this chat. Let it finish, or stop it.") from error
            self.catch_up()
            self._settle()
            try:
                yield
            finally:
                self._settle()

    def delete(self) -> None:
        with _explained(self.path):
            self.path.unlink(missing_ok=True)

    def catch_up(self) -> None:
        """Reads what has been added, by this process or another."""
        with _explained(self.path), self.path.open("rb") as file:
            file.seek(self._size)
            lines = [line for line in file if line.endswith(b"\n")]
        self._size += sum(map(len, lines))
        for record in _parse(lines):
            self.records.append(record)
            self.history.apply(record)
            match record:
                case Granted(scope):
                    self.grants.add(scope)
                case ModelChosen(model):
                    self.model = model

    def _settle(self) -> None:
        if not self.history.settled:
            self.add(Settled())


@dataclass(frozen=True)
class Listed:
    id: str
    folder: str
    title: str
    time: datetime


def list_chats() -> list[Listed]:
    """Those in which something was asked, newest first."""
    found = []
    for path in _folder().glob("*.jsonl"):
        with suppress(OSError), path.open("rb") as file:
            records = _parse(file)
            opened = next(records, None)
            asked = next((record for record in records if isinstance(record, Asked)), None)
            if isinstance(opened, Opened) and asked:
                title = asked.text.strip().partition("\n")[0][:_TITLE_LENGTH]
                found.append(Listed(path.stem, opened.folder, title, datetime.fromtimestamp(path.stat().st_mtime, UTC)))
    return sorted(found, key=lambda chat: chat.time, reverse=True)


def _folder() -> Path:
    return own_folder(user_data_path) / "chats"


def _parse(lines: Iterable[bytes]) -> Iterator[Record]:
    """A damaged line costs only itself."""
    for line in lines:
        with suppress(ValueError):
            yield _decode(line)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AgentError(f"Cannot keep the chat in {path}: {error.strerror}.") from error
