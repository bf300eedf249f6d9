"""Who wrote something, and whether they may write to the repository."""

import asyncio
from datetime import datetime
from urllib.parse import quote

from cachetools import TTLCache
from msgspec import Struct

from truss_agent.features.forges.gitea.api import Place, Refusal, all_rows, if_told
from truss_agent.features.forges.remarks import make_remark
from truss_api.v1.forge_pb2 import Remark

_REMEMBER_SECONDS = 300
_WRITING = ("write", "admin", "owner")


class User(Struct):
    # Below 1 for a deleted account, and for Actions.
    id: int
    login: str


class Said(Struct, kw_only=True):
    id: int
    user: User | None = None
    body: str = ""
    html_url: str = ""
    created_at: datetime
    # Of one that was brought from another forge, where `user` is whoever brought it.
    original_author: str = ""


class _Permission(Struct):
    permission: str


class _Team(Struct):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def may_write(self) -> bool:
        return (self.units_map or {}).get("repo.code", self.permission) in _WRITING


class _InGroup(Struct):
    is_owner: bool


def name_of(user: User | None) -> str:
    return user.login if user else "ghost"


class Writers:
    """Gitea tells only a repository's administrators who may write. For others it is worked out, and doubt means no."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._known: TTLCache[int, bool] = TTLCache(1000, _REMEMBER_SECONDS)
        self._asking = asyncio.Lock()

    def vouch_for(self, user: User | None) -> None:
        """For one whose review counts towards a merge."""
        if user:
            self._known[user.id] = True

    async def include(self, user: User | None) -> bool:
        if not user or user.id < 1:
            return False
        async with self._asking:
            if (known := self._known.get(user.id)) is None:
                known = self._known[user.id] = await self._look_up(user)
        return known

    async def remark(self, said: Said, kind: str = "comment") -> Remark:
        """Ids are unique only within a `kind`."""
        may_write = not said.original_author and await self.include(said.user)
        author, text = said.original_author or name_of(said.user), said.body.replace("\r\n", "\n")
        return make_remark(f"{kind}-{said.id}", author, may_write, text, said.created_at)

    async def _look_up(self, user: User) -> bool:
        # It leaves out what a team may do where that is set for each part of a repository.
        told = await if_told(self._place.get(f"collaborators/{user.login}/permission", _Permission))
        if told and told.permission in _WRITING:
            return True
        return bool(await if_told(self._is_worked_out(user, was_told=bool(told))))

    async def _is_worked_out(self, user: User, *, was_told: bool) -> bool:
        """Those who can be given an issue are the writers, and the members of any team that may only read."""
        if user not in await self._place.rows("assignees", User):
            return False
        api, teams = self._place.api, await self._teams()
        if all(team.may_write for team in teams):
            return True
        if not was_told and user in await self._place.all("collaborators", User):
            return True
        for team in filter(lambda team: team.may_write, teams):
            if user in (await if_told(all_rows(api, f"teams/{team.id}/members", User)) or ()):
                return True
        group = self._place.path.partition("/")[0]
        return api.shaped(
            await api.send("GET", quote(f"users/{user.login}/orgs/{group}/permissions")), _InGroup
        ).is_owner

    async def _teams(self) -> list[_Team]:
        try:
            return await self._place.rows("teams", _Team)
        except Refusal as refusal:
            if refusal.status == 405:  # a person owns it
                return []
            raise
