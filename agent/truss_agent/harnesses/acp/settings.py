"""A session's settings, from the three places where agents keep them: config options, modes and models."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from truss_agent.harnesses.adapter import HarnessError, Json
from truss_api.v1.common_pb2 import Setting

_MOST_CHOICES_NAMED = 20


@dataclass(frozen=True)
class _Control:
    setting: Setting
    # The request that sets it, and that request's parameters for a value.
    method: str
    params: Callable[[str], Json]


class Settings:
    def __init__(self) -> None:
        self._options: dict[str, _Control] = {}
        # From `modes` and `models`, which config options have superseded.
        self._older: dict[str, _Control] = {}
        # As in Start.
        self.substitutes: dict[str, str] = {}

    def all(self) -> list[Setting]:
        return [control.setting for control in self._controls().values()]

    def absorb(self, state: Json) -> None:
        """Takes what a response or an update says of them."""
        if state.get("configOptions") is not None:
            self._options = {}
            for option in state["configOptions"]:
                self._add_option(option)
        if modes := state.get("modes"):
            choices = [_choice(mode, "id") for mode in modes["availableModes"]]
            setting = Setting(id="mode", name="Mode", value=modes["currentModeId"], choices=choices)
            self._older["mode"] = _Control(setting, "session/set_mode", lambda value: {"modeId": value})
        if models := state.get("models"):
            choices = [_choice(model, "modelId") for model in models["availableModels"]]
            setting = Setting(id="model", name="Model", value=models["currentModelId"], choices=choices)
            self._older["model"] = _Control(setting, "session/set_model", lambda value: {"modelId": value})
        if mode := state.get("currentModeId"):
            self.record("mode", mode)
        for controls in (self._options, self._older):
            for shown, real in self.substitutes.items() if "mode" in controls else ():
                controls["mode"] = _substituted(controls["mode"], shown, real)

    def value(self, setting_id: str) -> str:
        """Empty if it has no such setting."""
        control = self._controls().get(setting_id)
        return control.setting.value if control else ""

    def record(self, setting_id: str, value: str) -> None:
        if control := self._controls().get(setting_id):
            control.setting.value = value

    def resolve(self, setting_id: str, wanted: str) -> str:
        """The value that a person means: a choice by its value or name, or the only one that ends in these words.

        A model that is not listed is left to the agent to judge, since lists of models are seldom complete.
        """
        if setting_id not in self._controls():
            raise HarnessError(f'This harness has no setting "{setting_id}", so it cannot be set to {wanted}.')
        setting = self._controls()[setting_id].setting
        if wanted == setting.value or any(choice.value == wanted for choice in setting.choices):
            return wanted
        meant = [c.value for c in setting.choices if c.name.casefold() == wanted.casefold() or ends_in(c.value, wanted)]
        if len(meant) == 1:
            return meant[0]
        if setting_id != "model":
            raise HarnessError(f'"{wanted}" is not a choice of {setting.name}.\n{self.describe_choices(setting_id)}')
        return wanted

    def request(self, setting_id: str, value: str) -> tuple[str, Json] | None:
        """The method and parameters that set a value. None if it is in force already."""
        control = self._controls()[setting_id]
        return None if control.setting.value == value else (control.method, control.params(value))

    def describe_choices(self, setting_id: str) -> str:
        values = [choice.value for choice in self._controls()[setting_id].setting.choices]
        if len(values) > _MOST_CHOICES_NAMED:
            values = [*values[:_MOST_CHOICES_NAMED], "…"]
        return f"It offers: {', '.join(values)}"

    def _controls(self) -> dict[str, _Control]:
        return self._older | self._options

    def _add_option(self, option: Json) -> None:
        category, config = option.get("category"), {"configId": option["id"]}
        setting_id = category if category in ("model", "mode") and category not in self._options else option["id"]
        setting = Setting(id=setting_id, name=option["name"])
        method = "session/set_config_option"
        if option["type"] == "boolean":
            setting.value = "on" if option["currentValue"] else "off"
            setting.choices.extend([Setting.Choice(value="on", name="On"), Setting.Choice(value="off", name="Off")])
            config["type"] = "boolean"
            self._options[setting_id] = _Control(setting, method, lambda value: config | {"value": value == "on"})
        elif option["type"] == "select":
            setting.value = option["currentValue"]
            ungrouped = [choice for entry in option["options"] for choice in entry.get("options", [entry])]
            setting.choices.extend(_choice(choice, "value") for choice in ungrouped)
            self._options[setting_id] = _Control(setting, method, lambda value: config | {"value": value})


def _substituted(control: _Control, shown: str, real: str) -> _Control:
    setting = control.setting
    if setting.value == real:
        setting.value = shown
    if (substitute := next((choice for choice in setting.choices if choice.value == real), None)) is None:
        return control
    setting.choices.remove(substitute)
    return _Control(setting, control.method, lambda value: control.params(real if value == shown else value))


def ends_in(value: str, name: str) -> bool:
    """Whether a value is this name, alone or as in `provider/name`, `provider:name`, `["provider","name"]`."""
    return bool(re.search(rf'(^|[/:"]){re.escape(name)}("\])?$', value))


def _choice(entry: Json, key: str) -> Setting.Choice:
    return Setting.Choice(
        value=entry[key], name=entry.get("name") or entry[key], description=entry.get("description", "")
    )
