"""Which sandbox an agent gets on a host, and whether that host can enforce it."""

from truss_api.errors import Reason, TrussError
from truss_api.sandbox import Level, level_word
from truss_api.v1.host_pb2 import Host
from truss_api.v1.project_pb2 import Project
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_OFF, SandboxLevel
from truss_server.core.store.transaction import Reader
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.rows import PROJECTS


def check_level(level: Level) -> None:
    if level not in SandboxLevel.values():
        raise TrussError(Reason.INVALID, f"This hub has no sandbox level {level}.")


async def level_on(db: Reader, host_id: str, project_id: str, chosen: Level) -> Level:
    """An unconfined host gives up only `files`, and only for what did not choose it."""
    if chosen:
        return chosen
    level = (await PROJECTS.get(db, project_id) or Project()).sandbox or SANDBOX_LEVEL_FILES
    host = await HOSTS.get(db, host_id) or Host()
    return SANDBOX_LEVEL_OFF if host.unconfined and level == SANDBOX_LEVEL_FILES else level


def refusal(host: Host, level: Level) -> str:
    """Empty if it can enforce that, or has not said yet: its node refuses too."""
    support = host.sandbox
    if level == SANDBOX_LEVEL_OFF or level in support.levels or not host.HasField("sandbox"):
        return ""
    if support.levels:
        other_way = "Or choose the level files, with `--sandbox files`."
    elif host.unconfined or host.pool_id or level != SANDBOX_LEVEL_FILES:
        other_way = "Or go without one, with `--sandbox off`."
    else:
        other_way = f"Or let its agents do whatever you can, with `trussctl host unconfined {host.name}`."
    return " ".join(
        filter(None, (f"{host.name} cannot enforce the sandbox level {level_word(level)}.", support.problem, other_way))
    )


async def require_level(db: Reader, host_id: str, project_id: str, chosen: Level) -> None:
    level = await level_on(db, host_id, project_id, chosen)
    if why := refusal(await HOSTS.get(db, host_id) or Host(), level):
        raise TrussError(Reason.SANDBOX_UNAVAILABLE, why)
