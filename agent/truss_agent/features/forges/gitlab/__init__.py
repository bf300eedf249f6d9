"""GitLab, through version 4 of its REST API. A pull request is a merge request there."""

from truss_agent.features.forges.gitlab.account import connect

__all__ = ["connect"]
