"""Keeps every event within the link's limit, whatever an adapter put in it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from google.protobuf.message import Message

from truss_agent.machine.text import clip
from truss_api import limits
from truss_api.v1.common_pb2 import Body
from truss_link.node_pb2 import BodyPiece, Event


class _Allowance(NamedTuple):
    body_bytes: int
    string_characters: int
    list_entries: int | None


# Tried in order. Spilling a body loses nothing, so that is exhausted before any more is cut.
_ALLOWANCES = (
    _Allowance(limits.INLINE_BODY, limits.INLINE_BODY, None),
    _Allowance(64, limits.INLINE_BODY, None),
    _Allowance(64, 1024, None),
    _Allowance(64, 1024, 200),
    _Allowance(64, 256, 12),
)


@dataclass
class Fitted:
    event: Event
    # The content of the bodies that it names, by digest.
    bodies: dict[str, bytes] = field(default_factory=dict)
    # A string or a list that is no Body had to be cut.
    shortened: bool = False


def fit(event: Event) -> Fitted:
    """Leaves `event` as it is."""
    if event.ByteSize() <= limits.INLINE_BODY:
        return Fitted(event)
    for allowance in _ALLOWANCES:
        fitted = Fitted(Event())
        fitted.event.CopyFrom(event)
        _reduce(fitted.event, allowance, fitted)
        if fitted.event.ByteSize() <= limits.PIECE:
            break
    return fitted


def pieces(digest: str, data: bytes) -> Iterator[BodyPiece]:
    for offset in range(0, len(data), limits.PIECE):
        yield BodyPiece(digest=digest, offset=offset, data=data[offset : offset + limits.PIECE])


def _reduce(message: Message, allowance: _Allowance, fitted: Fitted) -> None:
    if isinstance(message, Body):
        _spill(message, allowance.body_bytes, fitted)
        return
    for descriptor, value in message.ListFields():
        if descriptor.is_repeated and allowance.list_entries and len(value) > allowance.list_entries:
            del value[allowance.list_entries :]
            fitted.shortened = True
        for index, entry in enumerate(value if descriptor.is_repeated else [value]):
            if isinstance(entry, Message):
                _reduce(entry, allowance, fitted)
            elif isinstance(entry, str) and len(entry) > allowance.string_characters:
                fitted.shortened = True
                if descriptor.is_repeated:
                    value[index] = clip(entry, allowance.string_characters)
                else:
                    setattr(message, descriptor.name, clip(entry, allowance.string_characters))


def _spill(body: Body, inline_bytes: int, fitted: Fitted) -> None:
    data = body.text.encode()
    if len(data) > inline_bytes:
        body.text = limits.utf8_head(data, inline_bytes)
        body.size = len(data)
        body.digest = hashlib.sha256(data).hexdigest()
        fitted.bodies[body.digest] = data
