"""Holding a flood to a rate without slowing a trickle."""

import time


class RateLimit:
    """A token bucket: `burst` may be spent at once, and `rate` comes back each second."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate = rate
        self._burst = burst
        self.refill()

    def refill(self) -> None:
        self._left = self._burst
        self._time = time.monotonic()

    def spend(self, amount: float) -> float:
        """The seconds to rest before spending more."""
        now = time.monotonic()
        self._left = min(self._left + (now - self._time) * self._rate, self._burst) - amount
        self._time = now
        return max(-self._left / self._rate, 0)
