"""A worktree's state and next step in a few words."""

from rich.text import Text

from truss_api.v1 import pull_pb2, work_pb2
from truss_api.v1.pull_pb2 import PullRequest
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
    work_pb2.NEXT_STEP_OPEN_PULL: "open a pull request",
    work_pb2.NEXT_STEP_PUSH: "push it",
    work_pb2.NEXT_STEP_FIX_JOBS: "send that to its agent",
    work_pb2.NEXT_STEP_ANSWER_REVIEW: "send the comments to its agent",
    work_pb2.NEXT_STEP_LEAVE_DRAFT: "mark it ready for review",
    work_pb2.NEXT_STEP_MERGE_WHEN_GREEN: "merge it when green",
}
_PULL_TONES: dict[int, Tone] = {pull_pb2.TONE_WAITING: "warning", pull_pb2.TONE_GOOD: "good", pull_pb2.TONE_BAD: "bad"}


def pull_tone(pull: PullRequest) -> Tone:
    return _PULL_TONES.get(pull.tone, "plain")


def work_tone(work: Work) -> Tone:
    if work.next_step in (work_pb2.NEXT_STEP_FIX, work_pb2.NEXT_STEP_RESOLVE, work_pb2.NEXT_STEP_SYNC):
        return "bad"
    if work.HasField("failure") and not work.agent_busy:
        return "warning"
    if work.HasField("pull") and work.state in (work_pb2.WORK_STATE_OPEN, work_pb2.WORK_STATE_READY):
        return pull_tone(work.pull) if state_words(work) == work.pull.summary else "plain"
    return "good" if work.state in (work_pb2.WORK_STATE_READY, work_pb2.WORK_STATE_MERGED) else "plain"


def pull_label(pull: PullRequest) -> Text:
    """Empty if there is none."""
    return row((pull.label, STYLES[pull_tone(pull)]), ("(out of date)" if pull.problem else "", "yellow"))


def pull_state(pull: PullRequest) -> Text:
    return row(pull_label(pull), (pull.summary, STYLES[pull_tone(pull)]))


def work_state(work: Work) -> Text:
    """In words, with its pull request's label and its lines changed."""
    changed = "" if work.state == work_pb2.WORK_STATE_MERGED else lines_changed(work.status)
    return row(pull_label(work.pull), (state_words(work), STYLES[work_tone(work)] or FAINT), (changed, FAINT))
