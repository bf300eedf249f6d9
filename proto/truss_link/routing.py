"""Which services a node implements."""

from truss_api.v1 import (
    checkpoint_pb2,
    discovery_pb2,
    file_pb2,
    forge_pb2,
    git_pb2,
    network_pb2,
    plugin_pb2,
    skill_pb2,
    task_worktree_pb2,
    terminal_pb2,
    vitals_pb2,
)
from truss_link import host_work_pb2, opinions_pb2, previews_pb2, rewinding_pb2

# Every request of these has a `host_id`. The hub forwards its bytes to that host's node.
HOST_BOUND_SERVICES = tuple(
    module.DESCRIPTOR.services_by_name[name]
    for module, name in (
        (checkpoint_pb2, "CheckpointService"),
        (discovery_pb2, "DiscoveryService"),
        (file_pb2, "FileService"),
        (forge_pb2, "TicketService"),
        (git_pb2, "GitService"),
        (host_work_pb2, "HostPullService"),
        (host_work_pb2, "HostWorkService"),
        (network_pb2, "TailscaleService"),
        (opinions_pb2, "HostOpinionService"),
        (plugin_pb2, "PluginService"),
        (previews_pb2, "HostPreviewService"),
        (rewinding_pb2, "HostRewindService"),
        (skill_pb2, "SkillService"),
        (task_worktree_pb2, "WorktreeService"),
        (terminal_pb2, "TerminalService"),
        (vitals_pb2, "VitalsService"),
    )
)
