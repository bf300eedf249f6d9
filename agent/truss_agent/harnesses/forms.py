"""The flat JSON Schema with which ACP and MCP ask a person for values, as a question card and back."""

from __future__ import annotations

from collections.abc import Iterable

from truss_agent.harnesses.adapter import Json
from truss_api.v1.approval_pb2 import (
    QUESTION_FORMAT_INTEGER,
    QUESTION_FORMAT_NUMBER,
    QUESTION_FORMAT_UNSPECIFIED,
    Question,
    Reply,
)
from truss_api.v1.common_pb2 import Setting

_FORMATS = {"number": QUESTION_FORMAT_NUMBER, "integer": QUESTION_FORMAT_INTEGER}
# What a card cannot enforce, and so only says.
_HINTS = {"minimum": "at least", "maximum": "at most", "format": "format", "pattern": "matching", "default": "default"}


def form_questions(schema: Json) -> list[Question]:
    questions = []
    for name, field in (schema.get("properties") or {}).items():
        text = ": ".join(filter(None, (field.get("title"), field.get("description")))) or name
        hints = ", ".join(f"{words} {field[key]}" for key, words in _HINTS.items() if field.get(key) is not None)
        choices = _choices(field.get("items") or field)
        question = Question(
            id=name,
            text=f"{text} ({hints})" if hints else text,
            choices=choices,
            multiple=field.get("type") == "array",
            free_text=not choices,
            optional=name not in (schema.get("required") or ()),
            format=_FORMATS.get(field.get("type"), QUESTION_FORMAT_UNSPECIFIED),
        )
        questions.append(question)
    return questions


def form_content(schema: Json, replies: Iterable[Reply]) -> Json:
    """The replies, each as its field's type. A field that was left empty takes its default, if it has one."""
    fields = schema.get("properties") or {}
    content = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
    for reply in replies:
        if reply.question_id in fields and any(reply.values):
            content[reply.question_id] = _typed(fields[reply.question_id].get("type"), list(reply.values))
    return content


def _choices(field: Json) -> list[Setting.Choice]:
    if field.get("type") == "boolean":
        return [Setting.Choice(value="true", name="Yes"), Setting.Choice(value="false", name="No")]
    options = field.get("oneOf") or field.get("anyOf") or [{"const": value} for value in field.get("enum") or ()]
    return [
        Setting.Choice(value=str(o["const"]), name=o.get("title") or str(o["const"]), description=o.get("description"))
        for o in options
    ]


def _typed(kind: str | None, values: list[str]) -> object:
    match kind:
        case "array":
            return values
        case "boolean":
            return values[0] == "true"
        case "integer":
            return int(values[0])
        case "number":
            return float(values[0])
    return values[0]
