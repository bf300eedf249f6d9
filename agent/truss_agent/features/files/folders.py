"""This host's folders."""

import os
import stat
from pathlib import Path

from truss_agent.machine.paging import page
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.folders import require_utf8_folder
from truss_api.v1 import file_pb2 as pb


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


def list_folders(request: pb.ListFoldersRequest) -> pb.ListFoldersResponse:
    folder = enterable_folder(request.path or "~")
    require_utf8_folder(str(folder))
    try:
        entries = list(folder.iterdir())
    except OSError as error:
        raise TrussError(Reason.FOLDER_NOT_FOUND, f"The folder {folder} cannot be read: {error.strerror}.") from error
    folders = [
        path
        for path in entries
        if (request.include_hidden or not path.name.startswith("."))
        and valid_text(path.name) == path.name  # the API cannot name the others
        and os.path.isdir(path)  # noqa: PTH112 (Path raises where it may not look)
    ]
    folders.sort(key=lambda path: (path.name.casefold(), path.name))
    rows, token = page(folders, request.page_size, request.page_token)
    return pb.ListFoldersResponse(
        path=str(folder),
        parent="" if folder.parent == folder else str(folder.parent),
        folders=[pb.Folder(name=path.name, path=str(path), repository=is_checkout(path)) for path in rows],
        next_page_token=token,
    )


def resolve_folder(request: pb.ResolveFolderRequest) -> pb.ResolveFolderResponse:
    folder = enterable_folder(request.path).resolve()
    require_utf8_folder(str(folder))
    return pb.ResolveFolderResponse(path=str(folder), project_root=str(checkout_of(folder) or folder))


def checkout_of(folder: Path) -> Path | None:
    """The top of the git checkout that holds a folder, whose links must be resolved."""
    return next(filter(is_checkout, (folder, *folder.parents)), None)


def is_checkout(folder: Path) -> bool:
    """In a worktree or a submodule, `.git` is a file. An empty one, which a sandbox may leave, makes no checkout."""
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git/HEAD")  # noqa: PTH113 (Path may raise)
