"""The answer to a question that the hub held, as its agent is told it."""

from truss_api.v1.approval_pb2 import Answer


def describe_answer(answer: Answer) -> str:
    if not answer.allowed:
        return f"The user declined to answer. {answer.note}".strip()
    return f"The user answered: {', '.join(value for reply in answer.replies for value in reply.values)}"
