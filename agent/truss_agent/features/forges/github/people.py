"""Who wrote something, and whether they may write to the repository."""

from datetime import datetime
from urllib.parse import quote

import msgspec
from cachetools import TTLCache

from truss_agent.features.forges.github.api import Node, Place, Refusal
from truss_agent.features.forges.remarks import make_remark
from truss_api.errors import Reason
from truss_api.v1.forge_pb2 import Remark

# Of a repository's `viewerPermission`.
WRITING = ("ADMIN", "MAINTAIN", "WRITE")
SAID = "fragment said on Comment { id body createdAt authorAssociation author { __typename login } }"

_REMEMBER_SECONDS = 300


class Actor(Node):
    login: str
    kind: str = msgspec.field(name="__typename", default="User")


class Said(Node):
    id: str
    body: str
    created_at: datetime
    author_association: str
    # Null once their account is deleted.
    author: Actor | None


class _Permission(msgspec.Struct):
    permission: str


def name_of(actor: Actor | None) -> str:
    """GraphQL gives an app a name that a person may have too."""
    if actor is None:
        return "ghost"
    return f"{actor.login}[bot]" if actor.kind == "Bot" else actor.login


def is_person(actor: Actor | None) -> bool:
    """An app never counts as a writer: it may repeat a stranger's words."""
    return actor is not None and actor.kind == "User"


def with_plain_newlines(text: str) -> str:
    """What is typed on GitHub's pages is stored with CRLF."""
    return text.replace("\r\n", "\n")


def remark_of(said: Said, *, may_write: bool) -> Remark:
    return make_remark(said.id, name_of(said.author), may_write, with_plain_newlines(said.body), said.created_at)


class Writers:
    """`authorAssociation` cannot tell: a member or a collaborator may have the right to read and no more."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._known: TTLCache[str, bool] = TTLCache(1000, _REMEMBER_SECONDS)

    def note(self, actor: Actor | None, *, may_write: bool) -> None:
        """What a review has told of its author."""
        if is_person(actor):
            self._known[name_of(actor)] = may_write

    async def include(self, actor: Actor | None, association: str, viewer_permission: str | None) -> bool:
        """GitHub tells only a writer who else is one. Anybody else knows of the owner, and of those who reviewed."""
        if not is_person(actor):
            return False
        if association == "OWNER":
            return True
        login = name_of(actor)
        known = self._known.get(login)
        # An app's token has no permission of its own to show.
        if known is None and viewer_permission in (*WRITING, None):
            known = self._known[login] = await self._look_up(login)
        return bool(known)

    async def remark(self, said: Said, viewer_permission: str | None) -> Remark:
        return remark_of(said, may_write=await self.include(said.author, said.author_association, viewer_permission))

    async def _look_up(self, login: str) -> bool:
        url = f"{self._place.url}/collaborators/{quote(login, safe='')}/permission"
        try:
            return (await self._place.api.get(url, _Permission)).permission in ("admin", "write")
        except Refusal as refusal:
            if refusal.status == 403 or refusal.reason is Reason.NOT_FOUND:
                return False
            raise
