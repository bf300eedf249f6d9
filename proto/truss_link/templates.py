"""A repository's template for pull requests, which the hub fills in for a person and a node for a card."""

import re

# The heading under which a template wants to be told what the change is, with any hidden advice below it.
_SUMMARY_HEADING = re.compile(
    r"^(?:#{1,6} *|\*\*)\W*(?:summary|description|what|overview|changes|proposed)\b.*$(?:\s*<!--(?s:.*?)-->)*",
    re.IGNORECASE | re.MULTILINE,
)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


def filled(template: str, body: str) -> str:
    """The body goes under the heading that asks for it, or else on top. No box of the template is ticked."""
    template = _FRONT_MATTER.sub("", template.removeprefix("\ufeff").replace("\r\n", "\n")).strip()
    hidden = [range(*each.span()) for each in _COMMENT.finditer(template)]
    shown = (each for each in _SUMMARY_HEADING.finditer(template) if not any(each.start() in span for span in hidden))
    at = next((heading.end() for heading in shown), 0)
    return "\n\n".join(filter(None, (template[:at].rstrip(), body, template[at:].strip("\n"))))
