"""Showing what a merge would land, and asking."""

from collections.abc import Sequence

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import MergeMethod
from truss_api.v1.work_pb2 import Work
from truss_clients.card_lines import caveat_lines, size_line
from truss_clients.change_lines import change_line
from truss_clients.cli.asking import read_line
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import Line
from truss_clients.literal import literal, literal_line
from truss_clients.pull_lines import pull_line
from truss_clients.queries import checked_patches
from truss_clients.reading import Reader
from truss_clients.reading_lines import pointer_lines
from truss_clients.work_lines import has_open_pull


async def confirm(client: Client, work: Work, method: str | None, message: str) -> None:
    """Raises unless the answer is yes."""
    method = method or _usual_method(work)
    question = f"Land it on {work.target}{_through(work)}, by {method}?"
    if not await _is_agreed(await _what_would_land(client, work, method, message), question):
        raise TrussError(Reason.MOVE_REFUSED, f"Not merged. `trussctl worktree diff {work.id[:8]}` shows its lines.")


async def confirm_together(client: Client, worktrees: Sequence[Work], method: str | None) -> None:
    shown: list[Line] = []
    for work in worktrees:
        own_method = method or _usual_method(work)
        shown += await _what_would_land(client, work, own_method, "")
        shown += [(literal_line(f"It lands by {own_method}{_through(work)}."), "dim"), ("", "plain")]
    if not await _is_agreed(shown, f"Check these {len(worktrees)} together, and land them on {worktrees[0].target}?"):
        raise TrussError(Reason.MOVE_REFUSED, "None was merged. `trussctl worktree diff WORK` shows one's lines.")


def _usual_method(work: Work) -> str:
    usual = word(MergeMethod, work.verification.method) if work.verification.method else ""
    allowed = list(work.pull.methods) if has_open_pull(work) else []
    if allowed and usual not in allowed:
        usual = allowed[0]
    return usual or "merge"


def _through(work: Work) -> str:
    return f" through {work.pull.label}" if has_open_pull(work) else ""


async def _what_would_land(client: Client, work: Work, method: str, message: str) -> list[Line]:
    checked = work.verification
    shown: list[Line] = [(literal_line(f"{work.branch} at {checked.commit[:12]}: {size_line(checked)}"), "strong")]
    shown += [(f"  {change_line(patch.change)}", "plain") for patch in await checked_patches(client, work)]
    shown += pointer_lines(await Reader(client, work, checked=True).guide())
    shown += [(line, "warning") for line in caveat_lines(checked)]
    if checked.checks:
        shown.append((literal_line(f"It has passed: {'; '.join(checked.checks)}"), "good"))
    elif has_open_pull(work) and work.pull.ci:
        shown.append((literal_line(f"It has no checks of its own. {pull_line(work.pull)}."), "warning"))
    else:
        shown.append(("It has NO CHECKS: nothing is proved.", "warning"))
    message = message or ("" if has_open_pull(work) else checked.message)
    if method != "rebase" and message:
        shown.append((literal(f"Message: {message}"), "dim"))
    return shown


async def _is_agreed(shown: Sequence[Line], question: str) -> bool:
    with screen.dialog():
        for line, tone in shown:
            screen.say(line, tone)
        try:
            answer = await read_line(literal_line(f"{question} [y, n] "))
        except EOFError:
            answer = ""
    return answer.lower() in ("y", "yes")
