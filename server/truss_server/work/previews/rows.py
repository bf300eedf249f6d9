from truss_api.v1 import watch_pb2
from truss_api.v1.preview_pb2 import Preview
from truss_link.previews_pb2 import PreviewReport
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Transaction

PREVIEWS = Table[Preview](
    "previews",
    "preview",
    Preview.FromString,
    lambda row: {"host_id": row.host_id, "kind": row.kind},
    followed_as(watch_pb2.TOPIC_PREVIEWS),
)


async def record_previews(tx: Transaction, host_id: str, report: PreviewReport | None) -> None:
    """The hub adds what a node does not know. A preview's problems last until it is started again."""
    if report is None:
        return
    known = {row.id: row for row in await PREVIEWS.select(tx)}
    own = []
    for each in report.previews:
        before = known.get(each.id, Preview(host_id=host_id))
        if before.host_id != host_id:
            continue
        row = Preview()
        row.CopyFrom(each)
        row.host_id = host_id
        if row.session_id:
            row.project_id = await tx.value("SELECT project_id FROM sessions WHERE id = ?", row.session_id) or ""
        if row.start_time == before.start_time:
            row.problem_count = before.problem_count
        else:
            await tx.execute("DELETE FROM page_problems WHERE preview_id = ?", row.id)
        own.append(row)
    await PREVIEWS.mirror(tx, own, watch_pb2.TOPIC_PREVIEWS, "host_id = ?", host_id)


async def forget_host(tx: Transaction, host_id: str, why: str) -> None:
    await record_previews(tx, host_id, PreviewReport())
