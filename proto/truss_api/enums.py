"""Enum values as the words that people and models use."""

import functools
from typing import Any, Protocol

from google.protobuf.descriptor import EnumDescriptor


class _Enum(Protocol):
    DESCRIPTOR: EnumDescriptor


@functools.cache
def word(enum: _Enum, value: int) -> str:
    """SESSION_STATE_IDLE as "idle". A value from a newer hub is "unknown"."""
    known = enum.DESCRIPTOR.values_by_number
    return str(known[value].name.removeprefix(_prefix(enum)).lower().replace("_", " ")) if value in known else "unknown"


def value_of(enum: _Enum, name: str | None) -> Any:
    """The other way round. No word is the unspecified value."""
    return enum.DESCRIPTOR.values_by_name[_prefix(enum) + (name or "unspecified").upper().replace(" ", "_")].number


def _prefix(enum: _Enum) -> str:
    return str(enum.DESCRIPTOR.values_by_number[0].name.removesuffix("UNSPECIFIED"))
