"""Listening beyond loopback, certificates, contexts and proxies."""

import contextlib
import json
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.browser.workspace import Workspace
from tests.hosts import tailscale
from tests.hosts.nginx import issue, nginx, openssl
from tests.hosts.remote import second_loopback
from tests.support import chromium, fake_agent
from tests.support.refusal import refused
from tests.support.waiting import free_port, wait_for
from truss_api.errors import Reason

MANUAL = Path(__file__).parents[2] / "docs/hosts.md"


def route(stack):
    return stack.api.GetNetwork().network.routes[0]


@pytest.mark.slow
def test_a_context_signs_in_by_a_pinned_link_and_signs_out(hub, bare_stack):
    laptop = bare_stack
    paired = hub.trussctl("login-url", "--qr")
    link = paired.stdout.strip()
    assert link.startswith(f"{route(hub).web_url}/#code=") and "█" in paired.stderr
    assert "Wrong fingerprint" in laptop.trussctl("login", link[:-8] + "0" * 8, check=False).stderr
    assert "in quotes" in laptop.trussctl("login", link.partition("&")[0], check=False).stderr

    assert laptop.trussctl("login", link, "--name", "desk").stdout == "desk\n"
    assert laptop.trussctl("run", "-H", "fake", "hi").stdout == "echo: hi\n"
    assert laptop.trussctl("context", "list").stdout.splitlines()[1].split() == ["*", "desk", route(hub).grpc_url]
    assert "not running" in laptop.trussctl("status", env={"TRUSS_CONTEXT": "local"}, check=False).stderr
    token = (laptop.home.contexts / "desk/token").read_text().strip()
    unpinned = {"TRUSS_HUB": route(hub).grpc_url, "TRUSS_TOKEN": token}
    assert "is not trusted here" in laptop.trussctl("status", env=unpinned, check=False).stderr

    laptop.trussctl("context", "remove", "desk")
    assert laptop.trussctl("context", "list", "-q").stdout == "local\n"
    with refused(Reason.BAD_TOKEN):
        hub.connect(token).GetStatus()


@pytest.mark.slow
def test_the_network_is_closed_until_opened_and_stays_as_set(stack, new_remote):
    address = second_loopback()
    assert "this machine only" in stack.trussctl("host", "add", "early").stderr
    for bad in ("example.com", "10.0.0"):
        assert "not an IP address" in stack.trussctl("network", "set", "--listen", bad, check=False).stderr

    stack.trussctl("network", "set", "--listen", address)
    before, box = stack.api.GetNetwork().network, new_remote(stack).join()
    url = route(stack).web_url
    with httpx.Client(verify=False, trust_env=False) as browser:
        assert browser.get(url).status_code == 200
        assert browser.get(url, headers={"host": "rebound.example"}).status_code == 403
        with pytest.raises(httpx.TransportError):
            browser.get(url.replace("https", "http"))
    stack.kill_hub()
    stack.start_hub()
    box.linked()
    assert stack.api.GetNetwork().network == before

    assert "TLS is off" in stack.trussctl("network", "set", "--insecure").stderr
    added = stack.trussctl("host", "rotate", box.name, "--code")
    assert "Nothing is encrypted" in added.stderr and "pinnedpubkey" not in added.stderr
    box.truss_node("join", added.stdout)
    assert not box.linked().home.hub_of_node().tls
    stack.trussctl("network", "set", "--listen", "none")
    wait_for(lambda: not box.host.online, "the host to be cut off")


@pytest.mark.slow
def test_given_files_are_served_and_read_again_when_renewed(stack, new_remote, tmp_path):
    address = second_loopback()
    trust = issue(tmp_path, address)
    files = {"--tls-cert": tmp_path / "cert.pem", "--tls-key": tmp_path / "ca.key"}
    options = [f"{flag}={path}" for flag, path in files.items()]
    assert "its own PEM key" in stack.trussctl("network", "set", *options, check=False).stderr

    stack.trussctl("network", "set", "--listen", address, options[0], f"--tls-key={tmp_path}/key.pem")
    first = stack.api.GetNetwork().network.fingerprint
    assert httpx.get(route(stack).web_url, verify=trust, trust_env=False).status_code == 200
    box = new_remote(stack)
    box.env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    box.join()
    seen = box.host.seen_time

    issue(tmp_path, address)
    wait_for(lambda: stack.api.GetNetwork().network.fingerprint != first, "the new certificate")
    wait_for(lambda: box.host.online and box.host.seen_time != seen, "the host to link again")
    assert not stack.api.GetStatus().problems


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_certificate_is_checked_against_the_systems_authorities(stack, tmp_path, variable):
    address = second_loopback()
    issue(tmp_path, address)
    files = {"certificate_file": str(tmp_path / "cert.pem"), "key_file": str(tmp_path / "key.pem")}
    stack.api.UpdateNetwork(listen={"values": [address]}, **files)
    env = {"TRUSS_HUB": route(stack).grpc_url, "TRUSS_TOKEN": stack.home.operator_token.read()}
    assert "not trusted here. Set TRUSS_CA" in stack.trussctl("host", "list", env=env, check=False).stderr

    (folder := tmp_path / "authorities").mkdir()
    (tmp_path / "ca.pem").rename(folder / "ca.pem")
    openssl(folder, "rehash .")
    env[variable] = str(folder if variable == "SSL_CERT_DIR" else folder / "ca.pem")
    assert "online" in stack.trussctl("host", "list", env=env).stdout


def test_tailscale_serve_is_switched_and_leaves_other_sites_alone(stack):
    with refused(Reason.UNSUPPORTED, "not installed"):
        stack.api.UpdateNetwork(tailscale_serve=True)
    theirs = {"TCP": {"443": {"HTTPS": True}}, "Web": {"desk.tail.ts.net:443": {"Handlers": {"/": {"Path": "/srv"}}}}}
    config = tailscale.install(stack, theirs)

    url, served = (
        stack.home.web_url.read(),
        {"host": "desk.tail.ts.net:8443", "origin": "https://desk.tail.ts.net:8443"},
    )
    assert "https://desk.tail.ts.net:8443" in stack.trussctl("network", "set", "--tailscale-serve").stderr
    assert json.loads(config.read_text())["Web"][served["host"]]["Handlers"]["/"]["Proxy"] == url
    assert httpx.get(url, headers=served, trust_env=False).status_code == 200
    assert stack.api.CreateLoginCode(remote=True).url.startswith(f"{served['origin']}/#code=")

    stack.api.UpdateNetwork(tailscale_serve=False)
    assert json.loads(config.read_text()) == theirs
    assert httpx.get(url, headers=served, trust_env=False).status_code == 403


@pytest.mark.slow
def test_the_manuals_nginx_carries_browsers_nodes_and_the_installer(stack, new_remote, tmp_path):
    trust, port = issue(tmp_path, "127.0.0.1"), free_port()
    url = f"https://127.0.0.1:{port}"
    with nginx(stack, tmp_path, port, MANUAL):
        stack.trussctl("network", "set", "--public-url", url)
        fake_agent.install(stack.api)
        box = new_remote(stack)
        box.env["TRUSS_CA"] = str(tmp_path / "ca.pem")
        box.join()
        assert str(box.home.hub_of_node()) == url
        assert f"wheel_url={url}/agent/" in httpx.get(f"{url}/agent/install.sh", verify=trust, trust_env=False).text

        session = stack.api.CreateSession(harness="fake", host_id=box.name, folder=str(box.project)).session
        with sync_playwright() as playwright, contextlib.closing(chromium.launch(playwright)) as browser:
            ui = Workspace(browser, stack, role=None, ignore_https_errors=True, service_workers="block")
            ui.page.goto(stack.api.CreateLoginCode(remote=True).url)
            ui.page.locator(".workspace").wait_for()
            ui.url = url
            chat = ui.open("chat", session=session.id)
            stack.api.SendPrompt(session_id=session.id, text="through")
            chat.get_by_text("echo: through").wait_for()
