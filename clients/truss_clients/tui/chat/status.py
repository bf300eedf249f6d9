"""A session's state in a few characters."""

from truss_api.v1 import session_pb2, turn_pb2
from truss_api.v1.session_pb2 import Session
from truss_clients.tui.drawing import FAINT


def session_mark(session: Session) -> tuple[str, str]:
    """With its style. Each state has a mark of its own, for where there is no colour."""
    if session.state == session_pb2.SESSION_STATE_WAITING:
        return "?", "bold yellow"
    if session.state == session_pb2.SESSION_STATE_WORKING:
        return "◐", "green"
    if session.last_turn_state in (turn_pb2.TURN_STATE_FAILED, turn_pb2.TURN_STATE_INTERRUPTED):
        return "✗", "red"
    return ("●", "magenta") if session.unread else ("·", FAINT)


def usage(session: Session) -> str:
    context, mode = session.context, next((each.value for each in session.settings if each.id == "mode"), "")
    facts = (
        session.harness,
        session.model,
        mode,
        "allows all" if session.approval_mode == session_pb2.APPROVAL_MODE_ALL else "",
        f"context {'~' * context.estimated}{context.used / context.size:.0%}" if context.size else "",
        f"{'~' * session.cost_estimated}${session.cost_usd:.2f}" if session.HasField("cost_usd") else "",
    )
    return " · ".join(filter(None, facts))
