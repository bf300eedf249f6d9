"""The `[sandbox]` table of `truss.toml`. The hub decides what comes of it."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from truss_agent.machine.text import valid_text
from truss_api.enums import value_of
from truss_api.errors import TrussError
from truss_api.sandbox import PATH_KINDS, checked_opening
from truss_api.v1 import sandbox_pb2 as pb

_Targets = Annotated[list[str], Meta(max_length=100)]


class SandboxTable(Struct, frozen=True, forbid_unknown_fields=True):
    level: Literal["off", "files", "network"] | None = None
    write: _Targets = []
    read: _Targets = []
    sockets: _Targets = []
    hosts: _Targets = []

    def __post_init__(self) -> None:
        try:
            self._openings()
        except TrussError as error:
            raise ValueError(error.message.rstrip(".")) from error

    def wish(self) -> pb.SandboxWish:
        """Its paths are given as they lead on this host, which is what an operator accepts."""
        wish = pb.SandboxWish(level=value_of(pb.SandboxLevel, self.level))
        for opening in self._openings():
            if opening.kind in PATH_KINDS:
                opening.target = _real(opening.target)
            if opening not in wish.openings:
                wish.openings.append(opening)
        return wish

    def _openings(self) -> list[pb.Opening]:
        listed = {
            pb.OPENING_KIND_WRITE: self.write,
            pb.OPENING_KIND_READ: self.read,
            pb.OPENING_KIND_SOCKET: self.sockets,
            pb.OPENING_KIND_HOST: self.hosts,
        }
        return [checked_opening(kind, target) for kind, targets in listed.items() for target in targets]


def _real(target: str) -> str:
    home = Path.home().resolve()
    path = Path(os.path.realpath(home / target.removeprefix("~/")))
    return valid_text("~/" + "/".join(path.relative_to(home).parts) if path.is_relative_to(home) else str(path))
