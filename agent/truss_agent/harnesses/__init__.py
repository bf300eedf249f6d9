"""Adapters, a folder each, declared by the `truss-plugin.toml` in it."""
