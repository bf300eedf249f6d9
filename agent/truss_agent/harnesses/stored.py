"""Turning a stored chat's records into turns, with the code that translates a running harness."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from dotenv import dotenv_values

from truss_agent.harnesses.adapter import Json, StoredItem, StoredTurn
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item, Notice, NoticeLevel
from truss_api.v1.node_pb2 import SessionFacts

_STRING, _COMMENT, _LAST_COMMA = r'"(?:\\.|[^"\\])*"', r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])"


class Recorder:
    """Takes the place of a Reporter, and keeps what it is told."""

    def __init__(self) -> None:
        # Of the record that is being translated.
        self.time: datetime | None = None
        # Where a copy is cut to have all the records before that one, as for `Reporter.mark`. Empty if it cannot be.
        self.place = ""
        self._turns: list[StoredTurn] = []
        self._items: dict[str, StoredItem] = {}

    def begin_turn(self, prompt: str) -> None:
        self._mark_end()
        self._turns.append(StoredTurn(prompt, self.time, before=self.place))

    def put(self, item: Item) -> None:
        if stored := self._items.get(item.id):
            stored.item = item
            return
        if not self._turns:
            self.begin_turn("")
        self._items[item.id] = StoredItem(item, time=self.time)
        self._turns[-1].items.append(self._items[item.id])

    def append(self, item_id: str, text: str) -> None:
        self._items[item_id].text += text

    def replace_text(self, item_id: str, text: str) -> None:
        self._items[item_id].text = text

    def notice(self, level: NoticeLevel.ValueType, title: str, detail: str = "") -> None:
        item_id = f"notice{len(self._items)}"
        self.put(Item(id=item_id, status=item_pb2.ITEM_STATUS_COMPLETED, notice=Notice(level=level, title=title)))
        self.replace_text(item_id, detail)

    def facts(self, facts: SessionFacts) -> None:
        """They are of a running session, so none is kept."""

    def finish(self) -> list[StoredTurn]:
        self._mark_end()
        for stored in self._items.values():
            if stored.item.status in OPEN_ITEM_STATUSES:
                stored.item.status = item_pb2.ITEM_STATUS_INTERRUPTED
        return self._turns

    def _mark_end(self) -> None:
        if self._turns:
            self._turns[-1].after = self.place


def live_branch(records: Sequence[Json], id_key: str, parent_of: Callable[[Json], object]) -> list[Json]:
    """The path from the root to the last record, leaving out what was rewound.

    A root's parent is None. Where a parent is missing, as after a broken line, the record before takes its place.
    """
    positions: dict[str, int] = {}
    parents: list[int] = []
    for position, record in enumerate(records):
        parent = parent_of(record)
        parents.append(-1 if parent is None else positions.get(str(parent), position - 1))
        positions[str(record.get(id_key))] = position
    branch = []
    position = len(records) - 1
    while position >= 0:
        branch.append(records[position])
        position = parents[position]
    return branch[::-1]


def user_path(env: Mapping[str, str], path: str) -> Path:
    """With `~` as the harness takes it: its HOME may not be the node's."""
    if path == "~" or path.startswith("~/"):
        return Path(env.get("HOME") or Path.home(), path[2:])
    return Path(path)


def variables_in(path: Path) -> dict[str, str]:
    """Those of a harness's own `.env`, if it has one."""
    return {name: value for name, value in dotenv_values(path, encoding="utf-8-sig").items() if value is not None}


def json_in(path: Path) -> Json:
    """A harness's own settings, which may have comments and trailing commas. Empty if the file is missing."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return {}
    for extra in (_COMMENT, _LAST_COMMA):
        text = re.sub(f"({_STRING})|{extra}", lambda found: found[1] or "", text, flags=re.DOTALL)
    return dict(json.loads(text.strip() or "{}"))
