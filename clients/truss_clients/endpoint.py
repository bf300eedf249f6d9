"""Which hub a client talks to, and as whom."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from truss_api.errors import Reason, TrussError
from truss_api.home import Home

NOT_RUNNING = "Truss is not running. Start it with `trussctl up`."


@dataclass(frozen=True)
class Endpoint:
    # HOST:PORT of the gRPC API.
    address: str
    token: str = field(repr=False)
    # Present if it is this machine's hub, whose lock files say whether it runs.
    home: Home | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]+", self.token):
            raise TrussError(Reason.BAD_TOKEN, "The token is empty or malformed. Check TRUSS_TOKEN.")

    @classmethod
    def from_environment(cls) -> Endpoint:
        """Follows TRUSS_HOME, TRUSS_HUB and TRUSS_TOKEN. While only the demo runs, it is the demo's hub.

        The operator's token is used only if TRUSS_TOKEN is not set at all, and goes only to the hub that made it.
        """
        home = Home.locate()
        if not os.environ.get("TRUSS_HUB") and home.demo.is_running and not home.is_running:
            home = home.demo
        token = os.environ.get("TRUSS_TOKEN")
        if address := other_hub(home):
            if not re.fullmatch(r"(\[[0-9A-Fa-f:]+\]|[\w.-]+):\d{1,5}", address):
                raise TrussError(Reason.INVALID, f"TRUSS_HUB is {address!r}; it must be the hub's gRPC HOST:PORT.")
            if token is None:
                raise TrussError(
                    Reason.BAD_TOKEN,
                    f"TRUSS_HUB names another hub ({address}). Set TRUSS_TOKEN to a token made there.",
                )
            return cls(address, token.strip())
        address = home.grpc_address.read()
        token = home.operator_token.read() if token is None else token.strip()
        if address is None or token is None:
            raise TrussError(Reason.HUB_UNREACHABLE, NOT_RUNNING)
        return cls(address, token, home)

    @property
    def variables(self) -> dict[str, str]:
        """With these another program reaches the same hub as the same caller."""
        return {"TRUSS_HUB": self.address, "TRUSS_TOKEN": self.token}

    @property
    def is_absent(self) -> bool:
        """The hub is known not to run, so whatever listens on its port is something else."""
        return self.home is not None and self.home.hub_lock.holder() is None

    @property
    def is_shut_down(self) -> bool:
        """Its node has gone too, which a restart or a crash of the hub does not explain."""
        return self.home is not None and self.is_absent and self.home.node_lock.holder() is None


def other_hub(home: Home) -> str | None:
    """TRUSS_HUB, unless it names this home's own hub."""
    address = os.environ.get("TRUSS_HUB", "").strip()
    return address if address and address != home.grpc_address.read() else None
