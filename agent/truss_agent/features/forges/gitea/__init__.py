"""Gitea, and Forgejo, which has the same API. Neither has a well-kept client for Python, or conditional requests."""

from truss_agent.features.forges.gitea.account import connect

__all__ = ["connect"]
