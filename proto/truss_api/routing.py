"""Which services a node implements."""

from truss_api.v1 import discovery_pb2, file_pb2

# Every request of these has a `host_id`. The hub forwards its bytes to that host's node.
HOST_BOUND_SERVICES = (
    file_pb2.DESCRIPTOR.services_by_name["FileService"],
    discovery_pb2.DESCRIPTOR.services_by_name["DiscoveryService"],
)
