"""What a train says to people, and to the agent whose work it sends back."""

from truss_api.v1 import work_pb2 as pb
from truss_api.wording import plural
from truss_server.work import prompts
from truss_server.work.worktree_pb2 import Worktree

ORPHANED = "What it has to follow was left behind. Merge it again with that, or after it."


def progress(worktree: Worktree, tried: int) -> str:
    """How its train stands for this member, while so many are being tried."""
    journey, target = worktree.seat.journey, worktree.target
    suspects = len(journey.suspect_ids)
    is_tried = worktree.state == pb.WORK_STATE_MERGING
    company = f"with {plural(tried - 1, 'other')}" if tried > 1 else "alone"
    if worktree.id in journey.cleared_ids:
        return f"It has passed with its train, and {'is merged now' if is_tried else 'waits for its turn'}."
    if worktree.seat.later:
        return f"It does not go together with those ahead of it, and is tried on {target} after them."
    if suspects > 1:
        search = f"One of {suspects} in its train is at fault"
        return f"{search}: it is checked {company}." if is_tried else f"{search}: it waits while that is found."
    if is_tried:
        return f"It is checked {company} on today's {target}."
    return "It waits for those ahead of it in its train."


def waiting(count: int, target: str) -> str:
    return f"Its train of {count} waits for its turn on {target}."


def stopped_by(failure: str) -> str:
    return f"Its train stopped at one ahead of it. {failure}"


def to_mend(failure: str) -> str:
    return f"This work was to be merged together with other work, and fails there. {prompts.quoted(failure)}"
