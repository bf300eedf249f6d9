"""How work is to be merged, which is the same for a card and a worktree."""

from typing import Any, Literal, TypedDict

from truss_api.enums import value_of
from truss_api.v1.task_pb2 import MergeMethod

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


def request_fields(choices: MergeChoices) -> dict[str, Any]:
    return {**choices, "method": value_of(MergeMethod, choices.get("method"))}
