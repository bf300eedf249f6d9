"""Outside text in a Markdown document, where it must not pass for the document's own or run as HTML."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from truss_api import limits

_LINE_END = re.compile(r"\r\n?|\n")
# Even inside a fence, such a line passes for a turn's start in plain text, unless it is quoted.
_TURN_HEADING = re.compile(r"(^|[\r\n])[ \t]*##\s")
_SCHEMES = ("", "http", "https", "mailto")
_RESERVED_HEADINGS = ("h1", "h2")
# The parser skips whatever is nested much deeper.
_DEEPEST = 16


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """It is to find each link that a less careful reader would."""
        return True


_PARSER = _Parser("commonmark")


def prose(text: str) -> str:
    """As it is, with its headings below the document's. It is fenced instead if any of it would be more than text."""
    if 0 < len(text) <= limits.INLINE_BODY:
        kept = _demoted(text)
        if _TURN_HEADING.search(kept) or not _is_closed(kept):
            kept = quoted(kept)
        if _is_inert(kept) and _is_inert(quoted(kept)):  # a subagent's is quoted, which moves its tab stops
            return kept
    return fenced(text)


def fenced(text: str, language: str = "") -> str:
    """The fence is longer than any in the text, so the text cannot end it."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    block = text and f"{fence}{language}\n{text.rstrip()}\n{fence}"
    return quoted(block) if _TURN_HEADING.search(block) else block


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in _LINE_END.split(text))


def plain(text: str) -> str:
    """For part of a line."""
    return re.sub(r"[\\`*_\[\]<>&#~]", r"\\\g<0>", _LINE_END.sub(" ", text))


def _demoted(text: str) -> str:
    lines = _LINE_END.split(text.rstrip())
    for token in _PARSER.parse(text):
        if token.type == "heading_open" and token.markup.startswith("#") and token.map:
            lower = f"{token.markup}##"[:6]
            lines[token.map[0]] = lines[token.map[0]].replace(token.markup, lower, 1)
    return "\n".join(lines)


def _is_closed(text: str) -> bool:
    """False if it would swallow what follows, as an open fence does."""
    return _PARSER.parse(f"{text}\n\n---")[-1].type == "hr"


def _is_inert(text: str) -> bool:
    # A link's definition counts for the whole document, so it could change what another speaker said.
    found: dict[str, object] = {}
    tokens = list(_walk(_PARSER.parse(text, found)))
    return not found.get("references") and not any(map(_is_active, tokens))


def _is_active(token: Token) -> bool:
    """An image is, since a reader fetches it unasked."""
    # Readers differ on what is indented far enough to be code, and on whether a table's bar ends a code span.
    if token.type == "code_block":
        return bool(re.search(r"[<\]#]", token.content))
    if token.type == "inline" and "|" in token.content:
        spans = (child.content for child in token.children or () if child.type == "code_inline")
        return any(re.search(r"<|\]\(", span) for span in spans)
    if token.type == "link_open":
        return _scheme(str(token.attrs["href"])) not in _SCHEMES
    return (
        token.type in ("html_block", "html_inline", "image")
        or token.tag in _RESERVED_HEADINGS
        or token.level > _DEEPEST
    )


def _scheme(url: str) -> str:
    return match[1].lower() if (match := re.match(r"([^/?#.]*):", url)) else ""


def _walk(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _walk(token.children or ())
