"""gRPC settings on which both ends must agree."""

from truss_api import limits

# The number in a node's Hello. It rises only when an older node could not work with this hub.
LINK_PROTOCOL = 1
HEARTBEAT_SECONDS = 15

ChannelOptions = list[tuple[str, int]]

# With these a silent link is noticed in about 15 s; without `ping_timeout_ms` it takes over a minute.
_COMMON: ChannelOptions = [
    ("grpc.max_receive_message_length", limits.MESSAGE),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.ping_timeout_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS: ChannelOptions = [
    *_COMMON,
    ("grpc.so_reuseport", 0),  # or two hubs would share one port
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]
CLIENT_OPTIONS: ChannelOptions = [
    *_COMMON,
    ("grpc.enable_http_proxy", 0),  # or `https_proxy` would capture loopback
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit an old one's backoff
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
]


def bearer(token: str) -> tuple[tuple[str, str]]:
    """The metadata that every call carries."""
    return (("authorization", f"Bearer {token}"),)
