"""Checks a folder that a request names, and finds the checkout that holds it."""

import os
import shutil
import stat
from pathlib import Path

from truss_api.errors import Reason, TrussError


def enterable_folder(text: str) -> Path:
    """Expands `~`. Raises FOLDER_NOT_FOUND, naming the cause."""
    path = Path(os.path.normpath(os.path.expanduser(text)))  # noqa: PTH111 (Path raises for an unknown user)
    try:
        if not path.is_absolute():
            fault = "is not an absolute path"
        elif not stat.S_ISDIR(path.stat().st_mode):
            fault = "is a file"
        elif not os.access(path, os.X_OK):
            fault = "may not be entered by the node's user"
        else:
            return path
    except (FileNotFoundError, NotADirectoryError, ValueError):
        fault = "does not exist"
    except OSError as error:
        fault = f"cannot be opened: {error.strerror}"
    raise TrussError(Reason.FOLDER_NOT_FOUND, f"The folder {text} {fault}.")


def require_unmoved(project_root: str) -> None:
    """Empty passes, for a host that has no checkout of the project."""
    if project_root and not os.path.lexists(project_root):
        advice = "If the project was moved, say where to with `trussctl project move PROJECT DIR`."
        raise TrussError(Reason.FOLDER_NOT_FOUND, f"The folder {project_root} does not exist. {advice}")


def checkout_of(folder: Path) -> Path | None:
    """The top of the git checkout that holds a folder, whose links must be resolved."""
    return next(filter(is_checkout, (folder, *folder.parents)), None)


def holds_home(folder: Path) -> bool:
    """Whether it is the person's home folder, or above it. Its links must be resolved."""
    return Path.home().resolve().is_relative_to(folder)


def counterpart_of(folder: Path, checkout: Path) -> Path:
    """The place in the project's checkout that a folder of a worktree stands for. It may not exist."""
    return checkout / folder.relative_to(checkout_of(folder) or folder)


def is_checkout(folder: Path) -> bool:
    """In a worktree or a submodule, `.git` is a file. An empty one, which a sandbox may leave, makes no checkout."""
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git/HEAD")  # noqa: PTH113 (Path may raise)


def remove_folder(path: Path) -> None:
    """Some package managers make their folders read-only."""
    shutil.rmtree(path, ignore_errors=True)
    for parent, names, _ in os.walk(path):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                folder.chmod(0o700)
    if path.exists():
        shutil.rmtree(path)
