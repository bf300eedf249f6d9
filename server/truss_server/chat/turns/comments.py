"""Comments on a diff, written out as a prompt."""

from collections.abc import Sequence

from truss_api.v1.common_pb2 import ReviewComment


def with_comments(text: str, comments: Sequence[ReviewComment]) -> str:
    """The text, and then the comments by file and line, in Markdown."""
    if not comments:
        return text
    paragraphs = [text.strip(), "Please address these comments on the changes."]
    for comment in sorted(comments, key=lambda each: (each.path, each.line)):
        quote = comment.quote.strip()
        paragraphs += [f"{_place(comment)}:", quote and f"    {quote}", comment.text.strip()]
    return "\n\n".join(filter(None, paragraphs))


def _place(comment: ReviewComment) -> str:
    place = comment.path
    if comment.line:
        place += f", removed line {comment.line}" if comment.old_side else f", line {comment.line}"
    return f"{place} ({comment.diff})" if comment.diff else place
