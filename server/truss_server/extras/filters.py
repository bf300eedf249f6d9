"""A Filter, as the ids that it stands for."""

from truss_api.v1.common_pb2 import Filter
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Reader
from truss_server.extras import cards
from truss_server.fleet.projects.rows import PROJECTS


async def resolve(db: Reader, given: Filter) -> dict[str, str]:
    """What is set in it, by the name of its field, with whole ids."""
    wanted = {field.name: value for field, value in given.ListFields()}
    if given.project_id:
        wanted["project_id"] = (await PROJECTS.find(db, given.project_id)).id
    if given.session_id:
        wanted["session_id"] = (await SESSIONS.find(db, given.session_id)).id
    if given.task_id:
        wanted["task_id"] = (await cards.find(db, given.task_id)).id
    return wanted


def condition(wanted: dict[str, str]) -> str:
    """For a table with those columns. Its parameters are the values, in order."""
    return " AND ".join(f"{column} = ?" for column in wanted) or "1"
