"""Requests to GitLab, with typed answers, and its refusals in Truss's words."""

import asyncio
from collections.abc import Awaitable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec
from cachetools import LRUCache
from gidgetlab import sansio
from gidgetlab.abc import GitLabAPI
from gidgetlab.exceptions import GitLabException

from truss_agent.features.forges.wire import Wire
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Forge

Shape = TypeVar("Shape")

_PAGE_SIZE = 100
_MOST_PAGES = 10
_KEPT_ANSWERS = 1000
_AT_ONCE = 4
_LONGEST_REASON = 300


class Refusal(TrussError):
    def __init__(self, reason: Reason, message: str, status: int) -> None:
        super().__init__(reason, message)
        self.status = status


def project_url(project: str | int) -> str:
    """By its path or its id."""
    return f"projects/{segment(str(project))}"


def segment(text: str) -> str:
    return quote(text, safe="")


async def if_visible(answer: Awaitable[Shape]) -> Shape | None:
    """None for what is not there, is turned off, needs a paid plan, or is kept from this user."""
    try:
        return await answer
    except Refusal as refusal:
        if refusal.status in (403, 404) and refusal.reason is not Reason.FORGE_LOGIN:
            return None
        raise


class Api(GitLabAPI):
    """gidgetlab makes each read conditional. A `url` is relative to the API's top."""

    def __init__(self, forge: Forge, token: str) -> None:
        super().__init__("truss", access_token=token, url=forge.url, cache=LRUCache(_KEPT_ANSWERS))
        self.forge = forge
        self.wire = Wire(forge)
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def read(self, url: str, shape: type[Shape], **query: str | int) -> Shape:
        return (await self._exchange("GET", url, shape, query, b""))[0]

    async def read_all(self, url: str, shape: type[list[Shape]], **query: str | int) -> list[Shape]:
        """At most 1,000. Pages are counted here, since a link to the next may name another address of the forge."""
        found: list[Shape] = []
        for number in range(1, _MOST_PAGES + 1):
            page, more = await self._exchange("GET", url, shape, query | {"per_page": _PAGE_SIZE, "page": number}, b"")
            found += page
            # A full page that has not changed is remembered without the link that it has gained since.
            if not more and len(page) < _PAGE_SIZE:
                break
        return found

    async def change(self, method: str, url: str, shape: type[Shape], **fields: object) -> Shape:
        return (await self._exchange(method, url, shape, {}, fields))[0]

    async def read_text(self, url: str, **query: str) -> str:
        response = await self.wire.send("GET", self.format_url(url, query), self._headers())
        return self._accepted(response).content.decode(errors="replace")

    async def read_tail(self, url: str) -> str:
        response = await self.wire.tail(self.format_url(url, {}), self._headers())
        return self._accepted(response).content.decode(errors="replace")

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _exchange(
        self, method: str, url: str, shape: type[Shape], query: dict[str, Any], fields: object
    ) -> tuple[Shape, bool]:
        try:
            data, more = await self._make_request(method, url, query, fields)
            return msgspec.convert(data, shape), bool(more)
        except (GitLabException, ValueError, LookupError, msgspec.ValidationError) as error:
            message = f"{self.forge.name} does not answer as GitLab 16 or later does. Check its URL and its kind."
            raise TrussError(Reason.FORGE_UNREACHABLE, message) from error

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        async with self._turns:
            response = self._accepted(await self.wire.send(method, url, headers, body))
        return response.status_code, response.headers, response.content

    def _headers(self) -> dict[str, str]:
        return sansio.create_headers(self.requester, access_token=self.access_token)

    def _accepted(self, response: httpx2.Response) -> httpx2.Response:
        status, name = response.status_code, self.forge.name
        if status < 400:
            return response
        body = _body_of(response)
        if status == 401:
            raise Refusal(Reason.FORGE_LOGIN, f"{name} does not accept the token.", status)
        if body.get("error") in ("insufficient_scope", "insufficient_granular_scope"):
            raise Refusal(Reason.FORGE_LOGIN, f"The token for {name} lacks the `api` scope.", status)
        said = _in_words(body.get("message") or body.get("error") or response.reason_phrase)
        said = said.replace(self.access_token or "\0", "…").removeprefix(f"{status} ")[:_LONGEST_REASON].rstrip(".")
        if status == 404:
            message = f"{name} says: {said}. Check the name or number, and that the token's user may see it."
            raise Refusal(Reason.NOT_FOUND, message, status)
        if status == 408:
            raise Refusal(Reason.FORGE_UNREACHABLE, f"{name} took too long. Try again later.", status)
        advice = " Ask a maintainer for the role that it needs." if status == 403 else ""
        raise Refusal(Reason.FORGE_REFUSED, f"{name} refuses: {said}.{advice}", status)


def _body_of(response: httpx2.Response) -> dict[str, object]:
    try:
        return msgspec.json.decode(response.content, type=dict[str, object])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return {}


def _in_words(message: object) -> str:
    """A reason comes as a sentence, a list of them, or a list for each field."""
    if isinstance(message, list):
        return "; ".join(map(_in_words, message))
    if isinstance(message, dict):
        return "; ".join(f"{field} {_in_words(faults)}".removeprefix("base ") for field, faults in message.items())
    return " ".join(str(message).split())
