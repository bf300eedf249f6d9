"""This host's folders."""

import os
from collections.abc import Callable
from pathlib import Path

from truss_agent.machine.files.folders import checkout_of, enterable_folder, is_checkout
from truss_agent.machine.paging import page
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.folders import require_utf8_folder
from truss_api.v1 import file_pb2 as pb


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


def resolve_folder(
    request: pb.ResolveFolderRequest, project_of: Callable[[Path], Path | None]
) -> pb.ResolveFolderResponse:
    folder = enterable_folder(request.path).resolve()
    require_utf8_folder(str(folder))
    top = checkout_of(folder) or folder
    return pb.ResolveFolderResponse(path=str(folder), project_root=str(top), checkout=str(project_of(top) or top))
