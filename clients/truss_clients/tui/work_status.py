"""A worktree's state and next step in a few words."""

from rich.text import Text

from truss_api.v1 import work_pb2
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
