"""What decides the tools and the instructions that one agent is offered."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ToolOffer:
    folder: str
    instructions: str = ""
    has_session: bool = True
    has_card: bool = False
    manager: bool = False
