"""Agents have caches of their own, and read the person's settings without their logins."""

import os
import platform
import sys
from pathlib import Path

import pytest

from tests.support import pinned
from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import Untracked
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_agent.machine.sandbox.secrets import holds_a_login
from truss_agent.machine.sandbox.short_names import short_name
from truss_api.home import Home
from truss_api.v1.sandbox_pb2 import OPENING_KIND_READ, OPENING_KIND_WRITE
from truss_link.terms_pb2 import SandboxTerms

REGISTRY = "registry=https://npm.example.test/"


class Person:
    """A home folder, and a way to run a script confined in a project there."""

    def __init__(self, home):
        self.home, self.project = home, home / "project"
        self.project.mkdir()
        self.truss = Home(home / "truss")
        self.truss.node.mkdir(parents=True)
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"]}

    def has(self, name, content):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_bytes(content.encode())
        return self.home / name

    async def run(self, script, *openings, **env):
        sandboxes = Sandboxes(self.truss, self.env)
        await sandboxes.start()
        terms = SandboxTerms(openings=[{"kind": kind, "target": target} for kind, target in openings])
        sandbox = await sandboxes.open(terms, Policy(writable=frozenset([self.project])), "chat", self.env | env)
        done = await Child(Untracked(sandbox)).run(["sh", "-c", script], self.env | env, self.project, seconds=100)
        return done.stdout.decode().strip()


@pytest.fixture
def person(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return Person(tmp_path.resolve())


async def test_the_persons_caches_cannot_be_changed_even_if_a_variable_names_them(person):
    installed = person.has(".cache/uv/archive-v0/a/module.py", "trusted")
    script = f'echo planted >{installed}; mkdir -p "$UV_CACHE_DIR" && touch "$UV_CACHE_DIR/a" && echo "$UV_CACHE_DIR"'
    own = await person.run(script, UV_CACHE_DIR=str(person.home / ".cache/uv"))
    assert own.endswith("truss-agents/caches/uv") and (Path(own) / "a").exists()
    assert installed.read_text() == "trusted"


async def test_a_tool_keeps_a_place_that_it_may_write(person):
    person.has(".m2/settings.xml", "")
    said = await person.run(
        'echo "$MAVEN_OPTS $GOCACHE"',
        (OPENING_KIND_WRITE, "~/.m2"),
        MAVEN_OPTS="-Xmx1g",
        GOCACHE=f"{person.project}/go",
    )
    assert said == f"-Xmx1g -Dmaven.repo.local={person.home}/.m2/repository {person.project}/go"


async def test_settings_are_lent_to_be_read_and_logins_are_not(person):
    settings = person.has(".cargo/config.toml", "mirror")
    person.has(".cargo/credentials.toml", "token")
    assert await person.run('echo planted >>"$CARGO_HOME/config.toml"; cat "$CARGO_HOME"/* ~/.cargo/cred*') == "mirror"
    assert settings.read_text() == "mirror"


@pytest.mark.slow
async def test_uv_finds_a_python_that_the_person_downloaded(person):
    system = "macos-{}-none" if sys.platform == "darwin" else "linux-{}-gnu"
    name = f"cpython-{platform.python_version()}-{system.format(platform.machine().replace('arm64', 'aarch64'))}"
    programs = person.home / ".local/share/uv/python" / name / "bin"
    programs.mkdir(parents=True)
    (programs / "python{}.{}".format(*sys.version_info)).symlink_to(Path(sys.executable).resolve())
    assert name in await person.run(f"{pinned.uv_program()} python find --managed-python --offline")


async def test_lending_follows_no_link_that_an_agent_made(person):
    elsewhere = person.has("elsewhere/file", "").parent
    assert await person.run(f'ln -s {elsewhere} "$CARGO_HOME" && echo linked') == "linked"
    person.has(".cargo/config.toml", "mirror")
    await person.run("true")
    assert [path.name for path in elsewhere.iterdir()] == ["file"]


@pytest.mark.parametrize(
    "settings",
    [
        f"{REGISTRY}\n//npm.example.test/:_authToken=secret\n",
        pytest.param(
            f"\ufeff_auth = secret\r\n{REGISTRY}\r\n; //old.test/:_password=secret\r\n", marks=pytest.mark.slow
        ),
    ],
)
async def test_npm_knows_its_registry_but_not_its_login_until_that_is_opened(person, settings):
    person.has(".npmrc", settings)
    path = f"{pinned.node().parent}{os.pathsep}{os.environ['PATH']}"
    said = await person.run('cat ~/.npmrc "$npm_config_userconfig"; npm config get registry', PATH=path)
    assert "secret" not in said and said.endswith("\nhttps://npm.example.test/")
    assert "secret" in await person.run(
        'cat "${npm_config_userconfig:-.npmrc}" ~/.npmrc', (OPENING_KIND_READ, "~/.npmrc")
    )


async def test_an_npmrc_without_a_login_is_left_alone(person):
    settings = f"{REGISTRY}\n//npm.example.test/:_authToken=${{NPM_TOKEN}}"
    person.has(".npmrc", settings)
    assert await person.run('cat ~/.npmrc; echo "$npm_config_userconfig"') == settings


def test_variables_that_publish_are_logins_and_those_that_install_are_not():
    assert all(map(holds_a_login, ["TWINE_PASSWORD", "UV_PUBLISH_TOKEN", "CARGO_REGISTRY_TOKEN", "TF_TOKEN_app_io"]))
    assert not any(map(holds_a_login, ["NPM_TOKEN", "PIP_INDEX_URL", "UV_INDEX_OURS_PASSWORD", "ANTHROPIC_API_KEY"]))


def test_a_long_temporary_folder_gets_a_short_name_which_goes_after_it(tmp_path):
    first, second = (tmp_path / (letter * 80) for letter in "ab")
    for folder in (first, second):
        folder.mkdir()
    name = short_name(first)
    assert len(str(name)) < 58 and name.samefile(first) and short_name(first) == name
    first.rmdir()
    short_name(second).unlink()
    assert not name.is_symlink()
