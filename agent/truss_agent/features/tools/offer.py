"""What decides the tools and the instructions that one agent is offered."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from truss_agent.features.tools.sandbox import SandboxTool


@dataclass(frozen=True)
class ToolOffer:
    folder: str
    instructions: str = ""
    has_session: bool = True
    has_card: bool = False
    in_worktree: bool = False
    manager: bool = False
    # It gives a second opinion, and so has no tool but the one for findings, if that.
    reviewer: bool = False
    takes_findings: bool = True
    # For a confined agent: gives the answer to one of the sandbox's tools, or raises TrussError.
    ask: Callable[[SandboxTool], Awaitable[str]] | None = None
    # What its sandbox withholds, if its harness shows the model no instructions. A tool's description says it then.
    limits: str = ""
