"""A session's state, and its worktree's, in a few characters."""

from rich.text import Text

from truss_api.v1 import session_pb2, turn_pb2, work_pb2
from truss_api.v1.session_pb2 import Session
from truss_api.v1.work_pb2 import Work
from truss_clients.lines import Tone
from truss_clients.tui.drawing import FAINT, STYLES, row
from truss_clients.work_lines import lines_changed, state_words

NEXT_STEPS: dict[int, str] = {
    work_pb2.NEXT_STEP_CHECK: "commit and check it",
    work_pb2.NEXT_STEP_FIX: "have its agent mend that",
    work_pb2.NEXT_STEP_RESOLVE: "have its agent resolve that",
    work_pb2.NEXT_STEP_MERGE: "merge it",
    work_pb2.NEXT_STEP_SYNC: "sync it",
}


def session_mark(session: Session) -> tuple[str, str]:
    """With its style. Each state has a mark of its own, for where there is no colour."""
    if session.state == session_pb2.SESSION_STATE_WAITING:
        return "?", "bold yellow"
    if session.state == session_pb2.SESSION_STATE_WORKING:
        return "◐", "green"
    if session.last_turn_state in (turn_pb2.TURN_STATE_FAILED, turn_pb2.TURN_STATE_INTERRUPTED):
        return "✗", "red"
    return ("●", "magenta") if session.unread else ("·", FAINT)


def work_tone(work: Work) -> Tone:
    if work.next_step in (work_pb2.NEXT_STEP_FIX, work_pb2.NEXT_STEP_RESOLVE, work_pb2.NEXT_STEP_SYNC):
        return "bad"
    if work.HasField("failure") and not work.agent_busy:
        return "warning"
    return "good" if work.state in (work_pb2.WORK_STATE_READY, work_pb2.WORK_STATE_MERGED) else "plain"


def work_state(work: Work) -> Text:
    """In words, with its lines changed."""
    changed = "" if work.state == work_pb2.WORK_STATE_MERGED else lines_changed(work.status)
    return row((state_words(work), STYLES[work_tone(work)] or FAINT), (changed, FAINT))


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
