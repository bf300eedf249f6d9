"""GitHub's REST and GraphQL APIs, with typed replies and Truss's errors."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlsplit

import gidgethub
import httpx2
import msgspec
from cachetools import LRUCache
from gidgethub import sansio
from gidgethub.abc import GitHubAPI

from truss_agent.features.forges.wire import Wire, seconds_until
from truss_agent.machine.text import clip
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Forge

T = TypeVar("T")

_REMEMBERED_REPLIES = 256
_REASON_CHARACTERS = 500


class Node(msgspec.Struct, rename="camel"):
    """A part of a GraphQL reply."""


class PageInfo(Node):
    has_previous_page: bool = False
    start_cursor: str | None = None


class Page(Node, Generic[T]):
    # One that the token may not read is null.
    nodes: list[T | None] = []
    page_info: PageInfo = msgspec.field(default_factory=PageInfo)

    @property
    def items(self) -> list[T]:
        return [node for node in self.nodes if node is not None]

    @property
    def earlier(self) -> str | None:
        """The cursor of the page before, if there is one."""
        return self.page_info.start_cursor if self.page_info.has_previous_page else None


class Refusal(TrussError):
    def __init__(self, reason: Reason, message: str, status: int) -> None:
        super().__init__(reason, message)
        self.status = status


class _Problem(msgspec.Struct):
    message: str = ""
    # GraphQL's.
    type: str = ""
    path: list[str | int] = []
    # REST's.
    field: str = ""
    code: str = ""


class _Failure(msgspec.Struct):
    message: str = ""
    errors: list[_Problem | str] | str = []

    @property
    def words(self) -> str:
        errors = [self.errors] if isinstance(self.errors, str) else self.errors
        details = [each if isinstance(each, str) else each.message or f"{each.field} is {each.code}" for each in errors]
        return " ".join(details) or self.message


def api_urls(forge_url: str) -> tuple[str, str]:
    """REST's and GraphQL's."""
    host = urlsplit(forge_url).hostname or ""
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://api.{host}/graphql"
    return f"{forge_url}/api/v3", f"{forge_url}/api/graphql"


class Api(GitHubAPI):
    """A GET is conditional once it has been answered, and then costs nothing of the rate limit."""

    def __init__(self, forge: Forge, token: str) -> None:
        rest_url, self._graphql_url = api_urls(forge.url)
        super().__init__("truss", oauth_token=token, base_url=rest_url, cache=LRUCache(_REMEMBERED_REPLIES))
        self.forge = forge
        self.wire = Wire(forge, rest_url)

    async def get(self, url: str, shape: type[T]) -> T:
        return self.shaped(await self.getitem(url), shape)

    async def get_all(self, url: str, shape: type[T], key: str | None = None) -> list[T]:
        """Every page. `key` names the list, where a page is an object."""
        return [self.shaped(item, shape) async for item in self.getiter(url, iterable_key=key)]

    async def get_tail(self, url: str) -> str:
        headers = sansio.create_headers(self.requester, oauth_token=self.oauth_token)
        response = await self.wire.tail(f"{self.base_url}{url}", headers)
        if response.is_error and not str(response.url).startswith(self.base_url):
            return ""  # The store to which GitHub sent us has lost it.
        self._require_granted(response)
        return response.content.decode(errors="replace")

    async def ask(
        self, query: str, shape: type[T], variables: Mapping[str, object], optional: tuple[str, ...] = ()
    ) -> T:
        """What lies under a field named in `optional` may be kept from the token, or be gone, and is then null."""
        try:
            data = await self.graphql(query, endpoint=self._graphql_url, **variables)
        except gidgethub.QueryError as error:
            for problem in self.shaped(error.response["errors"], list[_Problem]):
                if problem.type not in ("FORBIDDEN", "NOT_FOUND") or set(optional).isdisjoint(problem.path):
                    raise self._error_of(problem) from None
            data = error.response.get("data")
        except gidgethub.GraphQLException as error:
            raise self._not_github() from error
        return self.shaped(data, shape)

    def shaped(self, data: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(data, shape)
        except msgspec.ValidationError as error:
            raise self._not_github() from error

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        response = await self.wire.send(method, url, headers, body)
        self._require_granted(response)
        if response.status_code != 304 and not _is_json(response):
            raise self._not_github()
        return response.status_code, response.headers, response.content

    def _require_granted(self, response: httpx2.Response) -> None:
        if not response.is_error:
            return
        status, headers, name = response.status_code, response.headers, self.forge.name
        words = response.reason_phrase
        with suppress(msgspec.DecodeError):
            words = msgspec.json.decode(response.content, type=_Failure).words or words
        if status == 401:
            raise Refusal(Reason.FORGE_LOGIN, f"{name} does not accept the token.", status)
        if status == 403 and "rate limit" in words.lower():
            self.wire.pause()
        if status == 403 and "x-github-sso" in headers:
            message = f"{name} wants the token authorized for this organization's single sign-on."
            raise Refusal(Reason.FORGE_LOGIN, message, status)
        if status in (403, 404) and (lacking := _lacking(words, headers)):
            raise Refusal(Reason.FORGE_LOGIN, f"The token for {name} lacks {lacking}.", status)
        if status in (404, 410):
            path = response.url.path.removeprefix(urlsplit(self.base_url).path).removeprefix("/repos/")
            message = f"{name} has no {path}, or the token may not see it. Check the remote's URL, and the token."
            raise Refusal(Reason.NOT_FOUND, message, status)
        raise Refusal(Reason.FORGE_REFUSED, f"{name} refused: {_sentence(words)}", status)

    def _error_of(self, problem: _Problem) -> TrussError:
        name, words = self.forge.name, _sentence(problem.message)
        if problem.type.startswith("RATE_LIMIT"):
            if self.rate_limit is not None and self.rate_limit.remaining <= 0:
                self.wire.pause(seconds_until(int(self.rate_limit.reset_datetime.timestamp())))
            self.wire.pause()
        if problem.type == "NOT_FOUND":
            return TrussError(Reason.NOT_FOUND, f"{name}: {words} Check it, and that the token may see it.")
        if problem.type == "INSUFFICIENT_SCOPES" or "not accessible by" in words or "SAML" in words:
            return TrussError(Reason.FORGE_LOGIN, f"The token for {name} may not do that: {words}")
        if words.startswith("Something went wrong"):
            return TrussError(Reason.FORGE_UNREACHABLE, f"{name} failed to answer. Try again later.")
        return TrussError(Reason.FORGE_REFUSED, f"{name} refused: {words}")

    def _not_github(self) -> TrussError:
        message = f"{self.forge.url} does not answer as GitHub does. Check its URL and kind in `trussctl forge list`."
        return TrussError(Reason.FORGE_UNREACHABLE, message)


class Place:
    """One repository, as each API names it."""

    def __init__(self, api: Api, path: str) -> None:
        self.api = api
        self.path = path
        self.owner, _, self.name = path.partition("/")
        self.url = f"/repos/{quote(self.owner, safe='')}/{quote(self.name, safe='')}"

    async def ask(self, query: str, shape: type[T], optional: tuple[str, ...] = (), **variables: Any) -> T:
        """For a query that takes `$owner` and `$name`."""
        return await self.api.ask(query, shape, {"owner": self.owner, "name": self.name, **variables}, optional)


def _is_json(response: httpx2.Response) -> bool:
    try:
        msgspec.json.decode(response.content, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return "json" in response.headers.get("content-type", "")


def _lacking(words: str, headers: Mapping[str, str]) -> str:
    """The permission of a fine-grained token, or the scope of a classic one, for want of which a request failed."""
    if "not accessible by" in words:
        permission = headers.get("x-accepted-github-permissions")
        return f"the permission {permission}" if permission else "a permission"
    held = set(headers.get("x-oauth-scopes", "repo").replace(",", " ").split())
    return "" if held & {"repo", "public_repo"} else "the scope `repo`"


def _sentence(words: str) -> str:
    return clip(" ".join(words.split()), _REASON_CHARACTERS).rstrip(".") + "."
