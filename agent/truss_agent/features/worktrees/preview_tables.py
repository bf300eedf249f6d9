"""The `[preview.NAME]` tables of `truss.toml`."""

import graphlib
import re
from collections.abc import Mapping

from msgspec import Struct

MOST_PREVIEWS = 16
# It is part of a host's name and of a variable's. A number alone names a port that an agent opened.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,29}")


class PreviewTable(Struct, frozen=True, forbid_unknown_fields=True):
    command: str
    # Other previews, which are started first.
    needs: list[str] = []


def port_variable(name: str) -> str:
    """The one by which its siblings know its port."""
    return f"TRUSS_PORT_{name.upper().replace('-', '_')}"


def check_previews(tables: Mapping[str, PreviewTable]) -> None:
    """Raises ValueError."""
    if len(tables) > MOST_PREVIEWS:
        raise ValueError(f"it has {len(tables)} previews, and may have {MOST_PREVIEWS}")
    by_variable: dict[str, str] = {}
    for name, table in tables.items():
        if not _NAME.fullmatch(name):
            raise ValueError(f"a preview's name is a letter and up to 29 letters, digits, - or _, unlike {name[:40]!r}")
        if (alike := by_variable.setdefault(port_variable(name), name)) != name:
            raise ValueError(f"the previews {alike} and {name} would share ${port_variable(name)}, so rename one")
        if not table.command.strip() or "\0" in table.command:
            raise ValueError(f"the preview {name} has no `command` that can be run")
        if unknown := [each for each in table.needs if each not in tables]:
            raise ValueError(f"the preview {name} needs {unknown[0][:40]!r}, which is not declared")
    try:
        graphlib.TopologicalSorter({name: table.needs for name, table in tables.items()}).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"previews need each other in a circle: {', '.join(error.args[1])}") from None
