"""What is wrong on this node now."""

import logging
from collections.abc import Callable, Sequence

log = logging.getLogger(__name__)


class Problems:
    """Sentences for a person, by the part of the node that found them. The link passes them on as a Condition."""

    def __init__(self) -> None:
        self._by_source: dict[str, Sequence[str]] = {}
        self.on_change: Callable[[], None] = lambda: None

    def set(self, source: str, sentences: Sequence[str]) -> None:
        before = self._by_source.get(source, ())
        if list(before) == list(sentences):
            return
        for sentence in sentences:
            if sentence not in before:
                log.warning("%s", sentence)
        self._by_source[source] = sentences
        self.on_change()

    def all(self) -> list[str]:
        return [sentence for sentences in self._by_source.values() for sentence in sentences]
