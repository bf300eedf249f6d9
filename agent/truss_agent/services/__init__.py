"""The host-bound services, which the hub forwards to this node."""
