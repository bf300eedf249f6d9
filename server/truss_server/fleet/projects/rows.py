from pathlib import PurePosixPath

from truss_api.credentials import new_id
from truss_api.sandbox import Level
from truss_api.v1 import watch_pb2
from truss_api.v1.project_pb2 import TRUST_UNSPECIFIED, Checkout, Project, Trust
from truss_server.core.names import one_line
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet import hooks
from truss_server.fleet.moves import Move

PROJECTS = Table[Project](
    "projects", "project", Project.FromString, lambda row: {"origin": row.origin}, followed_as(watch_pb2.TOPIC_PROJECTS)
)


async def project_at(tx: Transaction, host_id: str, root: str, origin: str = "") -> str:
    """The id of the project that is checked out there; or of its namesake on other hosts; or of a new one."""
    if known := await owner_of(tx, host_id, root):
        return known
    elsewhere = "origin = ? AND origin != '' AND id NOT IN (SELECT project_id FROM checkouts WHERE host_id = ?)"
    if not (project := next(iter(await PROJECTS.select(tx, elsewhere, origin, host_id)), None)):
        project = Project(id=new_id(), name=one_line(PurePosixPath(root).name) or root, origin=origin)
        project.create_time.FromDatetime(tx.now)
    await add_checkout(tx, project, host_id, root)
    return project.id


async def add_checkout(tx: Transaction, project: Project, host_id: str, root: str) -> None:
    project.checkouts.append(Checkout(host_id=host_id, path=root))
    await PROJECTS.save(tx, project)
    await tx.execute("INSERT INTO checkouts VALUES (?, ?, ?)", host_id, root, project.id)


async def move_checkout(tx: Transaction, move: Move) -> None:
    """A stand-in gets the old folder in exchange, since costs and todos may name it."""
    places = {move.project_id: move.new_root} | ({move.stand_in_id: move.old_root} if move.stand_in_id else {})
    await tx.execute(
        "DELETE FROM checkouts WHERE host_id = ? AND project_id IN (?, ?)", move.host_id, *move.project_ids
    )
    for project_id, root in places.items():
        project = await PROJECTS.find(tx, project_id)
        next(each for each in project.checkouts if each.host_id == move.host_id).path = root
        await PROJECTS.save(tx, project)
        await tx.execute("INSERT INTO checkouts VALUES (?, ?, ?)", move.host_id, root, project_id)
    await hooks.project_moved(tx, move)
    tx.project_id = move.project_id


async def owner_of(db: Reader, host_id: str, root: str) -> str:
    return str(await db.value("SELECT project_id FROM checkouts WHERE host_id = ? AND path = ?", host_id, root) or "")


async def root_of(db: Reader, project_id: str, host_id: str) -> str:
    """Empty if it has no checkout there."""
    sql = "SELECT path FROM checkouts WHERE project_id = ? AND host_id = ?"
    return str(await db.value(sql, project_id, host_id) or "")


async def trust_of(db: Reader, project_id: str) -> Trust.ValueType:
    project = await PROJECTS.get(db, project_id)
    return project.trust if project else TRUST_UNSPECIFIED


async def set_level(tx: Transaction, project: Project, level: Level) -> None:
    project.sandbox = level
    await PROJECTS.save(tx, project)
    await hooks.project_level_changed(tx, project.id)


async def set_trust(tx: Transaction, project: Project, trust: Trust.ValueType, actor: str) -> None:
    project.trust = trust
    tx.project_id = project.id
    await PROJECTS.save(tx, project)
    await hooks.trust_decided(tx, project, actor)
