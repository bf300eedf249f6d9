"""Keys that were typed into a definition. The hub stores none: they are named by variable."""

import json
import logging
import re
import sqlite3
from collections.abc import Iterator, MutableSequence
from contextlib import closing
from pathlib import Path

from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.v1.harness_pb2 import AddHarnessRequest, Harness, HarnessDefinition
from truss_api.variables import REFERENCE

log = logging.getLogger(__name__)

_KEY_VARIABLE = re.compile(r"(\w*_)?(APIKEY|KEY|PAT|CREDENTIALS?)|\w*(TOKEN|SECRET|PASSWORD|PASSPHRASE)", re.IGNORECASE)
_KEY_FLAG = re.compile(r"--?[\w-]*(api[_-]?key|token|secret|password)", re.IGNORECASE)
_KEY_IN_TEXT = re.compile(
    r"""\b(sk-|AIza|gh[pousr]_|github_pat_|glpat-|gsk_|xai-|hf_|AKIA)[\w-]{16,} | \btruss_[\w-]{32,}
    | ://[^/\s:@]*:[^/\s@]+@                                   # a URL's password
    | (?i:key|token|secret|password|authorization)["']?\s*[:=]\s*["']?(?i:bearer\s|basic\s)?  # a header, a query, JSON
      (?![A-Z0-9]+_[A-Z0-9_]+\b)\w[\w.+/=-]{11,}               # but not the name of a variable""",
    re.VERBOSE,
)
# Paths, switches, and what people give a server that wants any key at all.
_NO_SECRET = re.compile(
    r"""[/~.].* | \d{,6} | true | false | x+ | ollama | lm-?studio
    | (sk-)?(dummy|none|empty|unused|placeholder|local|test|fake)(-key)?
    | (sk-)?no[-_]?key([-_]required)? | not[-_]?(needed|required)""",
    re.VERBOSE | re.IGNORECASE,
)
_FIRST_SCHEMA = 1


def refuse_keys(definition: HarnessDefinition) -> None:
    advice = "and Truss stores none. Set it as a variable where the node starts, and name that"
    for name in _variables_with_keys(definition):
        raise TrussError(Reason.INVALID, f"{name} looks like a key, {advice}: {name}=${{MY_VARIABLE}}")
    for words in (definition.command, definition.args):
        for _ in _words_with_keys(words):
            raise TrussError(Reason.INVALID, f"An argument looks like a key, {advice} in its place: ${{MY_VARIABLE}}")


def move_keys_out(path: Path, home: Home) -> None:
    """0.1.0 stored keys as they were typed. They go to the local node before its database is backed up."""
    try:
        if path.exists():
            with closing(sqlite3.connect(path)) as database:
                if database.execute("PRAGMA user_version").fetchone()[0] == _FIRST_SCHEMA:
                    _move_out(database, home)
    except sqlite3.Error as error:
        raise TrussError(Reason.BAD_STATE_FILE, f"Cannot open {path}: {error}.") from error


def _move_out(database: sqlite3.Connection, home: Home) -> None:
    keys: dict[str, str] = {}
    database.execute("PRAGMA secure_delete = ON")
    for name, data in database.execute("SELECT name, data FROM harness_definitions").fetchall():
        if taken := _take_keys(definition := HarnessDefinition.FromString(data)):
            keys |= taken
            update = "UPDATE harness_definitions SET data = ? WHERE name = ?"
            database.execute(update, (definition.SerializeToString(), name))
    copies: dict[type[Harness | AddHarnessRequest], tuple[str, str]] = {
        Harness: ("harnesses", "1"),
        AddHarnessRequest: ("events", "kind = 'AddHarnessRequest'"),
    }
    for kind, (table, where) in copies.items():
        for seq, data in database.execute(f"SELECT seq, data FROM {table} WHERE {where}").fetchall():
            if _take_keys((row := kind.FromString(data)).definition):
                database.execute(f"UPDATE {table} SET data = ? WHERE seq = ?", (row.SerializeToString(), seq))
    if keys:
        home.kept_keys.write(json.dumps(json.loads(home.kept_keys.read() or "{}") | keys, indent=2))
        log.warning("Keys in profiles were moved to %s. Other hosts need %s.", home.kept_keys.path, ", ".join(keys))
    if database.in_transaction:
        database.commit()
        database.execute("VACUUM")  # earlier versions of the rows lie in free pages
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _take_keys(definition: HarnessDefinition) -> dict[str, str]:
    """Puts a variable's name in the place of each, and returns them by that name."""
    keys = {}
    # Other characters are spelled out, so that `a.b` and `a-b` keep their keys apart.
    prefix = "KEY_" + re.sub(r"[^A-Za-z0-9]", lambda other: f"_{ord(other[0]):X}", definition.name)
    for name in list(_variables_with_keys(definition)):
        keys[variable := f"{prefix}__{name}"] = definition.env[name]
        definition.env[name] = f"${{{variable}}}"
    for field, words in (("command", definition.command), ("args", definition.args)):
        for index in list(_words_with_keys(words)):
            keys[variable := f"{prefix}__{field}{index}"] = words[index]
            words[index] = f"${{{variable}}}"
    return keys


def _variables_with_keys(definition: HarnessDefinition) -> Iterator[str]:
    return (name for name, value in definition.env.items() if _is_key(value, bool(_KEY_VARIABLE.fullmatch(name))))


def _words_with_keys(words: MutableSequence[str]) -> Iterator[int]:
    for index, word in enumerate(words):
        name, _, value = word.partition("=")
        names_one = bool(_KEY_FLAG.fullmatch(name) or _KEY_VARIABLE.fullmatch(name))
        follows_flag = bool(index and _KEY_FLAG.fullmatch(words[index - 1])) and not word.startswith("-")
        if _is_key(word, follows_flag) or _is_key(value, names_one):
            yield index


def _is_key(value: str, named_as_one: bool) -> bool:
    if _KEY_IN_TEXT.search(REFERENCE.sub(lambda reference: reference[2] or "", value)):
        return True
    typed = [default for _, default in REFERENCE.findall(value)] or [value]
    return named_as_one and not all(_NO_SECRET.fullmatch(text.strip()) for text in typed)
