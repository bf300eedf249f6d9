"""Finds the person's token for a forge. It never prompts, and a token is kept in memory alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truss_agent.features.forges.kinds import KINDS, Environment, Program, UsualVariables
from truss_agent.machine.git.passwords import kept_password
from truss_agent.machine.git.settings import Setting
from truss_agent.machine.git.urls import RemoteUrl
from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import PERSON
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Forge

_PROGRAM_SECONDS = 20
_QUIET = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_TELEMETRY": "false",
    "NO_COLOR": "1",
    "GLAB_NO_PROMPT": "true",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
}
# gh and glab would give one of these for whichever host they were asked about.
_TOKEN_VARIABLE = re.compile(r"\w+_TOKEN")
# Anything else cannot go in a header, and an HTTP client's complaint would quote it.
_TOKEN = re.compile(r"[!-~]{1,4096}")
_REMOTE_URL = re.compile(r"remote\..*\.url")


@dataclass(frozen=True)
class Login:
    token: str = field(repr=False)
    # As in ForgeLogin.
    source: str
    # What to do when the forge refuses it.
    advice: str


async def find_login(forge: Forge, env: Environment, settings: Sequence[Setting], path: str) -> Login:
    """Raises FORGE_LOGIN if there is none. `path` is a repository's, or empty. The settings must be vetted."""
    kind = KINDS[forge.kind]
    if login := login_in_variables(forge, env):
        return login
    if name := forge.token_env:
        fault = "does not hold a token" if env.get(name) else "is not set"
        why = f"${name}, which is named for {forge.name}, {fault} where this host's node runs."
        raise TrussError(Reason.FORGE_LOGIN, f"{why} Set it, and restart Truss there.")
    if kind.program and (login := await _ask_program(kind.program, forge, env)):
        return login
    if password := await kept_password(settings, _git_url(forge, path, settings)):
        token = f"{password.user}:{password.secret}" if kind.takes_passwords else password.secret
        if kind.takes_passwords or _TOKEN.fullmatch(token):
            return Login(token, "git's credential helper", _how_to_sign_in(forge))
    raise TrussError(Reason.FORGE_LOGIN, f"This host has no login for {forge.name}. {_how_to_sign_in(forge)}")


def login_in_variables(forge: Forge, env: Environment) -> Login | None:
    """A named variable is the only one that counts."""
    usual = [name for each in KINDS[forge.kind].variables if _are_for(each, forge, env) for name in each.tokens]
    for name in [forge.token_env] if forge.token_env else usual:
        if _TOKEN.fullmatch(token := env.get(name, "").strip()):
            return Login(token, f"${name}", "Put a new token there, and restart Truss on that host.")
    return None


def _git_url(forge: Forge, path: str, settings: Sequence[Setting]) -> str:
    """As a remote has it, if one does: helpers may go by its user, and by its path to the letter."""
    wanted = RemoteUrl.parse(f"{forge.url}/{path}".lower())
    written = (each.value for each in settings if _REMOTE_URL.fullmatch(each.key))
    return next((url for url in written if RemoteUrl.parse(url.lower()) == wanted), f"{forge.url}/{path}")


def _are_for(variables: UsualVariables, forge: Forge, env: Environment) -> bool:
    host = variables.host_in(env)
    named, own = RemoteUrl.parse(host if "://" in host else f"https://{host}"), RemoteUrl.parse(forge.url)
    return bool(named and own and named.server == own.server)


async def _ask_program(program: Program, forge: Forge, env: Environment) -> Login | None:
    plain = {name: value for name, value in env.items() if not _TOKEN_VARIABLE.fullmatch(name)}
    argv = [program.name, *program.token_arguments, _host_of(forge)]
    try:
        if program.renewing_arguments:
            asked = f"protocol={forge.url.partition(':')[0]}\nhost={_host_of(forge)}\n\n".encode()
            renewing = [program.name, *program.renewing_arguments]
            await Child(PERSON).run(renewing, plain | _QUIET, Path("/"), seconds=_PROGRAM_SECONDS, given=asked)
        done = await Child(PERSON).run(argv, plain | _QUIET, Path("/"), seconds=_PROGRAM_SECONDS)
    except OSError:
        return None
    if done.status or not _TOKEN.fullmatch(token := done.stdout.decode(errors="replace").strip()):
        return None
    return Login(token, program.name, f"Run `{_sign_in_command(program, forge)}` on that host.")


def _how_to_sign_in(forge: Forge) -> str:
    kind = KINDS[forge.kind]
    naming = f"a variable that holds a token: `trussctl forge add {forge.url} --kind {kind.module} --token-env NAME`."
    return f"Run `{_sign_in_command(kind.program, forge)}`, or name {naming}" if kind.program else f"Name {naming}"


def _sign_in_command(program: Program, forge: Forge) -> str:
    return f"{program.name} auth login --hostname {_host_of(forge)}"


def _host_of(forge: Forge) -> str:
    return url.authority if (url := RemoteUrl.parse(forge.url)) else ""
