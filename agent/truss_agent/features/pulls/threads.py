"""Replies to a thread of a pull request, and resolves it."""

import contextlib

from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.pulls.tracked import Tracked
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Remark
from truss_link.host_work_pb2 import AnswerThreadRequest, AnswerThreadResponse


async def answer(pulls: Pulls, tracked: Tracked, request: AnswerThreadRequest) -> AnswerThreadResponse:
    if not (number := tracked.pull.number):
        raise TrussError(Reason.NOT_FOUND, "Its worktree no longer has a pull request.")
    repository, response = await pulls.repository(tracked), AnswerThreadResponse()
    async with tracked.lock:  # so that a second press finds the first one's reply
        if request.HasField("reply"):
            made = _made_already(await repository.read_threads(number), request)
            response.reply.CopyFrom(made or await repository.reply(number, request.comment, request.reply))
        else:
            await repository.resolve(number, request.comment, resolved=request.resolved)
    with contextlib.suppress(TrussError):
        await pulls.read(tracked)
    return response


def _made_already(comments: list[Comment], request: AnswerThreadRequest) -> Remark | None:
    """As when the node died before it could answer."""
    thread = next((each.thread for each in comments if each.thread.id == request.comment.thread.id), None)
    replies = thread.remarks[1:] if thread else []
    return replies[-1] if replies and replies[-1].may_write and replies[-1].text == request.reply.strip() else None
