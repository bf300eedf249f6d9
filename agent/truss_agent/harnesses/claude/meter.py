"""What a turn of Claude Code has cost so far. A budget needs that, since its newest models have no list price yet."""

import re
from collections.abc import Awaitable, Callable

from truss_agent.harnesses.adapter import HarnessError, Json, Reporter
from truss_api.v1.node_pb2 import SessionFacts

# Its first line, unless that goes on to warn of a model that it does not know.
_COST = re.compile(r"[^\n$]*cost: +\$(\d+\.\d+)$", re.MULTILINE)


class CostMeter:
    def __init__(self, request: Callable[[str], Awaitable[Json]], reporter: Reporter) -> None:
        # Its count for the process as it was at its last result. A resumed chat's need not start from 0.
        self.settled_usd: float | None = None
        self._request = request
        self._reporter = reporter

    async def start(self) -> None:
        self.settled_usd = await self._read()

    async def report(self) -> None:
        usd = await self._read()
        if usd is not None and self.settled_usd is not None and usd > self.settled_usd:
            self._reporter.facts(SessionFacts(running_cost_usd=usd - self.settled_usd))

    async def _read(self) -> float | None:
        """From text that is meant for people, since `get_usage` also asks about the plan's limits."""
        try:
            found = _COST.match((await self._request("get_session_cost")).get("text", ""))
        except HarnessError:
            return None
        return float(found[1]) if found else None
