"""Claude Code's model, permission mode and effort, as settings."""

from dataclasses import dataclass, field

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.native import setting
from truss_api.v1.common_pb2 import Setting
from truss_api.v1.node_pb2 import SessionFacts

ASKING_MODE = "default"
# Its mode that skips every check is left out: Truss's own approval mode does that, and keeps a record.
MODES = {
    value: Setting.Choice(value=value, name=name, description=description)
    for value, name, description in (
        (ASKING_MODE, "Ask", "Asks before it changes anything"),
        ("acceptEdits", "Accept edits", "Changes the project's files without asking"),
        ("plan", "Plan", "Only reads, and proposes a plan"),
        ("dontAsk", "Don't ask", "Refuses whatever it would have asked about"),
        ("auto", "Auto", "A model decides what needs asking"),
    )
}


@dataclass
class Settings:
    # As `initialize` lists them.
    models: list[Json] = field(default_factory=list)
    # What was last asked for, which may be an alias, and the model that is in force.
    chosen_model: str = ""
    model: str = ""
    mode: str = ""
    effort: str = ""

    def facts(self) -> SessionFacts:
        matching = [entry for entry in self.models if entry.get("resolvedModel") == self.model]
        # "default" comes last, since it may be another model by the time that the chat is resumed.
        matching.sort(key=lambda entry: (entry["value"] != self.chosen_model, entry["value"] == "default"))
        current = matching[0] if matching else {"value": self.model}
        models = [
            Setting.Choice(value=entry["value"], name=entry["displayName"], description=entry["description"])
            for entry in self.models
        ]
        modes = [mode for mode in MODES.values() if mode.value != "auto" or current.get("supportsAutoMode")]
        settings = [setting("model", "Model", current["value"], models), setting("mode", "Mode", self.mode, modes)]
        if levels := [Setting.Choice(value=level, name=level) for level in current.get("supportedEffortLevels", ())]:
            settings.append(setting("effort", "Effort", self.effort, levels))
        return SessionFacts(settings=SessionFacts.Settings(settings=settings))
