"""Listing, making, moving and trashing the names in a project."""

import contextlib
import os
import stat
from pathlib import Path

from send2trash import send2trash  # type: ignore[import-untyped]

from truss_agent.machine.files.names import from_wire, to_wire
from truss_agent.machine.files.project import Project, naming_failures
from truss_agent.machine.files.unlinked import open_unlinked, unlinked_folder
from truss_agent.machine.paging import page
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import file_pb2 as pb


def list_files(request: pb.ListFilesRequest) -> tuple[Path, pb.ListFilesResponse]:
    """Also gives the folder that was listed. `ignored` is left for the caller."""
    project = Project(request.root)
    with naming_failures("list", request.path):
        folder = project.target(request.path)
        with os.scandir(folder) as found:
            names = [(not _is_folder(project, each), each.name.casefold(), each.name) for each in found]
    rows, token = page(sorted(row for row in names if row[2] != ".git"), request.page_size, request.page_token)
    response, above = pb.ListFilesResponse(next_page_token=token), Path(from_wire(request.path))
    for is_file, _, name in rows:
        entry = response.entries.add(name=to_wire(name), path=to_wire(str(above / name)), folder=not is_file)
        path = folder / name
        with contextlib.suppress(OSError):  # it has gone, or dangles
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                entry.link_target = to_wire(str(path.readlink()))
                status = path.stat() if project.holds(path) else status
            entry.size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    return folder, response


def create_file(request: pb.CreateFileRequest) -> None:
    with naming_failures("create", request.path):
        path = _vacant(Project(request.root).entry(request.path), request.path)
        with unlinked_folder(path.parent, make=True) as folder:
            if request.folder:
                os.mkdir(path.name, dir_fd=folder)
            else:
                os.close(open_unlinked(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))


def move_file(request: pb.MoveFileRequest) -> None:
    project = Project(request.root)
    with naming_failures("move", request.path):
        old, new = project.entry(request.path), project.entry(request.new_path)
        old.lstat()
        if old in new.parents:
            raise TrussError(Reason.INVALID, f"Cannot move {request.path} into itself.")
        # On a disk that ignores case, the new spelling of a name seems to be taken.
        respelled = old.parent == new.parent and old.name.casefold() == new.name.casefold()
        if not (respelled and new not in old.parent.iterdir()):
            _vacant(new, request.new_path)
        with unlinked_folder(old.parent) as source, unlinked_folder(new.parent, make=True) as destination:
            os.rename(old.name, new.name, src_dir_fd=source, dst_dir_fd=destination)


def trash_file(request: pb.TrashFileRequest) -> None:
    with naming_failures("trash", request.path):
        path = Project(request.root).entry(request.path)
        if not stat.S_ISLNK(path.lstat().st_mode) and os.access(path, os.W_OK):
            send2trash(path)
            return
        # send2trash judges a link by its target, and refuses what is read-only. In a folder, either goes as it is.
        wrapper = path.with_name(f"{path.name[:50]}.{new_id()[:8]}")
        wrapper.mkdir()
        try:
            path.rename(wrapper / path.name)
            send2trash(wrapper)
        except OSError:
            if os.path.lexists(wrapper / path.name):
                (wrapper / path.name).rename(path)
            wrapper.rmdir()
            raise


def _vacant(path: Path, shown: str) -> Path:
    if os.path.lexists(path):
        raise TrussError(Reason.FILE_EXISTS, f"{shown} exists already.")
    return path


def _is_folder(project: Project, entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir() and (not entry.is_symlink() or project.holds(Path(entry.path)))
    except OSError:
        return False
