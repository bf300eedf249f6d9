"""The forges that this host knows, and the person's way into each."""

import asyncio
import contextlib
import importlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from truss_agent.features.forges.addresses import find_address
from truss_agent.features.forges.kinds import KINDS, Environment
from truss_agent.features.forges.logins import find_login, login_in_variables
from truss_agent.features.forges.repository import Account, Address, ForgeRepository
from truss_agent.features.forges.signed_in import SignedIn, SignedInRepository, with_advice
from truss_agent.machine.git import passwords
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.settings import OF_TRANSPORT, settings_of, vetted_settings
from truss_agent.machine.git.urls import RemoteUrl, urls_of
from truss_agent.machine.processes.environment import withheld_variables
from truss_agent.machine.sandbox.secrets import own_login_variables
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Forge, ForgeLogin

# In no repository, so it has only the person's global settings.
_ANYWHERE = Git(Path("/")).unconfined()


class Forges:
    def __init__(self, environment: Callable[[], Environment]) -> None:
        self._environment = environment
        self._named: list[Forge] = []
        self._defined = asyncio.Event()
        # By the checkout too, whose settings may choose among the person's accounts.
        self._repositories: dict[tuple[Path, str, str], ForgeRepository] = {}
        # By the forge's URL, its kind and the token.
        self._accounts: dict[tuple[str, int, str], Account] = {}
        self._connecting = asyncio.Lock()

    def define(self, forges: Iterable[Forge]) -> None:
        """Takes the hub's list. From now on, no process that the node starts gets the variables that it names."""
        named = [forge for forge in forges if forge.kind in KINDS]
        if named != self._named:
            self._repositories.clear()
        self._named = named
        withheld_variables.clear()
        withheld_variables.update(forge.token_env for forge in named if forge.token_env)
        usual = [each for kind in KINDS.values() for each in kind.variables if each.host_in(self._environment())]
        own_login_variables.clear()
        own_login_variables.update(name for each in usual for name in each.tokens)
        passwords.lendable.clear()
        for forge in named:
            if (url := RemoteUrl.parse(forge.url)) and (login := login_in_variables(forge, self._environment())):
                passwords.lendable[url.server] = login.token
        self._defined.set()

    async def known(self) -> list[Forge]:
        """The hub's, and then those that gh or glab is signed in to."""
        await self._defined.wait()
        return [*self._named, *await asyncio.to_thread(self._signed_in_elsewhere)]

    async def forge_at(self, url: str) -> Forge:
        """The one with that URL, or with that among its pages. Raises NO_FORGE."""
        if fitting := [forge for forge in await self.known() if f"{url}/".lower().startswith(f"{forge.url}/".lower())]:
            return max(fitting, key=lambda forge: len(forge.url))
        where = parsed.server if (parsed := RemoteUrl.parse(url)) else "that address"
        raise TrussError(Reason.NO_FORGE, f"No forge is known at {where}. `trussctl forge add` names one.")

    async def address_of(self, git: Git, remote: str, *, pushing: bool = False) -> Address | None:
        """With `pushing`, of where a push goes. Raises if a setting may be an agent's."""
        forges, settings = await asyncio.gather(self.known(), vetted_settings(git, OF_TRANSPORT))
        for url in urls_of(settings, remote, pushing=pushing):
            if address := await find_address(forges, url, settings):
                return address
        return None

    async def repository(self, git: Git, address: Address) -> ForgeRepository:
        """It makes no request. Raises FORGE_LOGIN if there is no login."""
        key = (git.folder, address.forge.url, address.path)
        if key not in self._repositories:
            sign_in = partial(self._sign_in, git, address.forge, address.path)
            self._repositories.setdefault(key, SignedInRepository(address, await sign_in(), sign_in))
        return self._repositories[key]

    async def has_login(self, forge: Forge) -> bool:
        """It makes no request."""
        with contextlib.suppress(TrussError):
            return bool(await find_login(forge, self._environment(), await settings_of(_ANYWHERE), ""))
        return False

    async def who(self, forge: Forge, git: Git = _ANYWHERE) -> ForgeLogin:
        """Asks the forge, with a login that is looked up anew. It has no `source` if there is none."""
        try:
            signed_in = await self._sign_in(git, forge, "")
        except TrussError as error:
            return ForgeLogin(forge=forge, problem=error.message)
        answer = ForgeLogin(forge=forge, source=signed_in.login.source)
        try:
            answer.user = await signed_in.account.user()
        except TrussError as error:
            answer.problem = with_advice(error, signed_in.login).message
        return answer

    async def close(self) -> None:
        await asyncio.gather(*(account.close() for account in self._accounts.values()))

    async def _sign_in(self, git: Git, forge: Forge, path: str) -> SignedIn:
        login = await find_login(forge, self._environment(), await vetted_settings(git, OF_TRANSPORT), path)
        key = (forge.url, forge.kind, login.token)
        async with self._connecting:
            if key not in self._accounts:
                self._accounts[key] = await asyncio.to_thread(_connect, forge, login.token)
        return SignedIn(login, self._accounts[key])

    def _signed_in_elsewhere(self) -> list[Forge]:
        taken = {url.authority for forge in self._named if (url := RemoteUrl.parse(forge.url))}
        return [
            Forge(url=text, kind=number, name=url.host)
            for number, kind in KINDS.items()
            for text in (kind.program.signed_in(self._environment()) if kind.program else ())
            if (url := RemoteUrl.parse(text)) and url.is_web and url.authority not in taken
        ]


def _connect(forge: Forge, token: str) -> Account:
    """The first of a kind loads its client, which takes a while."""
    account: Account = importlib.import_module(f"{__package__}.{KINDS[forge.kind].module}").connect(forge, token)
    return account
