"""Comments on a diff, written out as a prompt."""

from collections.abc import Sequence

from truss_api.v1.comment_pb2 import Comment

_ASKING = "Please address these comments on the changes. The paths are from the top of the repository."


def with_comments(text: str, comments: Sequence[Comment]) -> str:
    """The text, and then the comments by file and line, in Markdown."""
    if not comments:
        return text
    paragraphs = [text.strip(), _ASKING]
    for comment in sorted(comments, key=lambda each: (each.path, each.line)):
        quote = comment.quote.strip()
        paragraphs += [f"{_place(comment)}:", quote and f"    {quote}", comment.text.strip()]
    return "\n\n".join(filter(None, paragraphs))


def _place(comment: Comment) -> str:
    place = comment.path
    if comment.line:
        kind = "removed line" if comment.old_side else "near line" if comment.outdated else "line"
        place += f", {kind} {comment.line}"
    remarks = "; ".join(filter(None, (comment.diff, "the line has changed since" if comment.outdated else "")))
    return f"{place} ({remarks})" if remarks else place
