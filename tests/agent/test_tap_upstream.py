"""The tap gets out as its harness would have: by that one's proxy, and with that one's authorities."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest

from tests.support.proxies import HOST, URL, CompanyProxy
from truss_agent.features.tap.proxy import Proxy
from truss_agent.features.tap.upstream import Upstream
from truss_agent.harnesses.acp.tapping import redirect_codex
from truss_agent.harnesses.adapter import HarnessError, Redirection
from truss_agent.harnesses.claude import tapping as claude
from truss_agent.harnesses.hermes import tapping as hermes
from truss_agent.harnesses.pi import tapping as pi


@pytest.fixture
def company(tmp_path, model):
    with CompanyProxy(tmp_path, model.server_port) as proxy:
        yield proxy


@asynccontextmanager
async def through_the_tap(env, url=URL):
    tap = Proxy(lambda _: None)
    try:
        tap.upstream.follow(env, Path())
        async with httpx2.AsyncClient(trust_env=False) as client:
            yield await client.post(f"{tap.route(url)}/v1/messages", json={})
    finally:
        await tap.close()


@pytest.mark.parametrize(
    ("variable", "prefix", "protocol", "authority"),
    [
        ("HTTPS_PROXY", "http://", "http", "NODE_EXTRA_CA_CERTS"),
        ("http_proxy", "", "http", "SSL_CERT_FILE"),
        ("ALL_PROXY", "socks5://", "socks", "REQUESTS_CA_BUNDLE"),
        ("all_proxy", "socks://", "socks", "CODEX_CA_CERTIFICATE"),
    ],
)
async def test_it_takes_the_harnesss_proxy_and_authority(company, variable, prefix, protocol, authority):
    env = {variable: f"{prefix}{company.address}", authority: str(company.authority), "CURL_CA_BUNDLE": "gone.pem"}
    async with through_the_tap(env) as response:
        assert (response.status_code, response.json()["content"][0]["text"]) == (200, "ok")
    assert company.tunnels == [(protocol, HOST)]


async def test_without_the_authority_it_refuses_and_names_the_proxy_but_not_its_password(company, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(company.authority))  # the node's, which a profile may have unset
    async with through_the_tap({"HTTPS_PROXY": f"http://me:secret@{company.address}"}) as response:
        assert response.status_code == 502
        assert f"through the proxy {company.address}" in response.text
        assert "CERTIFICATE_VERIFY_FAILED" in response.text and "secret" not in response.text


async def test_a_server_that_does_not_speak_socks_is_a_failure_like_any_other(company, monkeypatch):
    monkeypatch.setattr(company.RequestHandlerClass, "handle", lambda self: self.request.recv(4096))
    async with through_the_tap({"ALL_PROXY": f"socks5://{company.address}"}) as response:
        assert (response.status_code, "through the proxy" in response.text) == (502, True)


async def test_a_server_on_this_machine_is_reached_directly(company, model):
    async with through_the_tap({"ALL_PROXY": f"socks5://{company.address}"}, model.url) as response:
        assert (response.status_code, company.tunnels) == (200, [])


@pytest.mark.parametrize(
    ("exempt", "url", "direct"),
    [
        ("other, .invalid", URL, True),
        ("*.invalid", URL, True),
        (f"{HOST}:443", URL, True),
        ("*", URL, True),
        ("dels.invalid,10.0.0.0/8", URL, False),
        ("192.0.2.0/24", "http://192.0.2.7:8000", True),
    ],
)
def test_no_proxy_is_honoured(exempt, url, direct):
    outward = Upstream()
    outward.follow({"ALL_PROXY": "proxy.invalid:1", "NO_PROXY": exempt}, Path())
    assert ("proxy" not in outward.describe(url)) == direct


def test_a_proxy_of_a_kind_that_it_cannot_use_is_named():
    with pytest.raises(HarnessError, match=r"socks4://proxy\.invalid:1\. It takes"):
        Upstream().follow({"ALL_PROXY": "socks4://me:secret@proxy.invalid:1"}, Path())


PROXY = "http://proxy.invalid:1"
CLAUDE_SETTINGS = json.dumps({"env": {"HTTPS_PROXY": PROXY}})
DOTENV = f'\ufeffexport HTTPS_PROXY="{PROXY}"\r\n'
CODEX_CONFIG = f'model_provider = "a"\nmodel_providers.a.base_url = "{URL}"'


@pytest.mark.parametrize(
    ("redirect", "command", "files", "proxy"),
    [
        (pi.redirect, [], {".pi/agent/settings.json": json.dumps({"httpProxy": PROXY})}, PROXY),
        (pi.redirect, [], {".pi/agent/settings.json": "{"}, None),
        (claude.redirect, [], {"project/.claude/settings.json": CLAUDE_SETTINGS}, PROXY),
        (claude.redirect, ["--setting-sources=user"], {"project/.claude/settings.json": CLAUDE_SETTINGS}, None),
        (claude.redirect, ["--setting-sources=user"], {".claude/settings.json": CLAUDE_SETTINGS}, PROXY),
        (hermes.redirect, [], {".hermes/config.yaml": "model: {provider: deepseek}", ".hermes/.env": DOTENV}, PROXY),
        (redirect_codex, [], {".codex/config.toml": CODEX_CONFIG, ".codex/.env": DOTENV}, PROXY),
    ],
)
def test_a_proxy_in_the_settings_that_a_harness_loads_counts(tmp_path, redirect, command, files, proxy):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    process = Redirection(["harness", *command], {"HOME": str(tmp_path)}, tmp_path / "project", str, tmp_path)
    redirect(process)
    assert process.env.get("HTTPS_PROXY") == proxy
