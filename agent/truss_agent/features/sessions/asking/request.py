"""One thing that an agent asks for: what the person is shown, and what is done if they allow it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from truss_api.v1.approval_pb2 import APPROVAL_KIND_SANDBOX, Approval
from truss_api.v1.sandbox_pb2 import Opening


@dataclass(frozen=True)
class Request:
    opening: Opening
    # What would be done, as in "write ~/.m2".
    action: str
    # Markdown paragraphs, in which all that an agent could have chosen has been through `verbatim`.
    details: list[str]
    # Gives what the agent is told. Raises TrussError.
    fulfil: Callable[[], Awaitable[str]]
    # The harness gets it only by being started again.
    needs_restart: bool = False

    def approval(self, reason: str) -> Approval:
        approval = Approval(kind=APPROVAL_KIND_SANDBOX, title=f"Let it {self.action}?", openings=[self.opening])
        approval.description.text = "\n\n".join(
            ["The agent says:", verbatim([" ".join(reason.split())]), *self.details]
        )
        return approval


def verbatim(lines: Iterable[str]) -> str:
    """A block of code, which no line can end."""
    printable = ("".join(letter if letter.isprintable() else "\ufffd" for letter in line) for line in lines)
    return "\n".join(f"    {line}" for line in printable)
