"""The hub at the usual size and at ten times that: 200 live sessions, 10,000 stored, 5 million items."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from tests.bench._figures import Figure, milliseconds, resident_mb
from tests.server.played_node import PlayedNode, message, text
from truss_api.v1 import item_pb2

LIVE, STORED, ITEMS_EACH = 20, 1000, 500
# It prints ten times as much, so it has no target.
WHOLE_LIST = "`trussctl session list --all`"
MEMORY = "the hub's memory"
FILL = """
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)
    INSERT INTO items
        (session_id, id, position, turn_id, revision, kind, open, text_size, settled_size, text_head, data)
    SELECT ?1, i, i, '', 0, 'message', 0, length(?3), length(?3), ?3, ?4 FROM n
"""


def run(stack):
    stack.start_hub()
    usual, large = measure(stack, 1), measure(stack, 9)
    for name in usual:
        unit = "MB" if name == MEMORY else "ms"
        yield Figure(f"{name}: usual", usual[name], unit)
        yield Figure(f"{name}: ten times", large[name], unit)
        yield Figure(f"{name}: ratio", large[name] / usual[name], "x", under=None if name == WHOLE_LIST else 1.5)


def measure(stack, more):
    with closing(PlayedNode(stack).link()) as node, ThreadPoolExecutor(16) as pool:
        sessions = list(pool.map(lambda _: node.new_session(), range(STORED * more)))
        for session_id in sessions[: LIVE * more]:
            turn = {"turn_started": {"turn_id": session_id, "prompt": {"text": "Go on."}}}
            node.emit(session_id, {"harness_started": {}}, turn, message("open"), text("open", "So far"))
    stack.kill_hub()
    fill(stack.home.hub / "truss.db", sessions[LIVE * more :])

    def restart():
        stack.kill_hub()
        return milliseconds(stack.start_hub)

    def timed(action, runs):
        return median(milliseconds(action) for _ in range(runs))

    stack.start_hub()
    return {
        "start-up": median(restart() for _ in range(3)),
        "a chat's last 100 items": timed(lambda: stack.api.ListItems(session_id=sessions[-1], page_size=100), 200),
        "a page of 100 sessions": timed(lambda: stack.api.ListSessions(page_size=100), 200),
        "`trussctl session list`": timed(lambda: stack.trussctl("session", "list"), 5),
        WHOLE_LIST: timed(lambda: stack.trussctl("session", "list", "--all"), 5),
        MEMORY: resident_mb(stack.hub),
    }


def fill(path, sessions):
    """Straight into the table, and left out of the search index, which the bench `search` covers."""
    data = item_pb2.Item(message={"speaker": item_pb2.SPEAKER_AGENT}).SerializeToString()
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(FILL, [(each, ITEMS_EACH, b"A line of a reply. " * 4, data) for each in sessions])
        database.execute("DELETE FROM unindexed")
