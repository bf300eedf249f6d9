"""The `session/update`s that describe the session rather than add to its transcript."""

from __future__ import annotations

from truss_agent.harnesses.acp.quirks import Quirks
from truss_agent.harnesses.acp.settings import Settings
from truss_agent.harnesses.adapter import Json, Reporter
from truss_api.v1.common_pb2 import ContextUse, SlashCommand
from truss_api.v1.node_pb2 import SessionFacts

FACT_KINDS = frozenset({"available_commands_update", "config_option_update", "current_mode_update", "usage_update"})


class Facts:
    def __init__(self, reporter: Reporter, quirks: Quirks, counted_usd: float) -> None:
        """`counted_usd` is the last total that it gave: none, at first, for a chat that was imported or forked."""
        self.settings = Settings()
        # The agent gives a conversation's total. None after a resume, until it gives the first.
        self.spent_usd: float | None = 0.0
        self._counted_usd = counted_usd
        self._reporter = reporter
        self._quirks = quirks
        self._settings_reported = False

    def apply(self, update: Json) -> None:
        match update["sessionUpdate"]:
            case "available_commands_update":
                commands = [
                    SlashCommand(
                        name=c["name"], description=c.get("description"), hint=(c.get("input") or {}).get("hint", "")
                    )
                    for c in update["availableCommands"]
                ]
                self._reporter.facts(SessionFacts(commands=SessionFacts.Commands(commands=commands)))
            case "usage_update":
                self._usage(update)
            case _:
                self.settings.absorb(update)
                # Until the session's own settings are in force, the agent's defaults must not take their place.
                if self._settings_reported:
                    self.report_settings()

    def report_settings(self) -> None:
        self._settings_reported = True
        self._reporter.facts(SessionFacts(settings=SessionFacts.Settings(settings=self.settings.all())))

    def _usage(self, update: Json) -> None:
        context = ContextUse(used=update["used"], size=update["size"], estimated=self._quirks.estimates_context)
        facts = SessionFacts(context=context)
        match update.get("cost"):
            case {"currency": "USD", "amount": int(total) | float(total)}:
                if self.spent_usd is not None:
                    facts.added_cost_usd = total - self.spent_usd if total >= self.spent_usd else total
                elif self._counted_usd:
                    facts.added_cost_usd = max(total - self._counted_usd, 0)
                self.spent_usd = facts.total_cost_usd = total
        self._reporter.facts(facts)
