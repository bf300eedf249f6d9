"""What differs between the kinds of forge before a client is loaded."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from truss_api.v1.forge_pb2 import FORGE_KIND_GITEA, FORGE_KIND_GITHUB, FORGE_KIND_GITLAB, ForgeKind

Environment = Mapping[str, str]


@dataclass(frozen=True)
class UsualVariables:
    """Variables in which other programs look for a token. It is for one host, and goes to no other."""

    tokens: tuple[str, ...]
    # The first of these that is set names that host.
    hosts: tuple[str, ...] = ()
    default_host: str = ""

    def host_in(self, env: Environment) -> str:
        return next(filter(None, map(env.get, self.hosts)), self.default_host)


@dataclass(frozen=True)
class Program:
    """A forge's own command, which keeps the person's logins."""

    name: str
    # With the host's name after them, these print its token.
    token_arguments: tuple[str, ...]
    # The URLs of the forges that it is signed in to. It reads files.
    signed_in: Callable[[Environment], list[str]]
    # These make it git's credential helper, which renews a token that has run out. Printing one does not.
    renewing_arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind:
    # Beside this one. It has `connect`.
    module: str
    variables: tuple[UsualVariables, ...]
    program: Program | None = None
    # Its API takes an account's own password too, so `connect` is given git's as USER:PASSWORD.
    takes_passwords: bool = False


def _signed_in_to_gh(env: Environment) -> list[str]:
    folder = Path(env.get("GH_CONFIG_DIR") or _config_home(env) / "gh")
    return [f"https://{host}" for host in _mapping_in(folder / "hosts.yml")]


def _signed_in_to_glab(env: Environment) -> list[str]:
    usual = [_home(env) / ".config", _config_home(env), _home(env) / "Library/Application Support"]
    folders = [Path(env["GLAB_CONFIG_DIR"])] if env.get("GLAB_CONFIG_DIR") else [each / "glab-cli" for each in usual]
    hosts = _mapping(next(filter(None, (_mapping_in(each / "config.yml") for each in folders)), {}).get("hosts"))
    return [
        f"{entry.get('api_protocol') or 'https'}://{host}/{entry.get('subfolder') or ''}".rstrip("/")
        for host, entry in zip(hosts, map(_mapping, hosts.values()), strict=True)
    ]


def _home(env: Environment) -> Path:
    return Path(env.get("HOME") or os.devnull)


def _config_home(env: Environment) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or _home(env) / ".config")


def _mapping_in(path: Path) -> dict[Any, Any]:
    """Empty if the file is missing or damaged. A parser's complaint would quote it, tokens and all."""
    if not path.is_file():
        return {}
    import yaml

    try:
        return _mapping(yaml.safe_load(path.read_bytes()))
    except (OSError, yaml.YAMLError):
        return {}


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


KINDS: Mapping[ForgeKind.ValueType, Kind] = {
    FORGE_KIND_GITHUB: Kind(
        "github",
        (
            UsualVariables(("GH_TOKEN", "GITHUB_TOKEN"), ("GITHUB_SERVER_URL",), "github.com"),
            UsualVariables(("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"), ("GH_HOST",)),
        ),
        Program("gh", ("auth", "token", "--hostname"), _signed_in_to_gh),
    ),
    FORGE_KIND_GITLAB: Kind(
        "gitlab",
        (
            UsualVariables(
                ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"), ("GITLAB_HOST", "GITLAB_URI", "GL_HOST"), "gitlab.com"
            ),
        ),
        Program("glab", ("config", "get", "token", "--host"), _signed_in_to_glab, ("auth", "git-credential", "get")),
    ),
    FORGE_KIND_GITEA: Kind(
        "gitea",
        (
            UsualVariables(("GITEA_TOKEN",), ("GITEA_INSTANCE_URL", "GITEA_SERVER_URL")),
            UsualVariables(("CODEBERG_TOKEN",), default_host="codeberg.org"),
        ),
        takes_passwords=True,
    ),
}
