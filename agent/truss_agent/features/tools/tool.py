"""A tool is a struct of its arguments. Its name is the class's, and its docstring is what the model reads."""

import inspect
import re
from typing import Annotated, Any, ClassVar, Self

import msgspec
from msgspec import Meta, Struct

from truss_agent.features.tools.caller import Caller
from truss_api.errors import Reason, TrussError

Id = Annotated[str, Meta(min_length=1)]


class Tool(Struct, kw_only=True, forbid_unknown_fields=True):
    reads_only: ClassVar[bool] = False

    async def run(self, hub: Caller) -> str:
        raise NotImplementedError

    @classmethod
    def name(cls) -> str:
        return re.sub(r"\B([A-Z])", r"_\1", cls.__name__).lower()

    @classmethod
    def description(cls) -> str:
        return " ".join((inspect.getdoc(cls) or "").split())

    @classmethod
    def schema(cls) -> dict[str, Any]:
        """Flat and with a type on every field, which is all that some providers take."""
        schema = msgspec.json.schema(cls)["$defs"][cls.__name__]
        properties = {
            name: {"type": "string"} | {key: value for key, value in field.items() if key != "default"}
            for name, field in schema["properties"].items()
        }
        return {"type": "object", "properties": properties, "required": schema["required"]}

    @classmethod
    def given(cls, arguments: dict[str, Any]) -> Self:
        """A null counts as left out. The error says what the tool takes, so that a model can try again."""
        try:
            return msgspec.convert({k: v for k, v in arguments.items() if v is not None}, cls, strict=False)
        except msgspec.ValidationError as error:
            schema = cls.schema()
            takes = (
                f"{name}{'' if name in schema['required'] else '?'}: {' | '.join(field.get('enum', [field['type']]))}"
                for name, field in schema["properties"].items()
            )
            raise TrussError(Reason.INVALID, f"{error}. {cls.name()} takes: {', '.join(takes) or 'nothing'}.") from None


def given(value: Any) -> Any:
    """None for an argument that was left out, as a message's constructor takes it."""
    return None if value is msgspec.UNSET else value


def paged(parts: list[str], token: str, separator: str = "\n\n") -> str:
    return separator.join([*parts, f'There are more: call again with page="{token}".'] if token else parts)
