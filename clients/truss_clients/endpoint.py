"""Which hub a client talks to, and as whom."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from truss_api.channel import Target, given_certificate
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_clients.contexts import LOCAL, Contexts

NOT_RUNNING = "Truss is not running. Start it with `trussctl up`."


@dataclass(frozen=True)
class Endpoint:
    target: Target
    token: str = field(repr=False)
    # Present if it is this machine's hub, whose lock files say whether it runs.
    home: Home | None = None
    # Present if `trussctl login` saved it.
    context: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]+", self.token):
            raise TrussError(Reason.BAD_TOKEN, "The token is empty or malformed. Check TRUSS_TOKEN.")

    @classmethod
    def from_environment(cls) -> Endpoint:
        """TRUSS_HUB; or else TRUSS_CONTEXT, or the context in use; or else the hub in TRUSS_HOME.

        A saved token is used only if TRUSS_TOKEN is not set at all, and goes only to the hub that made it.
        """
        home, token = Home.locate(), os.environ.get("TRUSS_TOKEN")
        if address := other_hub(home):
            try:
                target = Target.parse(address, given_certificate())
            except TrussError as error:
                raise TrussError(error.reason, f"TRUSS_HUB: {error.message}") from None
            if token is None:
                advice = "Set TRUSS_TOKEN to a token made there."
                raise TrussError(Reason.BAD_TOKEN, f"TRUSS_HUB names another hub ({address}). {advice}")
            return cls(target, token.strip())
        contexts = Contexts(home)
        if not os.environ.get("TRUSS_HUB") and (name := contexts.current) != LOCAL:
            target, saved = contexts.open(name)
            return cls(target, saved if token is None else token.strip(), context=name)
        return cls.local()

    @classmethod
    def local(cls) -> Endpoint:
        """The hub in TRUSS_HOME. While only the demo runs, it is the demo's hub."""
        home, token = Home.locate(), os.environ.get("TRUSS_TOKEN")
        if not os.environ.get("TRUSS_HUB") and home.demo.is_running and not home.is_running:
            home = home.demo
        address = home.grpc_address.read()
        token = home.operator_token.read() if token is None else token.strip()
        if address is None or token is None:
            joined = home.joined_hub.target()
            why = f"This machine is a host of {joined}. To act there as yourself, run `trussctl login`."
            raise TrussError(Reason.HUB_UNREACHABLE, why if joined else NOT_RUNNING)
        return cls(Target.parse(address), token, home)

    @property
    def variables(self) -> dict[str, str]:
        """With these another program reaches the same hub as the same caller."""
        return {**self.target.variables, "TRUSS_TOKEN": self.token}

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
