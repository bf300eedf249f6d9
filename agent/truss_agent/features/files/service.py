"""FileService."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import TypeVar

from truss_agent.features.files import content, entries, folders
from truss_agent.features.files.finding import Finder
from truss_agent.features.files.searching import search
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.files.names import from_wire
from truss_agent.machine.files.project import Project
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.origin import origin_of
from truss_agent.machine.git.runner import Git, nul_joined
from truss_agent.machine.paging import page
from truss_api import limits
from truss_api.errors import TrussError
from truss_api.v1 import file_pb2 as pb

Request = TypeVar("Request", pb.WriteFileRequest, pb.CreateFileRequest, pb.MoveFileRequest, pb.TrashFileRequest)
Result = TypeVar("Result")


class FileService:
    """Works on threads, since a network mount may be slow to answer."""

    def __init__(self, checkouts: Checkouts, project_of: Callable[[Path], Path | None]) -> None:
        self._project_of = project_of
        self._checkouts = checkouts
        self._finder = Finder()

    async def ListFolders(self, request: pb.ListFoldersRequest) -> pb.ListFoldersResponse:
        return await asyncio.to_thread(folders.list_folders, request)

    async def ResolveFolder(self, request: pb.ResolveFolderRequest) -> pb.ResolveFolderResponse:
        found = await asyncio.to_thread(folders.resolve_folder, request, self._project_of)
        found.origin = await origin_of(found.checkout)
        return found

    async def ListFiles(self, request: pb.ListFilesRequest) -> pb.ListFilesResponse:
        folder, response = await asyncio.to_thread(entries.list_files, request)
        if response.entries and checkout_of(folder):
            # The `./` keeps a name that starts with a colon from being read as a pattern.
            by_name = {f"./{from_wire(entry.name)}": entry for entry in response.entries}
            with contextlib.suppress(TrussError):  # the list is of use without git's word
                for name in await Git(folder).records(
                    "check-ignore", "-z", "--stdin", stdin=nul_joined(by_name), ok=(0, 1)
                ):
                    by_name[name].ignored = True
        return response

    async def FindFiles(self, request: pb.FindFilesRequest) -> pb.FindFilesResponse:
        paths = await self._finder.find(await _root(request.root), request.query)
        rows, token = page(paths, request.page_size, request.page_token)
        return pb.FindFilesResponse(paths=rows, next_page_token=token)

    async def SearchFiles(self, request: pb.SearchFilesRequest) -> pb.SearchFilesResponse:
        return await search(await _root(request.root), request)

    async def ReadFile(self, request: pb.ReadFileRequest) -> AsyncGenerator[pb.ReadFileResponse, None]:
        facts, data = await asyncio.to_thread(content.read_file, request.root, request.path, request.encoding)
        if facts.digest == request.known_digest:
            data = b""
        yield pb.ReadFileResponse(facts=facts, data=data[: limits.PIECE])
        for start in range(limits.PIECE, len(data), limits.PIECE):
            yield pb.ReadFileResponse(data=data[start : start + limits.PIECE])

    async def WriteFile(self, request: pb.WriteFileRequest) -> pb.WriteFileResponse:
        return pb.WriteFileResponse(facts=await self._change(content.write_file, request))

    async def CreateFile(self, request: pb.CreateFileRequest) -> pb.CreateFileResponse:
        await self._change(entries.create_file, request)
        return pb.CreateFileResponse()

    async def MoveFile(self, request: pb.MoveFileRequest) -> pb.MoveFileResponse:
        await self._change(entries.move_file, request)
        return pb.MoveFileResponse()

    async def TrashFile(self, request: pb.TrashFileRequest) -> pb.TrashFileResponse:
        await self._change(entries.trash_file, request)
        return pb.TrashFileResponse()

    async def _change(self, work: Callable[[Request], Result], request: Request) -> Result:
        paths = await asyncio.to_thread(_changed_by, request)
        folder = next(parent for parent in paths[0].parents if os.path.isdir(parent))  # noqa: PTH112 (Path may raise)
        async with self._checkouts.working(folder, "a file is being saved", paths):
            result = await asyncio.to_thread(work, request)
        self._finder.forget()
        return result


def _changed_by(request: Request) -> list[Path]:
    """A save goes through a link, and the others work on the link itself."""
    project = Project(request.root)
    entry = project.entry(request.path)
    if isinstance(request, pb.MoveFileRequest):
        return [entry, project.entry(request.new_path)]
    return [project.target(request.path) if isinstance(request, pb.WriteFileRequest) else entry]


async def _root(text: str) -> Path:
    return (await asyncio.to_thread(Project, text)).root
