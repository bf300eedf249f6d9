"""A folder's own files over HTTP, so that an HTML file shows as it looks.

An agent may have written the page that asks, so it gets only what lies in the folder and is no secret.
"""

import asyncio
import contextlib
import json
import mimetypes
import os
import socket
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote, unquote, urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from truss_agent.features.previews.private_files import is_private
from truss_agent.machine.files.unlinked import open_unlinked
from truss_api import limits
from truss_api.asgi import serve_connection

# No file can have these paths, since none that starts with a dot is served.
_SCRIPT_PATH = "/.files/follow.js"
_CHANGED_PATH = "/.files/changed"
_SCRIPT = Path(__file__).with_name("follow.js")
# Files are stamped by a coarser clock than the one that can be read.
_STAMP_LAG_SECONDS = 0.02
_HEADERS = {"cache-control": "no-cache", "x-content-type-options": "nosniff"}
# Python's own table: a machine's may call a script plain text, or lack newer kinds.
_TYPES = mimetypes.MimeTypes()
_NEWER_TYPES = {".mjs": "text/javascript", ".webp": "image/webp", ".ogg": "audio/ogg", ".m4a": "audio/mp4"}
_NEWER_TYPES |= {f".{kind}": f"font/{kind}" for kind in ("woff", "woff2", "ttf", "otf")}
_PRIVATE = "A page may not read data that git ignores, or that is in no repository. Serve it with a declared preview."
_REFUSAL = "There is no such file. Truss serves nothing outside the folder, and no name that starts with a dot."


class FileServer:
    """It has no port, and costs nothing between connections. `secrets` gives what the sandbox hides."""

    def __init__(self, root: Path, secrets: Callable[[], frozenset[Path]]) -> None:
        self._root = root.resolve()
        self._secrets = secrets

    async def connect(self) -> socket.socket:
        """A connection on which it speaks HTTP/1.1, until either end closes it."""
        ours, theirs = socket.socketpair()
        theirs.setblocking(False)
        await serve_connection(self._answer, ours)
        return theirs

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        folder = _Folder(self._root, self._secrets())
        with contextlib.ExitStack() as opened, contextlib.suppress(ClientDisconnect):
            if scope["path"] == _CHANGED_PATH:
                response = await _tell_of_changes(folder, request)
            elif scope["path"] == _SCRIPT_PATH:
                response = FileResponse(_SCRIPT, media_type="text/javascript")
            elif request.method in ("GET", "HEAD"):
                response = await _get(folder, request, opened)
            else:
                response = PlainTextResponse("These files can only be read.", 405, {"allow": "GET, HEAD"})
            response.headers.update(_HEADERS)
            await response(scope, receive, send)


class _Folder:
    """Its methods take the path of an address, and block."""

    def __init__(self, root: Path, secrets: frozenset[Path]) -> None:
        self._root = root
        # The folder itself may lie in a secret, as a worktree does in Truss's home.
        self._secrets = tuple(_folded(secret) for secret in secrets if _folded(secret).startswith(_folded(root)))

    def find(self, path: str) -> Path | None:
        """With its links resolved. None unless it exists and may be served."""
        names = [name for name in path.split("/") if name] + ["index.html"] * path.endswith("/")
        try:
            real = Path(os.path.realpath(self._root.joinpath(*names), strict=True))
            real_names = real.relative_to(self._root).parts
        except (OSError, ValueError):
            return None
        if any(name.startswith(".") for name in (*names, *real_names)) or _folded(real).startswith(self._secrets):
            return None
        return real

    def in_site_of(self, page: str, path: str) -> str | None:
        """A site in `dist/` means its own top by `/style.css`, so the folders above the page that asks are tried."""
        above = PurePosixPath(f"{page}index.html" if page.endswith("/") else page).parents[:-1]
        return next((f"{folder}{path}" for folder in above if self.find(f"{folder}{path}")), None)

    def changed(self, page: str, paths: list[str], since: float) -> bool:
        """A stamp from the future does not count, or a page would be loaded again without end."""
        for path in (page, *paths):
            file = self.find(path) or self.find(self.in_site_of(page, path) or path)
            with contextlib.suppress(OSError):
                if file and since <= file.stat().st_ctime <= time.time():
                    return True
        return False


def _folded(path: Path) -> str:
    """For comparing the starts of paths, on a disk that may ignore case."""
    return f"{path}/".casefold().replace("//", "/")


async def _get(folder: _Folder, request: Request, opened: contextlib.ExitStack) -> Response:
    real = await asyncio.to_thread(folder.find, request.scope["path"])
    if real and real.is_file() and await is_private(real, _type_of(real.name)):
        return PlainTextResponse(_PRIVATE, 403)
    return await asyncio.to_thread(_read, folder, request, real, opened)


def _read(folder: _Folder, request: Request, real: Path | None, opened: contextlib.ExitStack) -> Response:
    path, since = request.scope["path"], time.time() - _STAMP_LAG_SECONDS
    if not real:
        elsewhere = folder.in_site_of(_page_that_asks(request), path)
        return _redirect(request, elsewhere) if elsewhere else PlainTextResponse(_REFUSAL, 404)
    if real.is_dir() and not path.endswith("/"):
        return _redirect(request, f"{path}/")
    try:
        file = opened.enter_context(open(real, "rb", opener=open_unlinked))  # noqa: SIM115
    except OSError:
        return PlainTextResponse(_REFUSAL, 404)
    status = os.fstat(file.fileno())
    media_type = _type_of("index.html" if path.endswith("/") else path)
    is_visit = request.headers.get("accept", "").startswith("text/html")
    if media_type == "text/html" and is_visit and status.st_size <= limits.READABLE_FILE:
        return _page(file, since)
    # By its descriptor, since its name may have become a link by now.
    response = FileResponse(f"/dev/fd/{file.fileno()}", media_type=media_type, stat_result=status)
    etag = response.headers["etag"]
    return Response(None, 304, {"etag": etag}) if request.headers.get("if-none-match") == etag else response


def _type_of(path: str) -> str:
    suffix = PurePosixPath(path).suffix.lower()
    return _NEWER_TYPES.get(suffix) or _TYPES.guess_type(f"file{suffix}")[0] or "application/octet-stream"


def _page(file: IO[bytes], since: float) -> Response:
    """With the script that follows edits. A page that is not UTF-8 names its own encoding."""
    content = file.read(limits.READABLE_FILE)
    try:
        content.decode()
        content_type = "text/html; charset=utf-8"
    except UnicodeError:
        content_type = "text/html"
    script = f'<script async src="{_SCRIPT_PATH}" data-since="{since}"></script>'
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(content[:2], "ascii")
    return Response(content + script.encode(encoding), headers={"content-type": content_type})


def _page_that_asks(request: Request) -> str:
    try:
        return unquote(urlsplit(request.headers.get("referer", "")).path)
    except ValueError:
        return ""


def _redirect(request: Request, path: str) -> Response:
    """With two slashes it would lead to another site."""
    query = request.scope["query_string"].decode("latin-1")
    return RedirectResponse(f"/{quote(path.lstrip('/'))}{'?' if query else ''}{query}", 302)


async def _tell_of_changes(folder: _Folder, request: Request) -> Response:
    """Whether any of the files that a page has loaded has changed since it was served. Its own comes first."""
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > limits.INLINE_BODY:
            return PlainTextResponse("That is too many paths.", 413)
    try:
        asked = json.loads(body)
        page, *paths = (unquote(str(path)) for path in asked["paths"])
        since = float(asked["since"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return PlainTextResponse('Send {"paths": […], "since": SECONDS}.', 400)
    return JSONResponse(await asyncio.to_thread(folder.changed, page, paths, since))
