"""From a remote's URL to its forge, and from a forge to the person's login. Nothing here makes a request."""

import json
import os

import pytest

from tests.support.checkout import Checkout
from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.logins import find_login
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.settings import Setting
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import FORGE_KIND_GITEA, FORGE_KIND_GITHUB, FORGE_KIND_GITLAB, Forge

HUB = Forge(url="https://hub.example", kind=FORGE_KIND_GITHUB, name="hub.example")
LAB = Forge(url="https://code.example/lab", kind=FORGE_KIND_GITLAB, name="code.example")
TEA = Forge(url="http://tea.example:3000", kind=FORGE_KIND_GITEA, name="tea.example")


@pytest.fixture(autouse=True)
def env(tmp_path, monkeypatch):
    for name in ("GIT_SSH", "GIT_SSH_COMMAND"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return {"HOME": str(tmp_path), "PATH": str(tmp_path / "bin")}


@pytest.fixture
def forges(env):
    forges = Forges(lambda: env)
    forges.define([HUB, LAB, TEA])
    yield forges
    forges.define([])


@pytest.fixture
def project(tmp_path):
    project = Checkout(tmp_path / "project").init()
    # As ssh does for an alias, and without reading this machine's own settings.
    project.git("config", "core.sshCommand", 'f() { case "$*" in -G*\\ work) echo hostname Hub.example;; esac; }; f')
    return project


async def address(forges, project, **options):
    found = await forges.address_of(Git.at_top(project.root), "origin", **options)
    return found and f"{found.forge.url} {found.path}"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://dev:p@ss@HUB.example:443/Team/Shop.git/", "https://hub.example team/shop"),
        ("git@hub.example:team/shop.git", "https://hub.example team/shop"),
        ("ssh://git@ssh.hub.example:443/team/shop", "https://hub.example team/shop"),
        ("work:team/shop.js", "https://hub.example team/shop.js"),
        ("https://code.example/lab/a/b/c.git", "https://code.example/lab a/b/c"),
        ("ssh://git@code.example:2222/a/b/c.git", "https://code.example/lab a/b/c"),
        ("http://tea.example:3000/team/shop", "http://tea.example:3000 team/shop"),
        ("http://tea.example:3001/team/shop", None),
        ("https://code.example/laboratory/a/b", None),
        ("https://hub.example@other.example/team/shop", None),
        ("https://hub.example.other.example/team/shop", None),
        ("https://hub.example/team/../user", None),
        ("https://hub.example/team/shop?x=1", None),
        ("https://hub.example/shop", None),
        ("other:team/shop", None),
        ("/srv/hub.example/team/shop.git", None),
    ],
)
async def test_a_remote_leads_to_its_forge_and_to_no_other(forges, project, url, expected):
    project.git("remote", "add", "origin", url)
    assert await address(forges, project) == expected


async def test_a_url_is_rewritten_as_git_would(forges, project):
    assert await address(forges, project) is None
    project.git("remote", "add", "origin", "short:team/shop")
    project.git("config", "url.https://hub.example/.insteadOf", "short:")
    project.git("config", "url.https://hub.example/moved/.insteadOf", "short:team/")
    project.git("config", "url.git@hub.example:dev/.pushInsteadOf", "short:team/")
    assert project.git("remote", "get-url", "origin") == "https://hub.example/moved/shop"
    assert await address(forges, project) == "https://hub.example moved/shop"
    assert await address(forges, project, pushing=True) == "https://hub.example dev/shop"


async def test_hosts_that_gh_and_glab_are_signed_in_to_need_no_naming(forges, tmp_path):
    lab = {"hosts": {"inner.example:8080": {"api_protocol": "http", "subfolder": "git"}, "code.example": None}}
    Checkout(tmp_path).write(
        {".config/gh/hosts.yml": "corp.example: {}", ".config/glab-cli/config.yml": json.dumps(lab)}
    )
    assert [(each.url, each.kind) for each in (await forges.known())[3:]] == [
        ("https://corp.example", FORGE_KIND_GITHUB),
        ("http://inner.example:8080/git", FORGE_KIND_GITLAB),
    ]
    assert (await forges.forge_at("https://corp.example/team/shop/pull/1")).name == "corp.example"
    (tmp_path / ".config/gh/hosts.yml").write_text("{damaged")
    with pytest.raises(TrussError, match="trussctl forge add"):
        await forges.forge_at("https://corp.example")


@pytest.mark.parametrize(
    ("forge", "variables", "source"),
    [
        (HUB, {"GH_TOKEN": "t", "GH_ENTERPRISE_TOKEN": "t"}, None),
        (HUB, {"GH_TOKEN": "no", "GH_ENTERPRISE_TOKEN": "t\r\n", "GH_HOST": "hub.example"}, "$GH_ENTERPRISE_TOKEN"),
        (LAB, {"GITLAB_TOKEN": "t"}, None),
        (LAB, {"GITLAB_TOKEN": "t", "GITLAB_HOST": "http://code.example"}, None),
        (LAB, {"GITLAB_TOKEN": "t", "GITLAB_HOST": "https://code.example/lab"}, "$GITLAB_TOKEN"),
        (TEA, {"GITEA_TOKEN": "t", "CODEBERG_TOKEN": "t"}, None),
        (TEA, {"GITEA_TOKEN": "t", "GITEA_INSTANCE_URL": TEA.url}, "$GITEA_TOKEN"),
    ],
)
async def test_a_usual_variable_counts_for_its_own_host_only(env, tmp_path, forge, variables, source):
    # Like the real ones, they give a variable's token for any host.
    for name, variable in (("gh", "GH_ENTERPRISE_TOKEN"), ("glab", "GITLAB_TOKEN")):
        Checkout(tmp_path).write({f"bin/{name}": f'#!/bin/sh\necho "${variable}"\n'})
        (tmp_path / "bin" / name).chmod(0o755)
    if source:
        login = await find_login(forge, env | variables, [], "")
        assert (login.source, login.token) == (source, "t")
    else:
        with pytest.raises(TrussError, match=f"no login for {forge.name}.*--token-env"):
            await find_login(forge, env | variables, [], "")


@pytest.mark.parametrize("value", [None, "two\nlines"])
async def test_nothing_stands_in_for_a_named_variable(env, value):
    named = Forge(url=HUB.url, kind=HUB.kind, name=HUB.name, token_env="KEY")
    helper = Setting("credential.helper", "!echo username=dev; echo password=kept; :", local=False)
    assert (await find_login(HUB, env, [helper], "")).token == "kept"
    with pytest.raises(TrussError, match=r"\$KEY") as caught:
        await find_login(named, env | ({"KEY": value} if value else {}), [helper], "")
    assert caught.value.reason is Reason.FORGE_LOGIN
    assert "lines" not in caught.value.message


async def test_the_helper_is_asked_for_the_account_that_the_remote_names(env, tmp_path):
    (tmp_path / "kept").write_text("https://home:first@hub.example\nhttps://work:second@hub.example\n")
    settings = [
        Setting("credential.helper", f"store --file {tmp_path}/kept", local=False),
        Setting("remote.origin.url", "https://work@hub.example/Team/Shop.git", local=True),
    ]
    login = await find_login(HUB, env, settings, "team/shop")
    assert login.token == "second"
    assert "second" not in repr(login)


async def test_nobody_is_prompted(env, tmp_path):
    Checkout(tmp_path).write({"ask": f"#!/bin/sh\ntouch {tmp_path}/asked\necho typed\n"})
    (tmp_path / "ask").chmod(0o755)
    with pytest.raises(TrussError, match="gh auth login --hostname hub"):
        await find_login(HUB, env, [Setting("core.askpass", f"{tmp_path}/ask", local=False)], "")
    assert not (tmp_path / "asked").exists()
