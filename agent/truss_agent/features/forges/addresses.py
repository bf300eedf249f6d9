"""Which forge a remote's URL leads to, and which repository there. Nothing here uses the network."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from truss_agent.features.forges.repository import Address
from truss_agent.machine.git.runner import git_environment
from truss_agent.machine.git.settings import Setting
from truss_agent.machine.git.urls import RemoteUrl
from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import PERSON
from truss_api.v1.forge_pb2 import Forge

_SSH_SECONDS = 10
# It goes into the paths of requests, so no part of it may climb out or begin a query.
_REPOSITORY = re.compile(r"(?!\.\.?/)[\w.+-]+(/(?!\.\.?(/|$))[\w.+-]+)+")
# A forge's second name, such as for ssh on port 443.
_OTHER_NAME = re.compile(r"^(www|ssh|altssh)\.")
_SSH_ALIAS = re.compile(r"\w[\w.-]*")


async def find_address(forges: Sequence[Forge], url: str, settings: Sequence[Setting]) -> Address | None:
    """The settings must be vetted, since they say which ssh to ask about an alias."""
    if not (remote := RemoteUrl.parse(url)):
        return None
    if address := _on_host(forges, remote, remote.host):
        return address
    return _on_host(forges, remote, await _behind_alias(remote.host, settings)) if "ssh" in remote.scheme else None


def _on_host(forges: Sequence[Forge], remote: RemoteUrl, host: str) -> Address | None:
    tops = [(forge, top) for forge in forges if (top := RemoteUrl.parse(forge.url))]
    # Of two forges on one host, that with the longer path is the closer fit.
    tops.sort(key=lambda each: -len(each[1].path))
    for name in (host, _OTHER_NAME.sub("", host)):
        for forge, top in tops:
            if top.host == name and _REPOSITORY.fullmatch(path := _path_under(top, remote)):
                return Address(forge, path.lower())
    return None


def _path_under(top: RemoteUrl, remote: RemoteUrl) -> str:
    if not remote.is_web:  # ssh has a port of its own, and knows of no sub-path
        return remote.path
    prefix = f"{top.path}/".lstrip("/")
    return (
        unquote(remote.path.removeprefix(prefix)) if remote.port == top.port and remote.path.startswith(prefix) else ""
    )


async def _behind_alias(host: str, settings: Sequence[Setting]) -> str:
    """The host that git's ssh would connect to. Empty if it does not say."""
    if not _SSH_ALIAS.fullmatch(host):
        return ""
    env = git_environment()
    configured = next((each.value for each in reversed(settings) if each.key == "core.sshcommand"), "")
    command = env.get("GIT_SSH_COMMAND") or configured or '"${GIT_SSH:-ssh}"'
    argv = ["/bin/sh", "-c", f'{command} "$@"', "ssh", "-G", "-o", "CanonicalizeHostname=no", host]
    try:
        done = await Child(PERSON).run(argv, env, Path("/"), seconds=_SSH_SECONDS)
    except OSError:
        return ""
    said = re.search(r"^hostname (\S+)", done.stdout.decode(errors="replace"), re.MULTILINE)
    return said[1].lower() if said else ""
