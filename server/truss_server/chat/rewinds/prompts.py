"""The prompt that takes a rewound one's place."""

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.rewind_pb2 import RewindSessionRequest
from truss_server.chat.rewinds.planning import Plan
from truss_server.chat.rewinds.stored_pb2 import RewindJob
from truss_server.chat.turns.service import MAX_ATTACHMENTS
from truss_server.core.bodies import rows as bodies
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.projects.levels import require_level


async def compose(tx: Transaction, plan: Plan, wanted: RewindSessionRequest.Prompt) -> RewindJob.Prompt:
    """It refuses what SendPrompt would. A steer comes after what its turn had been told until then."""
    session, point = plan.session, plan.point
    assert point
    await require_level(tx, session.host_id, session.project_id, session.chosen_sandbox)
    joined = point.joined_turn_id
    earlier = [turn for turn in plan.leaving if turn.id == joined or (joined and turn.joined_turn_id == joined)]
    earlier = [turn for turn in earlier if turn.number < point.number]

    text = wanted.text if wanted.HasField("text") else await bodies.read_text(tx, point.prompt)
    attachments = [each for each in point.attachments if each.digest not in wanted.dropped_attachments]
    attachments += [each for each in wanted.attachments if each not in attachments]
    if not (text.strip() or attachments):
        why = "The prompt is empty." if wanted.HasField("text") else "The agent began that turn itself. Give a prompt."
        raise TrussError(Reason.INVALID, why)
    text = "\n\n".join(filter(None, [*[await bodies.read_text(tx, turn.prompt) for turn in earlier], text]))
    attachments[:0] = [each for turn in earlier for each in turn.attachments]

    limits.check_size("The prompt", len(text.encode()), limits.PROMPT)
    if len(attachments) > MAX_ATTACHMENTS:
        raise TrussError(Reason.TOO_LARGE, f"A prompt can have at most {MAX_ATTACHMENTS} attachments.")
    for attachment in wanted.attachments:
        await bodies.require(tx, session.id, attachment.digest)
    return RewindJob.Prompt(text=await bodies.put_text(tx, session.id, text), attachments=attachments)
