"""What a chat's agent is told when its work is sent back."""

from truss_api.v1.work_pb2 import WorkFailure


def quoted(failure: str) -> str:
    """A sentence, and the output after it as a block."""
    sentence, _, output = failure.partition("\n")
    block = "\n".join(f"    {line}" for line in output.splitlines())
    return "\n\n".join(filter(None, (sentence, block)))


def to_mend(failure: WorkFailure) -> str:
    return f"{quoted(failure.text)}\n\nMend that."


def merged_in(target: str) -> str:
    return f"`{target}` has been merged into this branch. Resolve any conflicts, and mend whatever that breaks."
