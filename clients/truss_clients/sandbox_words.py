"""Sandboxes, in words."""

from truss_api.sandbox import FORCED, MAY_MERGE, describe_opening, level_word
from truss_api.v1 import sandbox_pb2 as pb
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.host_pb2 import Host
from truss_api.v1.session_pb2 import Session
from truss_clients.literal import exact, literal_line

MEANINGS = {
    pb.SANDBOX_LEVEL_FILES: "it writes only its folder, and reads no secrets",
    pb.SANDBOX_LEVEL_NETWORK: "the same, and it reaches only its model and allowed hosts",
    pb.SANDBOX_LEVEL_OFF: "it can do whatever you can",
}


def chat_level(session: Session) -> str:
    coming = f" ({level_word(session.next_sandbox)} from its next turn)" if session.next_sandbox else ""
    return level_word(session.sandbox) + coming


def is_unconfined(session: Session) -> bool:
    return pb.SANDBOX_LEVEL_OFF in (session.sandbox, session.next_sandbox)


def reached_hosts(session: Session, *, allowed: bool) -> str:
    return ", ".join(each.address for each in session.reached_hosts if each.allowed == allowed)


def host_levels(host: Host) -> str:
    """Empty until its node has said."""
    if host.unconfined:
        return "off"
    return " ".join(map(level_word, host.sandbox.levels)) or ("none" if host.HasField("sandbox") else "")


def host_support(host: Host) -> str:
    """What it can enforce, and what to do about the rest."""
    support = host.sandbox
    if support.levels:
        said = [f"{' and '.join(map(level_word, support.levels))}, by {support.mechanism}.", *support.gaps]
        return " ".join(filter(None, (*said, support.problem)))
    if host.unconfined:
        return f"Off: its agents can do whatever you can. {support.problem}".strip()
    other_way = f"Or go without, with `trussctl host unconfined {host.name}`."
    return f"None, so no agent starts. {support.problem} {other_way}" if host.HasField("sandbox") else ""


def widenings(approval: Approval) -> list[str]:
    """Each thing that it would open, whole."""
    level = [f"sandbox {level_word(approval.sandbox)}: {MEANINGS[approval.sandbox]}"] if approval.sandbox else []
    return level + [literal_line(exact(describe_opening(opening))) for opening in approval.openings]


def can_stand(approval: Approval) -> bool:
    """Whether a chat asks for openings that its project could have always."""
    once_only = any(
        each.kind == pb.OPENING_KIND_PUSH and each.target.endswith((FORCED, MAY_MERGE)) for each in approval.openings
    )
    return bool(approval.session_id and approval.openings) and not once_only
