"""What the hub needs of the SQLite that its Python was built with."""

import sqlite3
from contextlib import closing

# That of RHEL 9 and Debian 11, and the first that can index trigrams.
OLDEST = (3, 34)

_CURE = "Install Truss on a Python that brings its own: `uv tool install --managed-python`, then the wheel's name."
_TRIALS = {"FTS5": "CREATE VIRTUAL TABLE trial USING fts5 (text)", "JSON": "SELECT json('1')"}


def sqlite_problem() -> str:
    """The cause and the cure, or nothing."""
    found = f"This Python has SQLite {sqlite3.sqlite_version}"
    if sqlite3.sqlite_version_info < OLDEST:
        return f"{found}, and the hub needs {OLDEST[0]}.{OLDEST[1]} or later. {_CURE}"
    with closing(sqlite3.connect(":memory:")) as database:
        for extension, trial in _TRIALS.items():
            try:
                database.execute(trial)
            except sqlite3.OperationalError:
                return f"{found} without its {extension} extension, which the hub needs. {_CURE}"
    return ""
