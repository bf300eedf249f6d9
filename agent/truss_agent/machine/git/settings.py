"""Git's settings: writing them, and telling the person's from those that an agent may have planted."""

import hashlib
import os
import re
from typing import NamedTuple

from truss_agent.machine.git import data
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError

# Those that choose what runs, or what is reached, with the person's logins.
OF_TRANSPORT = re.compile(
    r"(credential|url|http|ssh|protocol)\..*|core\.(sshcommand|gitproxy|askpass)"
    r"|remote\..*\.(url|pushurl|uploadpack|receivepack|vcs|proxy)"
    r"|lfs\.(.*\.)?(url|pushurl|path|args|standalonetransferagent|storage)|remote\..*\.lfs(push)?url"
)
OF_SIGNING = re.compile(r"gpg\..*|user\.signingkey")
# Where the person says that a setting is theirs. No agent can write their global settings.
_ACCEPTED = "truss.accepted"
_REMOTE_URL = re.compile(r"remote\..*\.url")
_NETWORK_URL = re.compile(r"(https?|ssh)://\w\S*|\w[\w.-]*@\w[\w.-]*:[\w~/]\S*")


class Setting(NamedTuple):
    key: str
    value: str
    # It is the repository's own, and not the machine's or the person's global one.
    local: bool

    @property
    def digest(self) -> str:
        return _digest(f"{self.key}\n{self.value}")


async def settings_of(git: Git) -> list[Setting]:
    """In the order in which git reads them. Listing them runs nothing that they name."""
    fields = await git.unconfined().records("config", "--list", "-z", "--show-scope")
    entries = ((scope, *text.partition("\n")) for scope, text in zip(fields[::2], fields[1::2], strict=True))
    return [
        Setting(key, value if has_value else "true", scope in ("local", "worktree"))
        for scope, key, has_value, value in entries
    ]


def digests_of(settings: list[Setting]) -> set[str]:
    """What `Exposures.trust` keeps of a repository's own settings, since one may hold a password."""
    return {digest for each in settings if each.local for digest in (each.digest, _digest(each.key))}


async def vetted_settings(git: Git, kind: re.Pattern[str]) -> list[Setting]:
    """All of them. Raises if one of this kind is new since an agent first could write the repository."""
    settings = await settings_of(git)
    if not (git.guard and git.policy):
        return settings
    _, git_folder = data.folders_of(git.folder)
    trusted = git.guard.exposures.trusted(git_folder)
    accepted = {word for each in settings if each.key == _ACCEPTED and not each.local for word in each.value.split()}
    new = [each for each in settings if each.local and kind.fullmatch(each.key) and each.digest not in trusted]
    if doubted := [each for each in new if each.digest not in accepted and not _adds_a_remote(each, trusted)]:
        names = ", ".join(dict.fromkeys(each.key for each in doubted))
        command = f"git config --global --add {_ACCEPTED} '{' '.join(each.digest for each in doubted)}'"
        advice = f"See `git config --local --list` there. If that is your own change, run `{command}`."
        raise TrussError(Reason.UNSUPPORTED, f"{names} changed in {git.folder}, where an agent has worked. {advice}")
    git.guard.exposures.trust(git_folder, digests_of(new))
    return settings


def entry(key: str, value: str) -> bytes:
    """As a file of settings has it."""
    section, _, name = key.rpartition(".")
    section, _, subsection = section.partition(".")
    heading = f"{section} {quoted(subsection)}" if subsection else section
    return os.fsencode(f"[{heading}]\n\t{name} = {quoted(value)}\n")


def quoted(text: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n")
    return f'"{escaped}"'


def _adds_a_remote(setting: Setting, trusted: set[str]) -> bool:
    """A new one on another machine, which can run nothing here and takes the place of none."""
    is_new = bool(_REMOTE_URL.fullmatch(setting.key)) and _digest(setting.key) not in trusted
    return is_new and bool(_NETWORK_URL.fullmatch(setting.value))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
