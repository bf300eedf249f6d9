"""Questions that agents ask through Truss's own tools. The hub holds them, so no answer is lost with a process."""

from truss_api import limits
from truss_api.answers import describe_answer
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1 import session_pb2, watch_pb2
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.token_pb2 import Token
from truss_server.chat.approvals.rows import APPROVALS, save
from truss_server.chat.sessions.rows import session_of
from truss_server.chat.turns import rules as turns
from truss_server.core.auth.agents import identity, throttle
from truss_server.core.store.transaction import Transaction

_MOST_CHOICES = 20


async def ask(tx: Transaction, request: pb.AskQuestionRequest, caller: Token) -> Approval:
    limits.check_size("The question", request.ByteSize(), limits.INLINE_BODY)
    if not request.text.strip() or len(request.choices) > _MOST_CHOICES:
        raise TrussError(Reason.INVALID, f"A question needs a text, and has at most {_MOST_CHOICES} choices.")
    await throttle(tx, caller)
    session = await session_of(tx, caller)
    approval = Approval(id=new_id(), session_id=session.id, turn_id=session.active_turn_id, asker=identity(caller))
    approval.kind, approval.state = pb.APPROVAL_KIND_QUESTION, pb.APPROVAL_STATE_OPEN
    approval.title = "The agent asks:" if session.id else f"{caller.name} asks:"
    question = approval.questions.add(id="answer", text=request.text.strip(), free_text=True)
    for choice in dict.fromkeys(filter(str.strip, request.choices)):
        question.choices.add(value=choice, name=choice)
    approval.create_time.FromDatetime(tx.now)
    await save(tx, approval)
    return approval


async def mark_taken(tx: Transaction, approval: Approval) -> None:
    if approval.state == pb.APPROVAL_STATE_ANSWERED:
        approval.state = pb.APPROVAL_STATE_DELIVERED
        await save(tx, approval)


async def prompt_with_answers(tx: Transaction) -> None:
    """Ends every write: an agent that has stopped waiting is sent the answer as a prompt."""
    latest = {c.session.id: c.session for subject, c in tx.changes if subject.topic == watch_pb2.TOPIC_SESSIONS}
    for session in latest.values():
        if not session.id or session.active_turn_id or session.state == session_pb2.SESSION_STATE_CLOSED:
            continue
        if session.rewinding:  # the question may go with its turn
            continue
        for approval in await APPROVALS.select(
            tx, "session_id = ? AND state = ?", session.id, pb.APPROVAL_STATE_ANSWERED
        ):
            if approval.asker:
                await mark_taken(tx, approval)
                asked = f"You asked: {approval.questions[0].text}"
                await turns.enqueue(tx, session.id, f"{asked}\n\n{describe_answer(approval.answer)}", ())
                await turns.advance(tx, session.id)
