"""What the commands that report have in common: tables, fields, `--json` and `-q`."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, TypeVar

import typer
from google.protobuf.message import Message
from rich.cells import cell_len, set_cell_size

from truss_clients.cli.screen import screen
from truss_clients.lines import without_traceback
from truss_clients.literal import literal_line

AsJson = Annotated[bool, typer.Option("--json", help="Print protobuf's JSON, a line an object.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print ids only.")]

_GAP = "  "
_NARROWEST_COLUMN = 6

Row = TypeVar("Row", bound=Message)


def print_json(message: Message) -> None:
    from google.protobuf.json_format import MessageToDict

    screen.print(json.dumps(MessageToDict(message, always_print_fields_with_no_presence=True)))


def print_list(
    rows: Sequence[Row],
    columns: Mapping[str, Callable[[Row], object]],
    *,
    as_json: bool,
    quiet: bool,
    if_empty: str,
) -> None:
    """The first column is the id: `quiet` prints it alone, and it is never cut to fit."""
    if quiet:
        id_of = next(iter(columns.values()))
        for row_id in dict.fromkeys(str(id_of(row)) for row in rows):
            screen.print(literal_line(row_id))
    elif as_json:
        for row in rows:
            print_json(row)
    elif rows:
        cells = ([literal_line(without_traceback(str(cell(row)))) for cell in columns.values()] for row in rows)
        _print_table([list(columns), *cells])
    else:
        screen.note(if_empty)


def _print_table(table: Sequence[Sequence[str]]) -> None:
    columns = list(zip(*table, strict=True))
    widths = [max(map(_measure_for(column), column)) for column in columns]
    if sys.stdout.isatty() or "COLUMNS" in os.environ:
        widths = _fit(widths, shutil.get_terminal_size().columns)
    lines = [_GAP.join(row).rstrip() for row in zip(*map(_to_width, columns, widths), strict=True)]
    screen.print(lines[0], "dim")
    screen.print("\n".join(lines[1:]))


def _fit(widths: Sequence[int], room: int) -> list[int]:
    """Narrows the widest columns but the first, and drops the last ones if that is not enough."""
    first, *others = (min(width, room) for width in widths)
    while others and first + sum(others) + len(_GAP) * len(others) > room:
        if max(others) > _NARROWEST_COLUMN:
            others[others.index(max(others))] -= 1
        else:
            others.pop()
    return [widths[0], *others]


def _measure_for(column: Sequence[str]) -> Callable[[str], int]:
    """Counting cells takes most of the time of a long list, and ASCII needs none of it."""
    return len if all(map(str.isascii, column)) else cell_len


def _to_width(column: Sequence[str], width: int) -> list[str]:
    spares = [width - size for size in map(_measure_for(column), column)]
    return [
        text + " " * spare if spare >= 0 else set_cell_size(text, width - 1) + "…"
        for text, spare in zip(column, spares, strict=True)
    ]


def print_fields(fields: Mapping[str, object]) -> None:
    """A line each, leaving out the empty ones."""
    shown = {literal_line(name): literal_line(str(value)) for name, value in fields.items() if value}
    width = max(map(len, shown))
    for name, value in shown.items():
        screen.print(f"{name:<{width}}{_GAP}{value}")
