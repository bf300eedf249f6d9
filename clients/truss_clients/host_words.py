"""How a host stands, in words."""

from truss_api.enums import word
from truss_api.v1 import host_pb2
from truss_api.v1.host_pb2 import Host
from truss_clients.literal import literal_line

_ABSENCES = {
    host_pb2.HOST_STATE_INVITED: "has to join again",
    host_pb2.HOST_STATE_REVOKED: "was revoked",
    host_pb2.HOST_STATE_REMOVED: "was removed",
}


def host_state(host: Host) -> str:
    if host.HasField("upgrade"):
        return "needs an upgrade"
    if host.state == host_pb2.HOST_STATE_JOINED:
        return "online" if host.online else "offline"
    return word(host_pb2.HostState, host.state)


def absence(host: Host) -> str:
    """Why it is not online, to follow its name."""
    return "needs an upgrade" if host.HasField("upgrade") else _ABSENCES.get(host.state, "is offline")


def upgrade_advice(host: Host) -> str:
    return literal_line(f"{host.name} needs an upgrade. {host.upgrade.advice} {host.upgrade.command}")
