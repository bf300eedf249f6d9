"""One token on one GitLab."""

from truss_agent.features.forges.gitlab.api import Api
from truss_agent.features.forges.gitlab.repository import GitLabRepository
from truss_agent.features.forges.gitlab.shapes import User
from truss_agent.features.forges.repository import Account, Address, ForgeRepository
from truss_api.v1.forge_pb2 import Forge


def connect(forge: Forge, token: str) -> Account:
    return GitLabAccount(Api(forge, token))


class GitLabAccount:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._repositories: dict[str, GitLabRepository] = {}

    async def user(self) -> str:
        return (await self._api.read("user", User)).username

    def repository(self, path: str) -> ForgeRepository:
        if path not in self._repositories:
            self._repositories[path] = GitLabRepository(self._api, Address(self._api.forge, path))
        return self._repositories[path]

    async def close(self) -> None:
        await self._api.wire.close()
