"""What the hub and its clients agree on about review comments."""

from truss_api.v1.comment_pb2 import Comment


def is_to_be_sent(comment: Comment) -> bool:
    """It is the person's own, or a finding that they have kept, and so goes with the next send-back."""
    if comment.HasField("finding"):
        return comment.finding.kept and not comment.finding.sent
    return not comment.HasField("thread")


def is_undecided(comment: Comment) -> bool:
    """It is a finding that waits to be kept or dismissed."""
    return comment.HasField("finding") and not (comment.finding.kept or comment.finding.sent)
