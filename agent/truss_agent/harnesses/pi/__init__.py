"""pi, in its RPC mode."""
