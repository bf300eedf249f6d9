"""Git's passwords for http and https: asking its helpers for one, and lending it one where they have none."""

import contextlib
import os
import re
import shlex
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from truss_agent.machine.git.runner import Git, private_folder
from truss_agent.machine.git.settings import OF_TRANSPORT, Setting, settings_of
from truss_agent.machine.git.urls import RemoteUrl, urls_of
from truss_api.errors import TrussError

# Tokens that git may be lent, by `RemoteUrl.server`. Whoever knows the forges keeps this up.
lendable: dict[str, str] = {}

# Git itself has no terminal and no askpass here. These are for ssh and for credential managers.
_NO_PROMPTS = {"SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": "false", "GCM_INTERACTIVE": "never"}
_HELPER_SECONDS = 20
# It keeps no password, and gets a new one by opening a browser.
_BROWSER_HELPER = re.compile(r"(\S*git-credential-)?oauth(\s.*)?")
# It puts the token back for the next time. Forges take any user name with a token, and GitHub's apps need this one.
_LENDING_HELPER = (
    '!lend() {{ test "$1" = get && read -r token <{pipe} && printf "%s\\n" "$token" >{pipe}'
    ' && printf "username=x-access-token\\npassword=%s\\n" "$token"; }}; lend'
)


@dataclass(frozen=True, repr=False)
class Password:
    user: str
    secret: str


def unprompted(git: Git) -> Git:
    return git.using("credential.interactive=false", "core.askPass=", **_NO_PROMPTS)


async def kept_password(settings: Sequence[Setting], url: str) -> Password | None:
    """What git's helpers have for a URL. The settings must be vetted, and git reads no others."""
    kept = [each for each in settings if OF_TRANSPORT.fullmatch(each.key) and not _BROWSER_HELPER.fullmatch(each.value)]
    variables = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": str(len(kept))}
    for place, each in enumerate(kept):
        variables |= {f"GIT_CONFIG_KEY_{place}": each.key, f"GIT_CONFIG_VALUE_{place}": each.value}
    git = replace(unprompted(Git(Path("/"), variables).unconfined()), seconds=_HELPER_SECONDS)
    try:
        answer = await git.text("credential", "fill", stdin=os.fsencode(f"url={url}\n\n"))
    except TrussError:
        return None
    fields = dict(line.partition("=")[::2] for line in answer.split("\n"))
    return Password(fields.get("username", ""), fields["password"]) if fields.get("password") else None


@contextlib.asynccontextmanager
async def with_lent_passwords(person: Git, remote: str) -> AsyncIterator[Git]:
    """For git from `as_person`. A token waits in a pipe, so it is in no file and in no hook's environment."""
    settings = await settings_of(person) if lendable else []
    urls = {url for pushing in (False, True) for url in urls_of(settings, remote, pushing=pushing)[:1]}
    with contextlib.ExitStack() as pipes:
        for url in urls:
            parsed = RemoteUrl.parse(url)
            if parsed and (token := lendable.get(parsed.server)) and not await kept_password(settings, url):
                helper = _LENDING_HELPER.format(pipe=shlex.quote(str(_pipe_with(token, pipes))))
                # The empty one sets the person's helpers aside, which would store the token once it had worked.
                person = person.using(*(f"credential.{parsed.server}.helper={each}" for each in ("", helper)))
        yield person


def _pipe_with(token: str, pipes: contextlib.ExitStack) -> Path:
    path = pipes.enter_context(private_folder()) / "password"
    os.mkfifo(path, 0o600)
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    pipes.callback(os.close, descriptor)
    os.write(descriptor, os.fsencode(f"{token}\n"))
    return path
