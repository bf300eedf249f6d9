"""Merging a pull request, pinned to one commit."""

import asyncio

from truss_agent.features.forges.gitea.api import Place, Refusal
from truss_agent.features.forges.gitea.pulls import Pull
from truss_api.errors import Reason, TrussError

# Gitea's answer both to a conflict and while it looks for one, as it does after every push to either branch.
_NOT_NOW = "try again later"
_PAUSES = (0.5, 1, 2, 4, 8)


async def merge_pull(place: Place, number: int, commit: str, method: str, message: str) -> None:
    title, _, rest = message.strip().partition("\n")
    order = {"head_commit_id": commit, "MergeTitleField": title, "MergeMessageField": rest.strip()}
    for pause in _PAUSES:
        if await _try(place, number, commit, method, order):
            return
        await asyncio.sleep(pause)
    if not await _try(place, number, commit, method, order):
        why = f"{place.api.forge.name} finds that #{number} has conflicts, or is still looking for them."
        raise TrussError(Reason.FORGE_REFUSED, f"{why} Sync, or try again in a moment.")


async def _try(place: Place, number: int, commit: str, method: str, order: dict[str, str]) -> bool:
    """False if Gitea is not ready. It would name any other hindrance before a head that has moved."""
    pull = await place.get(f"pulls/{number}", Pull)
    if pull.state != "open":
        raise TrussError(Reason.FORGE_REFUSED, f"#{number} is already {'merged' if pull.merged else 'closed'}.")
    if pull.head.sha != commit:
        raise _moved(number, commit)
    if method not in pull.styles:
        why = f"{place.path} does not allow the method `{method}`."
        raise TrussError(Reason.FORGE_REFUSED, f"{why} It allows: {', '.join(pull.styles) or 'none'}.")
    try:
        await place.api.send("POST", place.below(f"pulls/{number}/merge"), {"Do": pull.styles[method], **order})
    except Refusal as refusal:
        if "head out of date" in refusal.said:
            raise _moved(number, commit) from refusal
        if _NOT_NOW in refusal.said:
            return False
        raise
    return True


def _moved(number: int, commit: str) -> TrussError:
    return TrussError(Reason.BRANCH_MOVED, f"#{number} is no longer at {commit[:12]}. Sync to bring its commits in.")
