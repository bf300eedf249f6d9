"""How a turn goes on after a pause: what its agent is told, and what a new process must take over."""

import asyncio

from truss_agent.features.sessions.run import HarnessGone, HarnessRun
from truss_agent.features.sessions.turns import Turn
from truss_agent.harnesses.adapter import Prompt
from truss_api.v1.node_pb2 import SessionFacts
from truss_link.node_pb2 import SessionSpec

_NARROWED = "The user has narrowed your sandbox, which broke off your work."
_CUT_SHORT = "A request of yours was cut short. Ask again if it still matters."
_RESTARTED = "You were restarted, so any commands that you ran in the background have ended."
_GO_ON = "Go on with the task."


async def sequel_to(turn: Turn, run: HarnessRun) -> Prompt:
    """Waits for the outcome of all that the agent asked for. Raises HarnessGone if its process dies meanwhile."""
    asked = run.requests.left_over
    while (waiting := [each for each in asked if not each.done()]) and not run.life.done():
        await asyncio.wait([*waiting, run.life], return_when=asyncio.FIRST_COMPLETED)
    if run.life.done() and run.cause:
        raise HarnessGone(run.cause)
    news = [each.result().text if each.done() else _CUT_SHORT for each in asked]
    if turn.broken_off:
        news.append(_NARROWED)
    if run.requests.needs_restart or run.ending.is_set():
        news.append(_RESTARTED)
    return Prompt("\n".join(["<truss>", *dict.fromkeys(news), "</truss>", "", _GO_ON]))


def carry_over(known: SessionFacts, spec: SessionSpec) -> None:
    """The hub made the spec when the turn began. The harness may since have spent more, or left its planning mode."""
    if known.HasField("total_cost_usd"):
        spec.cost_usd = known.total_cost_usd
    spec.settings.update({setting.id: setting.value for setting in known.settings.settings if setting.value})
