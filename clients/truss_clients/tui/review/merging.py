"""The question before a merge, here or through a pull request."""

from typing import Any

from truss_api.enums import value_of, word
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN
from truss_api.v1.task_pb2 import MergeMethod, Task
from truss_api.v1.work_pb2 import Work
from truss_clients.queries import get_work
from truss_clients.reading import Reader
from truss_clients.reading_lines import pointer_lines
from truss_clients.tui.dialogs import Confirm
from truss_clients.tui.parts import Part
from truss_clients.tui.review.parts import proof_words

_MOST_POINTERS = 4


def methods_for(shown: Task | Work) -> list[MergeMethod.ValueType]:
    """Those that are allowed, the preferred one first."""
    names = shown.pull.methods if shown.pull.state == PULL_STATE_OPEN else ("merge", "squash", "rebase")
    return [value_of(MergeMethod, name) for name in names]


def usual_method(shown: Task | Work) -> MergeMethod.ValueType:
    methods, preferred = methods_for(shown), shown.verification.method
    return preferred if preferred in methods or not methods else methods[0]


async def ask_to_merge(view: Part, shown: Task | Work, method: MergeMethod.ValueType | None = None) -> dict[str, Any]:
    """The fields of the request to merge what is on screen. Empty if the answer is no."""
    checked, pull, methods = shown.verification, shown.pull, methods_for(shown)
    is_open = pull.state == PULL_STATE_OPEN
    refusal = pull.refusal if is_open else ""
    if refusal and not pull.may_turn_green:
        raise TrussError(Reason.MOVE_REFUSED, refusal)
    if not methods:
        raise TrussError(Reason.MOVE_REFUSED, f"{pull.repository} allows no way to merge that Truss has.")
    method = method or usual_method(shown)
    where = f"{pull.base_branch} through {pull.label}" if is_open else shown.target
    question = f"{word(MergeMethod, method).capitalize()} {checked.commit[:8]} into {where}"
    work = await get_work(view.client, shown.id)
    work.verification.CopyFrom(checked)
    pointers = pointer_lines(await Reader(view.client, work, checked=True).guide(), _MOST_POINTERS)
    detail = "\n".join([*(text for text, _ in pointers), proof_words(checked, pull)])
    if refusal:
        question += " when it is green"
        detail = f"Not now: {refusal} The merge waits, and lapses if the commit changes.\n{detail}"
    if not await view.ask(Confirm(f"{question}?", detail)):
        return {}
    return {
        "commit": checked.commit,
        "method": method,
        "no_checks": not (checked.checks or (is_open and pull.ci)),
        "revive": checked.revives,
        "when_green": bool(refusal),
        "pull_url": pull.url if is_open else "",
    }
