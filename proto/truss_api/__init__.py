"""The Truss API, and the little that the hub, the node and the clients share."""

import os

__version__ = "0.1.0"

# gRPC reads these when it is imported. With fork support on, forked children abort now and then.
_GRPC_SETTINGS = {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "NONE"}
_ADDED_VARIABLES = frozenset(name for name in _GRPC_SETTINGS if name not in os.environ)
os.environ.update({name: _GRPC_SETTINGS[name] for name in _ADDED_VARIABLES})


def inherited_environment() -> dict[str, str]:
    """This process's environment, less what importing Truss added to it. Start children from this."""
    return {name: value for name, value in os.environ.items() if name not in _ADDED_VARIABLES}
