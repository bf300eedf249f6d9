"""A remote's URL, in each of the ways in which git takes one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from truss_agent.machine.git.settings import Setting

_HOST = r"(?P<host>\[[^/\]]+\]|[^/:]+)"
_URL = re.compile(rf"(?P<scheme>[\w+]+)://(?:[^/]*@)?{_HOST}(?::(?P<port>[0-9]{{0,5}}))?(?P<path>/.*)?")
_SCP_FORM = re.compile(rf"(?:[^/:]*@)?{_HOST}:(?!//)(?P<path>.+)")
_WEB_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class RemoteUrl:
    """It holds no user or password."""

    scheme: str
    # In lower case.
    host: str
    # 0 for the usual one.
    port: int
    # With no slash at either end, and no `.git`.
    path: str

    @classmethod
    def parse(cls, url: str) -> "RemoteUrl | None":
        """None for a local path."""
        if not (match := _URL.fullmatch(url) or _SCP_FORM.fullmatch(url)):
            return None
        parts = match.groupdict("")
        scheme, port = parts.get("scheme", "ssh").lower(), int(parts.get("port") or 0)
        path = parts["path"].strip("/").removesuffix(".git")
        return cls(scheme, parts["host"].lower(), 0 if port == _WEB_PORTS.get(scheme) else port, path)

    @property
    def is_web(self) -> bool:
        return self.scheme in _WEB_PORTS

    @property
    def authority(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def server(self) -> str:
        return f"{self.scheme}://{self.authority}"


def urls_of(settings: Sequence[Setting], remote: str, *, pushing: bool = False) -> list[str]:
    """The URL that git goes to, and then the one that is written, if `insteadOf` changes it."""
    if pushing and (written := _first(settings, f"remote.{remote}.pushurl")):
        used = _rewritten(settings, written, "insteadof")
    else:
        written = _first(settings, f"remote.{remote}.url")
        used = _rewritten(settings, written, "pushinsteadof") if pushing else ""
        used = used or _rewritten(settings, written, "insteadof")
    return [url for url in (used, written) if url]


def _first(settings: Sequence[Setting], key: str) -> str:
    return next((each.value for each in settings if each.key == key), "")


def _rewritten(settings: Sequence[Setting], url: str, rule: str) -> str:
    """By the longest rule that fits. Empty if none does."""
    rules = [each for each in settings if each.key.startswith("url.") and each.key.endswith(f".{rule}")]
    if not (fitting := [each for each in rules if url and url.startswith(each.value)]):
        return ""
    longest = max(fitting, key=lambda each: len(each.value))
    return longest.key.removeprefix("url.").removesuffix(f".{rule}") + url.removeprefix(longest.value)
