"""Finding files by content, with git's grep, which needs no repository."""

import os
from contextlib import aclosing
from pathlib import Path

from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.runner import Git
from truss_agent.machine.paging import page, page_bounds
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.file_pb2 import FileMatch, SearchFilesRequest, SearchFilesResponse

_GREP = ("grep", "--no-index", "--exclude-standard", "--no-recurse-submodules", "--no-full-name", "--no-color")
_SHOWN_BYTES = 400
_BYTES_BEFORE_MATCH = 100


async def search(folder: Path, request: SearchFilesRequest) -> SearchFilesResponse:
    query = request.query
    limits.check_size("The query", len(query.encode()), 4 * limits.KIB)
    if not query or "\n" in query or "\0" in query:
        raise TrussError(Reason.INVALID, "Give one line of text to search for.")
    options = ["-I", "-z", "-n", "--column", "-E" if request.regex else "-F", *([] if request.match_case else ["-i"])]
    _, end = page_bounds(request.page_size, request.page_token)
    matches: list[FileMatch] = []
    record = b""
    # In the C locale, git would know the case of ASCII letters alone.
    git = Git(folder, {"LC_ALL": "C" if query.isascii() and not request.regex else "C.UTF-8"})
    async with aclosing(git.lines(*_GREP, *options, "-e", query, ok=(0, 1))) as batches:
        async for lines in batches:
            for line in lines:
                record += line
                if record.count(b"\0") >= 3:  # until then, the line feed was part of a name
                    matches.append(_match(record))
                    record = b""
            if len(matches) > end:
                break
    rows, token = page(matches, request.page_size, request.page_token)
    return SearchFilesResponse(matches=rows, next_page_token=token)


def _match(record: bytes) -> FileMatch:
    path, line, column, text = record.split(b"\0", 3)
    start = max(int(column) - _BYTES_BEFORE_MATCH, 0) if len(text) > _SHOWN_BYTES else 0
    shown = text[start : start + _SHOWN_BYTES].rstrip(b"\r\n").decode("utf-8-sig", "ignore")
    return FileMatch(path=to_wire(os.fsdecode(path)), line=int(line), text=shown)
