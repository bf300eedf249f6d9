"""Drafting the message with which work lands."""

import re

from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text

_MOST_LISTED = 50
_LONGEST = 16_000
_CREDIT = re.compile(r"^(?:Co-authored-by|Signed-off-by): .+$", re.IGNORECASE | re.MULTILINE)
_LOG = ("log", "-z", "--no-show-signature", "--encoding=UTF-8", "--no-merges", "--reverse")


async def draft_message(git: Git, title: str, base: str, tip: str) -> str:
    """It suits a merge commit and a squashed one alike: one commit's own message, or the title over their subjects."""
    messages = [each.strip() for each in await git.records(*_LOG, "--format=%B", f"{base}..{tip}", "--")]
    if len(messages) == 1 and messages[0]:
        return valid_text(messages[0])[:_LONGEST]
    subjects = dict.fromkeys(message.partition("\n")[0] for message in messages)
    listed = [f"- {subject}" for subject in subjects if subject not in ("", title)]
    if more := listed[_MOST_LISTED:]:
        listed[_MOST_LISTED:] = [f"- and {len(more)} more"]
    credits = [f"Co-authored-by: {author}" for author in (await authors_of(git, base, tip))[1:]]
    credits += [line for message in messages for line in _CREDIT.findall(message)]
    parts = (title, "\n".join(listed), "\n".join(dict.fromkeys(credits)))
    return valid_text("\n\n".join(filter(None, parts)))[:_LONGEST]


async def authors_of(git: Git, base: str, tip: str) -> list[str]:
    """Each as `name <address>`. The first is the author of a squashed commit."""
    return list(dict.fromkeys(await git.records(*_LOG, "--format=%an <%ae>", f"{base}..{tip}", "--")))
