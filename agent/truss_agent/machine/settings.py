"""What the node reads from its environment."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from truss_api.errors import Reason, TrussError


@dataclass(frozen=True)
class Deadlines:
    """In seconds."""

    # For a harness to become ready for its first prompt, or to switch a setting.
    start: float
    # For a cancelled turn to end before its harness is.
    cancel: float
    # Of silence, before a harness with nothing to do is stopped.
    idle: float
    # For a target to be fetched, before work goes on without; and between fetches that nobody asked for.
    fetch: float
    refetch: float
    # Between looks at a pull request whose jobs are running. Every other wait of polling is in proportion.
    poll: float
    # With no request for their pages and no agent at work, before a worktree's or a checkout's previews are stopped.
    unused: float

    @classmethod
    def read(cls, env: Mapping[str, str]) -> Deadlines:
        return cls(
            start=_seconds(env, "TRUSS_START_SECONDS", 180),
            cancel=_seconds(env, "TRUSS_CANCEL_SECONDS", 10),
            idle=_seconds(env, "TRUSS_IDLE_SECONDS", 900),
            fetch=_seconds(env, "TRUSS_FETCH_SECONDS", 10),
            refetch=_seconds(env, "TRUSS_REFETCH_SECONDS", 300),
            poll=_seconds(env, "TRUSS_POLL_SECONDS", 10),
            unused=_seconds(env, "TRUSS_PREVIEW_IDLE_SECONDS", 1800),
        )


def _seconds(env: Mapping[str, str], name: str, default: float) -> float:
    try:
        seconds = float(env.get(name) or default)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise TrussError(Reason.INVALID, f"{name} must be a number of seconds above 0, not {env[name]!r}.")
    return seconds
