"""Keeps a chat in its project, where an agent could put a link in the place of the chat's folder."""

import os
from pathlib import Path

from truss_agent.features.worktrees.worktrees import Worktrees
from truss_api.errors import Reason, TrussError
from truss_link.node_pb2 import SessionSpec


def require_own_folder(spec: SessionSpec, worktrees: Worktrees) -> None:
    """A chat's sandbox lets it write wherever its folder leads. Raises OUTSIDE_PROJECT if that is somewhere new.

    The folder had no links when the chat began. One above the top of its project is the person's, and is followed.
    """
    folder = Path(spec.folder)
    tops = [worktrees.path(spec.worktree_id)] if spec.worktree_id else []
    tops += [Path(spec.project_root)] if spec.project_root else []
    top = next(filter(folder.is_relative_to, tops), folder)
    real = Path(os.path.realpath(folder))
    if not real.is_relative_to(Path(os.path.realpath(top.parent), top.name) if top in tops else top):
        advice = (
            "Put the folder back, or start a chat there. For a project that was moved, run `trussctl project move`."
        )
        raise TrussError(Reason.OUTSIDE_PROJECT, f"This chat's folder, {folder}, now leads to {real}. {advice}")
