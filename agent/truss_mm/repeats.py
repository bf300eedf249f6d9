"""Noticing a model that goes round in circles."""

from collections import Counter, deque

from truss_mm.events import Ran
from truss_mm.history import shown_arguments

TELL_AT = 3
STOP_AT = 5
_REMEMBERED = 8


class Repeats:
    """Counts the same call with the same result, until something new happens. Testing after each edit is no loop."""

    def __init__(self) -> None:
        self._recent: deque[str] = deque(maxlen=_REMEMBERED)
        self._counts: Counter[str] = Counter()

    def count(self, ran: Ran) -> int:
        """How many times this has now happened."""
        call = ran.action.call
        action = repr((call.name, sorted(shown_arguments(call).items()), ran.output))
        if action not in self._recent:
            self._recent.append(action)
            self._counts.clear()
        self._counts[action] += 1
        return self._counts[action]
