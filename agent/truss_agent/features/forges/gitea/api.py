"""Requests to Gitea's API: the login, pages, and refusals put plainly."""

import base64
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote, urlencode

import httpx2
import msgspec

from truss_agent.features.forges.wire import Wire
from truss_agent.machine.text import clip
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Forge

T = TypeVar("T")

PAGE_ROWS = 50
# A server may allow fewer rows than were asked for, but is taken to allow this many.
_SMALLEST_PAGE = 10
_MOST_ROWS = 1000
_SAID_CHARACTERS = 300
_MISSING_SCOPE = re.compile(r"required scope\(s\)(?:, required=|: )\[([\w: ]+)\]")


class Refusal(TrussError):
    def __init__(self, reason: Reason, message: str, status: int, said: str) -> None:
        """`said` is in Gitea's own words."""
        super().__init__(reason, message)
        self.status = status
        self.said = said


class _Complaint(msgspec.Struct):
    message: str = ""


class Api:
    def __init__(self, forge: Forge, token: str) -> None:
        """The token may also be USER:PASSWORD, as git's helpers have it."""
        self.forge = forge
        self.wire = Wire(forge)
        login = (
            f"Basic {base64.b64encode(token.encode(errors='replace')).decode()}" if ":" in token else f"token {token}"
        )
        self.headers = {"Authorization": login, "Accept": "application/json", "Content-Type": "application/json"}

    def url(self, path: str) -> str:
        return f"{self.forge.url}/api/v1/{path}"

    async def send(self, method: str, path: str, body: object = None) -> httpx2.Response:
        """Raises Refusal unless it succeeds."""
        data = b"" if body is None else msgspec.json.encode(body)
        response = await self.wire.send(method, self.url(path), self.headers, data)
        if not response.is_success:
            raise self._refusal(path, response)
        return response

    def shaped(self, response: httpx2.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            why = f"{self.forge.url} does not answer as Gitea does ({error})."
            raise TrussError(Reason.FORGE_REFUSED, f"{why} Check its URL and kind in `trussctl forge list`.") from error

    def _refusal(self, path: str, response: httpx2.Response) -> Refusal:
        name, status = self.forge.name, response.status_code
        try:
            said = clip(" ".join(self.shaped(response, _Complaint).message.split()), _SAID_CHARACTERS).rstrip(".")
        except TrussError:
            said = ""
        if status == 401:  # its words may quote the token
            return Refusal(Reason.FORGE_LOGIN, f"{name} does not accept the token. It may have expired.", status, "")
        if scope := _MISSING_SCOPE.search(said):
            return Refusal(Reason.FORGE_LOGIN, f"The token for {name} lacks the scope {scope[1]}.", status, said)
        if status == 404:
            what = path.removeprefix("repos/").partition("?")[0]
            return Refusal(Reason.NOT_FOUND, f"{name} has no {what}, or this login may not see it.", status, said)
        return Refusal(Reason.FORGE_REFUSED, f"{name} refused: {said or f'it answers {status}'}.", status, said)


@dataclass(frozen=True)
class Place:
    """One repository. Paths are below its own."""

    api: Api
    path: str

    def below(self, path: str, **query: object) -> str:
        return quote(f"repos/{self.path}/{path}".rstrip("/")) + (f"?{urlencode(query)}" if query else "")

    async def get(self, path: str, shape: type[T], **query: object) -> T:
        return self.api.shaped(await self.api.send("GET", self.below(path, **query)), shape)

    async def change(self, method: str, path: str, body: object, shape: type[T]) -> T:
        return self.api.shaped(await self.api.send(method, self.below(path), body), shape)

    async def rows(self, path: str, shape: type[T], **query: object) -> list[T]:
        """Of a list that has no pages, or of one page."""
        return _rows_in(self.api, await self.api.send("GET", self.below(path, **query)), shape)

    async def all(self, path: str, shape: type[T], **query: object) -> list[T]:
        return await all_rows(self.api, self.below(path), shape, **query)


class Pages:
    """Counts its way through a list."""

    def __init__(self) -> None:
        self._page, self._size = 1, _SMALLEST_PAGE

    @property
    def query(self) -> dict[str, int]:
        return {"limit": PAGE_ROWS, "page": self._page}

    def turn(self, rows: int, total: int = 0) -> bool:
        """Whether more may follow a page of so many. A page is also short where it leaves out what is private."""
        self._size = max(self._size, rows)
        passed = self._page * self._size
        self._page += 1
        return passed < _MOST_ROWS and (rows == self._size or passed < total)


async def all_rows(api: Api, path: str, shape: type[T], **query: object) -> list[T]:
    found: list[T] = []
    pages = Pages()
    while True:
        response = await api.send("GET", f"{path}?{urlencode({**query, **pages.query})}")
        rows, total = _rows_in(api, response, shape), response.headers.get("x-total-count", "")
        found += rows
        if str(len(found)) == total or not pages.turn(len(rows), int(total) if total.isdecimal() else 0):
            return found


async def if_told(asking: Awaitable[T]) -> T | None:
    """None if there is no such thing, or this login may not know."""
    try:
        return await asking
    except Refusal as refusal:
        if refusal.status in (403, 404):
            return None
        raise


def _rows_in(api: Api, response: httpx2.Response, shape: type[T]) -> list[T]:
    """Gitea writes null for an empty list, and for a row that it could not read."""
    rows: list[T | None] | None = api.shaped(response, list[shape | None] | None)  # type: ignore[valid-type,arg-type]
    return [row for row in rows or () if row is not None]
