"""A tool first plans a call, so that a person can be shown what it would do, and then runs the plan."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import msgspec

from truss_mm import Json
from truss_mm.events import Change

A = TypeVar("A", bound=msgspec.Struct)

# Takes all of the output so far.
Progress = Callable[[str], None]


class ToolError(Exception):
    """Its message is for the model."""


@dataclass(frozen=True)
class Outcome:
    text: str
    failed: bool = False
    exit_code: int | None = None


@dataclass(frozen=True)
class Plan:
    kind: Literal["read", "edit", "execute", "other"]
    title: str
    run: Callable[[Progress], Awaitable[Outcome]]
    # What "allow always" would cover, in words. Empty if it may run unasked.
    scope: str = ""
    path: str = ""
    change: Change | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # The JSON Schema of its arguments.
    parameters: Json
    plan: Callable[[Json], Plan]

    @property
    def definition(self) -> Json:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


def typed_tool(name: str, arguments: type[A], plan: Callable[[A], Plan]) -> Tool:
    """One struct gives the description (its docstring), the schema, and the check of what the model sends."""
    schema = msgspec.json.schema(arguments)["$defs"][arguments.__name__]
    del schema["title"]

    def checked(given: Json) -> Plan:
        try:
            # Small models quote numbers, and write null for what they mean to leave out.
            return plan(msgspec.convert({k: v for k, v in given.items() if v is not None}, arguments, strict=False))
        except msgspec.ValidationError as error:
            raise ToolError(
                f"Wrong arguments for {name}: {error}. It takes {', '.join(schema['properties'])}."
            ) from error

    return Tool(name, " ".join(schema.pop("description").split()), schema, checked)


def clip(text: str, limit: int) -> str:
    """Keeps both ends, since a failure is told at one or the other."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-limit // 2 :]}"
