from truss_api.v1 import approval_pb2, item_pb2, watch_pb2
from truss_api.v1.approval_pb2 import Approval
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rows import refresh
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Transaction

APPROVALS = Table[Approval](
    "approvals",
    "approval",
    Approval.FromString,
    lambda approval: {"session_id": approval.session_id or None, "state": approval.state},
    followed_as(watch_pb2.TOPIC_APPROVALS),
)


async def save(tx: Transaction, approval: Approval) -> None:
    """Keeps its row in the transcript, and its session's state, in step."""
    await APPROVALS.save(tx, approval)
    if not approval.session_id:
        return
    item = item_pb2.Item(
        id=f"approval-{approval.id}", turn_id=approval.turn_id, status=_item_status(approval), approval=approval
    )
    await items.put(tx, approval.session_id, item, tx.now)
    await refresh(tx, approval.session_id)


def _item_status(approval: Approval) -> item_pb2.ItemStatus.ValueType:
    if approval.state == approval_pb2.APPROVAL_STATE_OPEN:
        return item_pb2.ITEM_STATUS_PENDING
    if approval.state == approval_pb2.APPROVAL_STATE_LAPSED:
        return item_pb2.ITEM_STATUS_CANCELLED
    allowed = approval.answer.allowed and approval.state != approval_pb2.APPROVAL_STATE_EXPIRED
    return item_pb2.ITEM_STATUS_COMPLETED if allowed else item_pb2.ITEM_STATUS_DENIED
