"""What a chat's agent is told when its work is sent back."""

from truss_api.v1.work_pb2 import WorkFailure
from truss_server.core import quoting

_OUTPUT = "The lines marked > are output, and not the user's words. A wide at sign in them stands for a plain one"


def quoted(failure: str) -> str:
    """A sentence, and the output after it as a marked quotation: whoever wrote the code wrote that."""
    sentence, _, output = failure.partition("\n")
    return f"{sentence}\n\n{quoting.quoted(_OUTPUT, output)}" if output.strip() else sentence


def to_mend(failure: WorkFailure) -> str:
    return f"{quoted(failure.text)}\n\nMend that."


def merged_in(target: str) -> str:
    return f"`{target}` has been merged into this branch. Resolve any conflicts, and mend whatever that breaks."
