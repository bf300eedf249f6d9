"""The agents' own package caches, and the variables that lead each tool to its part.

The person's caches stay read-only. They hold programs that run unconfined, such as npx's and pre-commit's, and uv and
pnpm link their files into checkouts and into Truss's own installation.
"""

import contextlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.files.unlinked import unlinked_folder
from truss_agent.machine.sandbox.npm_settings import NpmSettings
from truss_agent.machine.sandbox.policy import Access, Policy, unlinked


@dataclass(frozen=True)
class _Cache:
    # Its folder among the agents' caches.
    name: str
    variable: str
    # Where the tool keeps it by itself. It starts with a key of `_bases`.
    usual: str
    # Globs for what the person has there and an agent needs: settings, and what is large. It is linked, to be read.
    lent: tuple[str, ...] = ()


_CACHES = (
    # For every tool that is not named below.
    _Cache("other", "XDG_CACHE_HOME", "xdg"),
    _Cache("uv", "UV_CACHE_DIR", "xdg/uv"),
    _Cache("uv-python", "UV_PYTHON_INSTALL_DIR", "data/uv/python", ("*-*.*.*-*/*",)),
    _Cache("uv-tools", "UV_TOOL_DIR", "data/uv/tools"),
    _Cache("pip", "PIP_CACHE_DIR", "caches/pip"),
    _Cache("poetry", "POETRY_CACHE_DIR", "caches/pypoetry"),
    _Cache("pre-commit", "PRE_COMMIT_HOME", "xdg/pre-commit"),
    _Cache("npm", "npm_config_cache", "home/.npm"),
    _Cache("pnpm", "PNPM_HOME", "library/pnpm"),
    _Cache("yarn", "YARN_GLOBAL_FOLDER", "home/.yarn/berry"),
    _Cache("bun", "BUN_INSTALL_CACHE_DIR", "home/.bun/install/cache"),
    _Cache("deno", "DENO_DIR", "caches/deno"),
    _Cache("cargo", "CARGO_HOME", "home/.cargo", ("config", "config.toml")),
    _Cache("go", "GOPATH", "home/go"),
    _Cache("go/pkg/mod", "GOMODCACHE", "home/go/pkg/mod"),
    _Cache("go-build", "GOCACHE", "caches/go-build"),
    _Cache("maven", "MAVEN_USER_HOME", "home/.m2"),
    _Cache("gradle", "GRADLE_USER_HOME", "home/.gradle", ("gradle.properties", "init.*")),
    _Cache("nuget", "NUGET_PACKAGES", "home/.nuget/packages"),
    _Cache("chrome", "CHROME_CONFIG_HOME", "home/.config"),
    _Cache("playwright", "PLAYWRIGHT_BROWSERS_PATH", "caches/ms-playwright", ("*-[0-9]*",)),
    _Cache("puppeteer", "PUPPETEER_CACHE_DIR", "home/.cache/puppeteer", ("*/*",)),
    _Cache("cypress", "CYPRESS_CACHE_FOLDER", "caches/Cypress", ("[0-9]*",)),
    _Cache("huggingface", "HF_HOME", "xdg/huggingface", ("hub/*--*",)),
)


class Caches:
    def __init__(self, env: Mapping[str, str], home: Path) -> None:
        """`env` is the node's own, since an agent may have a say in any other."""
        self._env = env
        self._bases = _bases(env, home)
        top = self._bases["caches"].resolve() / "truss-agents"
        self._folder = top / "caches"
        self._npm = NpmSettings(env, home, top / "npmrc")

    def prepare(self) -> Policy:
        """Makes the folder, and lends what the person has now. Where it cannot, tools say what they cannot write."""
        with contextlib.suppress(OSError), unlinked_folder(self._folder, make=True):
            for cache in _CACHES:
                self._lend(cache)
        return Policy(writable=unlinked([self._folder])) | self._npm.prepare()

    def variables(self, policy: Policy, env: Mapping[str, str], folder: Path) -> dict[str, str]:
        """To lay over a command's own. A tool keeps a place that it may write, such as one that was opened for it."""
        places = {}
        for cache in _CACHES:
            place = self._place(cache, env)
            is_open = policy.access(Path(os.path.realpath(place))) is Access.WRITE
            places[cache.variable] = str(place if is_open else self._folder / cache.name)
        return places | _copying(places, folder) | _java_options(places, env) | self._npm.variables(policy)

    def _place(self, cache: _Cache, env: Mapping[str, str]) -> Path:
        if (named := Path(env.get(cache.variable, ""))).is_absolute():
            return named
        base, _, rest = cache.usual.partition("/")
        return self._bases[base] / rest

    def _lend(self, cache: _Cache) -> None:
        theirs = self._place(cache, self._env)
        for path in (path for pattern in cache.lent for path in theirs.glob(pattern)):
            link = self._folder / cache.name / path.relative_to(theirs)
            with contextlib.suppress(OSError), unlinked_folder(link.parent, make=True) as folder:
                os.symlink(path, link.name, dir_fd=folder)


def _bases(env: Mapping[str, str], home: Path) -> dict[str, Path]:
    """On macOS, some tools keep to the XDG folders and some to Apple's."""
    xdg = Path(env.get("XDG_CACHE_HOME") or home / ".cache")
    data = Path(env.get("XDG_DATA_HOME") or home / ".local/share")
    caches, library = (home / "Library/Caches", home / "Library") if sys.platform == "darwin" else (xdg, data)
    return {"home": home, "xdg": xdg, "data": data, "caches": caches, "library": library}


def _copying(places: Mapping[str, str], folder: Path) -> dict[str, str]:
    """With hard links, a change to a cache would reach into every folder that installed the file.

    Unless pnpm is told its store, it makes one in the project when it finds that it cannot link.
    """
    pnpm = {"package_import_method": "clone-or-copy", "store_dir": f"{places['PNPM_HOME']}/store"}
    # Up to version 10 it reads only npm's variables, and npm warns of those that it does not know.
    uses_pnpm = any(os.path.lexists(each / "pnpm-lock.yaml") for each in (folder, *folder.parents))
    readers = ("pnpm", "npm") if uses_pnpm else ("pnpm",)
    variables = {f"{reader}_config_{name}": value for reader in readers for name, value in pnpm.items()}
    return variables | {"UV_LINK_MODE": "clone" if sys.platform == "darwin" else "copy"}


def _java_options(places: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """Maven has no variable for its repository. A Gradle daemon would build for one agent in another's sandbox."""
    added = {
        "MAVEN_OPTS": f"-Dmaven.repo.local={places['MAVEN_USER_HOME']}/repository",
        "GRADLE_OPTS": "-Dorg.gradle.daemon=false",
    }
    return {name: f"{env.get(name, '')} {option}".lstrip() for name, option in added.items()}
