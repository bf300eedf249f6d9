"""How people name an issue or a pull request."""

import re
from dataclasses import dataclass

from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL, TICKET_KIND_UNSPECIFIED, TicketKind

_LABEL = re.compile(r"([#!]?)([1-9][0-9]{0,8})")
_PAGE = re.compile(
    r"(https?://[^\s?#]+?)(?:/-)?/(issues|work_items|pulls?|merge_requests)/([1-9][0-9]{0,8})(?:(?:/[a-z][^\s?#]*|/)?"
    r"(?:[?#]\S*)?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Reference:
    number: int
    # Unspecified for `12` and `#12`, which most forges use for both.
    kind: TicketKind.ValueType
    # The URL of its repository's page. Empty means the project's own.
    repository: str = ""


def reference_in(text: str) -> Reference | None:
    """`12`, `#12`, `!12`, or the URL of any of its pages. None for other text."""
    text = text.strip()
    if label := _LABEL.fullmatch(text):
        return Reference(int(label[2]), TICKET_KIND_PULL if label[1] == "!" else TICKET_KIND_UNSPECIFIED)
    if len(text) < 2000 and (page := _PAGE.fullmatch(text)):
        is_issue = page[2].lower() in ("issues", "work_items")
        return Reference(int(page[3]), TICKET_KIND_ISSUE if is_issue else TICKET_KIND_PULL, page[1])
    return None
