"""Copying fields between messages that name them alike."""

from collections.abc import Container
from typing import Any

from google.protobuf.message import Message


def picked(message: Message, names: Container[str]) -> dict[str, Any]:
    """Those of these fields that are set, as arguments for another message."""
    return {field.name: value for field, value in message.ListFields() if field.name in names}
