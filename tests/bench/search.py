"""Searching a million items."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import median

from tests.bench._figures import Figure, milliseconds
from tests.server.played_node import PlayedNode
from truss_api.v1 import item_pb2, search_pb2
from truss_server.extras.search import terms

ITEMS = 1_000_000
SESSIONS = 200
RUNS = 5
ROOT = Path(__file__).parents[2]
RARE = "zygomorphic 日本語"


def run(stack):
    stack.start_hub()
    with closing(PlayedNode(stack)) as node:
        node.link()
        sessions = [node.new_session() for _ in range(SESSIONS)]
    stack.kill_hub()
    fill(stack.home.hub / "truss.db", sessions)
    stack.start_hub()
    queries = {
        "a common word": {"text": "return"},
        "two words": {"text": "session cancel"},
        "a phrase": {"text": "raise TrussError(Reason.INVALID,", "phrase": True},
        "a word in the oldest item alone": {"text": "zygomorphic"},
        "two CJK characters, likewise": {"text": "日本"},
        "a common word in the oldest chat": {"text": "return", "filter": {"session_id": sessions[0]}},
    }
    for name, query in queries.items():
        assert stack.api.SearchItems(**query).hits, name
        times = [milliseconds(lambda query=query: stack.api.SearchItems(page_size=50, **query)) for _ in range(RUNS)]
        yield Figure(f"{name}: median", median(times), "ms", under=100)
    absent = [milliseconds(lambda: stack.api.SearchItems(text="sessionreturn")) for _ in range(RUNS)]
    yield Figure("common letters that match nothing: median", median(absent), "ms", under=100)


def fill(path, sessions):
    """Each item is three lines of this project's source. They are written as the hub would, but in one transaction."""
    files = [file for folder in ("agent", "server", "clients") for file in sorted((ROOT / folder).rglob("*.py"))]
    lines = [line.strip() for file in files for line in file.read_text().splitlines() if line.strip()]
    lines = [terms.indexed(line) for line in lines]
    dice, data = random.Random(1), item_pb2.Item(message={"speaker": item_pb2.SPEAKER_AGENT}).SerializeToString()
    each = ITEMS // len(sessions)
    with closing(sqlite3.connect(path)) as database, database:
        for number, session_id in enumerate(sessions):
            places = range(number * each + 1, (number + 1) * each + 1)
            texts = [terms.indexed(RARE) if seq == 1 else "\n".join(dice.choices(lines, k=3)) for seq in places]
            tags = terms.tag("kind", search_pb2.HIT_KIND_REPLY) + terms.tag("session_id", session_id)
            database.executemany(
                "INSERT INTO items (seq, session_id, id, position, turn_id, revision, kind, open, data) "
                "VALUES (?1, ?2, ?1, ?1, '', 0, 'message', 0, ?3)",
                [(seq, session_id, data) for seq in places],
            )
            entries = [(seq, text, tags) for seq, text in zip(places, texts, strict=True)]
            database.executemany("INSERT INTO search (rowid, text, tags) VALUES (?, ?, ?)", entries)
        database.execute("DELETE FROM unindexed")
