"""GitLab reads commands out of text: a draft's mark in a title, and quick actions in a description or a note."""

import re

from truss_agent.features.forges.gitlab.shapes import MergeRequest
from truss_agent.features.forges.repository import Wording

_DRAFT_MARKS = re.compile(r"\A(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.IGNORECASE)
_LONGEST_TITLE = 255
# Whatever could be one, since each version has its own. A path such as /usr/bin is none.
_ACTION = r"(?=/[\w-]+(?:\s|\Z))"


def as_text(markdown: str) -> str:
    """A quick action such as `/merge` counts only at the very start of a line, and Markdown hides a space there."""
    lines = markdown.replace("\r", "").replace("\0", "")
    # A space before the first word might be trimmed.
    escaped = re.sub(rf"\A\s*{_ACTION}", r"\\", lines)
    return re.sub(rf"^{_ACTION}", " ", escaped, flags=re.MULTILINE)


def plain_title(title: str) -> str:
    return _DRAFT_MARKS.sub("", title)


def fields_of(wording: Wording) -> dict[str, str]:
    title = " ".join(wording.title.split())
    if wording.draft:
        title = f"Draft: {plain_title(title)}"
    if len(title) > _LONGEST_TITLE:
        title = title[: _LONGEST_TITLE - 1] + "…"
    return {"title": title, "description": as_text(wording.body)}


def wording_of(request: MergeRequest) -> Wording:
    body = re.sub(rf"\A\\{_ACTION}|(?<=\n) {_ACTION}", "", request.description or "")
    return Wording(plain_title(request.title), body, request.draft)
