"""GitHub, and GitHub Enterprise Server and Cloud."""

from truss_agent.features.forges.github.account import connect

__all__ = ["connect"]
