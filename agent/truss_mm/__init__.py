"""mm: a small coding agent for local models. `agent.py` is its one loop; `terminal/` and `acp/` are its front ends."""

from typing import Any

__version__ = "0.1.0"

Json = dict[str, Any]


class AgentError(Exception):
    """A failure whose message says what to start or fix."""
