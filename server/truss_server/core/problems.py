"""What needs a person now. It is kept in memory, since the database may be what is wrong."""

import logging
from collections.abc import Callable

log = logging.getLogger(__name__)


class Problems:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._by_source: dict[str, list[str]] = {}
        self._on_change = on_change

    def set(self, source: str, problems: list[str]) -> None:
        """Replaces what this source last said."""
        if self._by_source.get(source, []) == problems:
            return
        self._by_source[source] = problems
        for problem in problems:
            log.warning("%s", problem)
        self._on_change()

    def current(self) -> list[str]:
        return [problem for problems in self._by_source.values() for problem in problems]
