"""Who may write to a project."""

from cachetools import TTLCache

from truss_agent.features.forges.gitlab.api import Api, if_visible
from truss_agent.features.forges.gitlab.shapes import Issue, Member, Note, User
from truss_agent.features.forges.remarks import make_remark
from truss_api.v1.forge_pb2 import Remark

_DEVELOPER = 30
_REMEMBERED_PEOPLE = 1000
_REMEMBERED_SECONDS = 300


class People:
    def __init__(self, api: Api, project_url: str) -> None:
        self._api = api
        self._project_url = project_url
        self._writers: TTLCache[int, bool] = TTLCache(_REMEMBERED_PEOPLE, _REMEMBERED_SECONDS)

    async def may_write(self, user: User) -> bool:
        """A role counts whether it was given in the project or in a group above it."""
        if (known := self._writers.get(user.id)) is not None:
            return known
        member = await if_visible(self._api.read(f"{self._project_url}/members/all/{user.id}", Member))
        writes = member is not None and member.is_active and member.access_level >= _DEVELOPER
        self._writers[user.id] = writes
        return writes

    async def remark(self, written: Note | Issue) -> Remark:
        """What was imported stands under the name of whoever imported it, so its real author is not known."""
        may_write = not written.imported and await self.may_write(written.author)
        name, text = (written.id, written.body) if isinstance(written, Note) else (written.iid, written.description)
        return make_remark(str(name), written.author.username, may_write, text or "", written.created_at)
