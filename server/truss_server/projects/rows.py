from pathlib import PurePosixPath

from truss_api.credentials import new_id
from truss_api.v1 import watch_pb2
from truss_api.v1.project_pb2 import Checkout, Project
from truss_server.names import one_line
from truss_server.store.table import Table, followed_as
from truss_server.store.transaction import Snapshot, Transaction

PROJECTS = Table[Project](
    "projects", "project", Project.FromString, lambda _: {}, followed_as(watch_pb2.TOPIC_PROJECTS)
)


async def project_at(tx: Transaction, host_id: str, root: str) -> str:
    """The id of the project that is checked out there, which is made if there is none."""
    if known := await tx.value("SELECT project_id FROM checkouts WHERE host_id = ? AND path = ?", host_id, root):
        return str(known)
    name = one_line(PurePosixPath(root).name) or root
    project = Project(id=new_id(), name=name, checkouts=[Checkout(host_id=host_id, path=root)])
    project.create_time.FromDatetime(tx.now)
    await PROJECTS.save(tx, project)
    await tx.execute("INSERT INTO checkouts VALUES (?, ?, ?)", host_id, root, project.id)
    return project.id


async def root_of(db: Snapshot, project_id: str, host_id: str) -> str:
    return str(await db.value("SELECT path FROM checkouts WHERE project_id = ? AND host_id = ?", project_id, host_id))
