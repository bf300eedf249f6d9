import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1.watch_pb2 import TOPIC_SESSIONS, TOPIC_TODOS
from truss_server.board.upgrade import SQL_FUNCTIONS
from truss_server.core.store.migrate import MIGRATIONS, migrate

CURRENT = len(list(MIGRATIONS.glob("*.sql")))


def query(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(sql).fetchall()


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "truss.db"
    migrate(path, functions=SQL_FUNCTIONS)
    query(path, "INSERT INTO harness_definitions VALUES ('mine', x'00')")
    return path


def with_next(tmp_path, script):
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    (folder / "9999_next.sql").write_text(script)
    return folder


def test_a_backup_is_made_before_migrating_and_only_then(tmp_path, database):
    migrate(database, functions=SQL_FUNCTIONS)
    assert not list(tmp_path.glob("*.backup"))

    migrate(database, with_next(tmp_path, "UPDATE harness_definitions SET name = 'moved';"), functions=SQL_FUNCTIONS)
    (backup,) = tmp_path.glob("*.backup")
    assert query(backup, "SELECT name FROM harness_definitions") == [("mine",)]
    assert query(database, "SELECT name FROM harness_definitions") == [("moved",)]
    assert query(database, "PRAGMA user_version") == [(CURRENT + 1,)]


def test_a_migration_that_fails_changes_nothing(tmp_path, database):
    with refused(Reason.BAD_STATE_FILE, "no such table"):
        migrate(
            database,
            with_next(tmp_path, "DELETE FROM harness_definitions; DROP TABLE absent;"),
            functions=SQL_FUNCTIONS,
        )
    assert query(database, "SELECT name FROM harness_definitions") == [("mine",)]
    assert query(database, "PRAGMA user_version") == [(CURRENT,)]


def test_a_newer_database_and_a_damaged_one_are_named_and_left_alone(database):
    query(database, "PRAGMA user_version = 999")
    for content, reason in ((database.read_bytes(), Reason.VERSION_MISMATCH), (b"junk" * 999, Reason.BAD_STATE_FILE)):
        database.write_bytes(content)
        with refused(reason, str(database)):
            migrate(database, functions=SQL_FUNCTIONS)
        assert database.read_bytes() == content


def test_an_sqlite_that_is_too_old_is_named_with_its_cure(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with refused(Reason.UNSUPPORTED, "needs 3.34 or later. Install Truss on a Python that"):
        migrate(tmp_path / "truss.db", functions=SQL_FUNCTIONS)
    assert not list(tmp_path.iterdir())


def test_chats_that_were_deleted_before_there_were_erasures_get_one(tmp_path):
    (first := tmp_path / "first").mkdir()
    shutil.copy(min(MIGRATIONS.glob("*.sql")), first)
    migrate(path := tmp_path / "truss.db", first, functions=SQL_FUNCTIONS)
    query(path, f"INSERT INTO deletions VALUES (1, {TOPIC_SESSIONS}, 'chat', 0), (2, {TOPIC_TODOS}, 'todo', 0)")
    migrate(path, functions=SQL_FUNCTIONS)
    assert query(path, "SELECT session_id FROM erasures") == [("chat",)]


def test_no_statement_has_words_that_sqlite_3_34_lacks():
    newer = re.compile(r"\b(RETURNING|MATERIALIZED|STRICT|DROP COLUMN|(RIGHT|FULL) JOIN|ON CONFLICT DO UPDATE)\b|->>")
    sources = [path for path in MIGRATIONS.parents[2].rglob("*") if path.suffix in (".py", ".sql")]
    assert len(sources) > 100
    assert [path.name for path in sources if newer.search(path.read_text())] == []
