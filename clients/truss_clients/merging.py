"""How work is to be merged, which is the same for a card and a worktree."""

from typing import Any, Literal, TypedDict

from truss_api.enums import value_of
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import CI_STATE_FAILED, PullRequest
from truss_api.v1.task_pb2 import Merge, MergeMethod
from truss_clients.literal import literal_line

Method = Literal["merge", "squash", "rebase"]


class MergeChoices(TypedDict, total=False):
    # Accept that it has none. It skips none.
    no_checks: bool
    # Accept that it brings back commits which the target has dropped.
    revive: bool
    # By default, as truss.toml says.
    method: Method | None
    # Of the merge or squashed commit. By default, a draft.
    message: str
    # Wait for its pull request's jobs and reviews. That lapses if the commit changes.
    when_green: bool
    # Go through this pull request, or else not at all.
    pull_url: str


def request_fields(choices: MergeChoices) -> dict[str, Any]:
    return {**choices, "method": value_of(MergeMethod, choices.get("method"))}


def waits_on_forge(merge: Merge) -> bool:
    """For green, or in the forge's own queue."""
    return merge.when_green or merge.queued


def refuse_failed_job(merge: Merge, pull: PullRequest, work_id: str) -> None:
    """A job that fails ends a wait for green, though the word stands in case it is run again."""
    if merge.when_green and pull.ci == CI_STATE_FAILED and pull.head_commit == merge.reviewed_commit:
        stands = f"It still merges if a job that is run again passes; `trussctl worktree stop {work_id[:8]}` ends that."
        raise TrussError(Reason.MOVE_REFUSED, f"Not merged yet. {literal_line(pull.refusal)}\n{stands}")
