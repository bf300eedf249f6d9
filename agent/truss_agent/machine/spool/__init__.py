"""Events on their way to the hub, kept on disk until it has them."""
