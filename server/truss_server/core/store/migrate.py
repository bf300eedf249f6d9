"""Brings a database to this version's schema. `PRAGMA user_version` is the number of its last migration."""

import json
import re
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from truss_api import __version__
from truss_api.errors import Reason, TrussError
from truss_api.sqlite import sqlite_problem

MIGRATIONS = Path(__file__).parent / "migrations"
# By name: what migrations call to read and write stored messages.
SqlFunctions = Mapping[str, Callable[..., Any]]


def backups_of(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.name}.v*.backup"))


def migrate(path: Path, migrations: Path = MIGRATIONS, *, functions: SqlFunctions) -> None:
    """Applies all that are due or none, after copying the database to PATH.vN.backup."""
    if problem := sqlite_problem():
        raise TrussError(Reason.UNSUPPORTED, problem)
    scripts = sorted(migrations.glob("*.sql"))
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > len(scripts):
                raise TrussError(
                    Reason.VERSION_MISMATCH,
                    f"{path} was written by a newer Truss (schema {found}; Truss {__version__} knows {len(scripts)}). "
                    "Upgrade Truss, or set TRUSS_HOME to another folder.",
                )
            if not found:
                database.execute("PRAGMA auto_vacuum = INCREMENTAL")  # it cannot be turned on later
            database.execute("PRAGMA journal_mode = WAL")
            if found == len(scripts):
                return
            if found:
                with closing(sqlite3.connect(f"{path}.v{found}.backup")) as backup:
                    database.backup(backup)
            known: SqlFunctions = {"field": _field, "ids_in": _ids_in, **functions}
            for name, function in known.items():
                database.create_function(name, -1, function)
            due = "\n".join(script.read_text(encoding="utf-8") for script in scripts[found:])
            database.executescript(f"BEGIN IMMEDIATE;\n{due}\nPRAGMA user_version = {len(scripts)};\nCOMMIT;")
    except sqlite3.Error as error:
        raise TrussError(Reason.BAD_STATE_FILE, f"Cannot open {path}: {error}.") from error


def _field(data: bytes, *numbers: int) -> str:
    """A string of a stored message, by the path of its field numbers, which outlast the fields' names."""
    for number in numbers:
        fields = UnknownFieldSet(Empty.FromString(data))
        found = {fields[index].field_number: fields[index].data for index in range(len(fields))}
        data = found.get(number, b"")
    return data.decode()


def _ids_in(data: bytes | None) -> str:
    """The ids in a stored message of unknown type, as a JSON list. Each follows its length, 16."""
    return json.dumps([found.decode() for found in re.findall(rb"\x10([0-9a-f]{16})", data or b"")])
