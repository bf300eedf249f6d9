"""Which services a node implements."""

from truss_api.v1 import (
    checkpoint_pb2,
    discovery_pb2,
    file_pb2,
    git_pb2,
    plugin_pb2,
    skill_pb2,
    task_worktree_pb2,
    terminal_pb2,
)

# Every request of these has a `host_id`. The hub forwards its bytes to that host's node.
HOST_BOUND_SERVICES = tuple(
    service
    for module in (
        checkpoint_pb2,
        discovery_pb2,
        file_pb2,
        git_pb2,
        plugin_pb2,
        skill_pb2,
        task_worktree_pb2,
        terminal_pb2,
    )
    for service in module.DESCRIPTOR.services_by_name.values()
)
