"""Adding a host, the monitor, and pairing a phone."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from tests.hosts.remote import Remote, dial_as_0_1_0, second_loopback
from tests.support import fake_agent
from tests.support.fake_agent import script
from tests.support.refusal import refused
from truss_api.errors import Reason


@pytest.mark.slow
def test_the_wizard_turns_green_and_the_monitor_shows_a_sessions_processes(ui, tmp_path):
    api = ui.stack.api
    api.UpdateNetwork(listen={"values": [second_loopback()]})
    ui.button("Add a host").click()
    ui.dialog.get_by_role("radio", name="ZeroTier").check()
    expect(ui.dialog).to_contain_text("zerotier-cli join")
    expect(ui.button("Make the line")).to_be_disabled()
    ui.dialog.get_by_role("radio", name="Direct IP").check()
    ui.dialog.get_by_label("The hub's address").select_option(second_loopback())
    ui.dialog.get_by_label("Name", exact=True).fill("rack1")
    ui.check_accessibility()
    ui.button("Make the line").click()
    line = ui.dialog.locator("code", has_text="--pinnedpubkey").inner_text()
    expect(ui.dialog.get_by_role("status")).to_contain_text("Waiting for rack1")

    with contextlib.closing(Remote(tmp_path / "box", ui.stack, "rack1")) as box:
        box.join(line.split()[-1])
        expect(ui.dialog.get_by_role("status")).to_contain_text("rack1 is online")
        ui.button("Done").click()
        session = api.CreateSession(harness="fake", host_id="rack1", folder=str(box.project), title="<b>Wait</b>")
        api.SendPrompt(session_id=session.session.id, text=script({"run": "sleep 602"}))
        ui.page.get_by_role("navigation").get_by_role("link", name="rack1").click()
        monitor = ui.panel("monitor")
        trees = monitor.get_by_role("table", name="Sessions' processes")
        expect(trees).to_contain_text(re.compile("<b>Wait.*sleep 602"))
        expect(monitor.get_by_role("img", name=re.compile(r"Memory: \d+%"))).to_be_visible()
        ui.check_accessibility()

        ui.button("Actions: rack1").click()
        ui.page.get_by_role("menuitem", name="Revoke").click()
        ui.submit("Revoke")
        expect(monitor).to_contain_text("rack1 is revoked")
    api.RemoveHost(host_id="rack1")
    expect(ui.page.get_by_role("navigation")).not_to_contain_text("rack1")


@pytest.mark.slow
def test_a_phone_pairs_over_tls_until_the_address_is_switched_off(ui, open_workspace):
    address = second_loopback()
    ui.stack.api.UpdateNetwork(listen={"values": [address]})
    ui.open("settings", section="devices")
    ui.button("Sign in another device").click()
    ui.dialog.get_by_role("radio", name="Full control").check()
    ui.button("Make the link").click()
    expect(ui.dialog.get_by_role("img", name="QR code")).to_be_visible()
    expect(ui.dialog).to_contain_text(f"starts with {ui.stack.api.GetNetwork().network.fingerprint[:16]}")
    phone = open_workspace(ui.stack, role=None, phone=True, ignore_https_errors=True, service_workers="block")
    phone.expect_errors("net::ERR_")
    phone.page.goto(ui.dialog.locator(".sign-in-link code").inner_text())
    expect(phone.panel("welcome")).to_be_visible()
    assert phone.page.url.startswith("https://")

    settings = ui.open("settings", section="hosts")
    expect(settings.get_by_role("switch", name="tailscale serve")).to_be_disabled()
    ui.check_accessibility()
    settings.get_by_role("switch", name=f"Listen at {address}").click()
    expect(settings).not_to_contain_text(address)
    assert not ui.stack.api.GetNetwork().network.settings.listen


@pytest.mark.slow
def test_a_chat_says_that_its_host_was_revoked_and_keeps_what_was_queued(ui, tmp_path):
    api = ui.stack.api
    api.UpdateNetwork(listen={"values": [second_loopback()]})
    with contextlib.closing(Remote(tmp_path / "box", ui.stack, "rack2")) as box:
        session_id = api.CreateSession(harness="fake", host_id=box.join().name, folder=str(box.project)).session.id
        api.SendPrompt(session_id=session_id, text=script({"say": "At work"}, {"wait_for": "-"}))
        api.SendPrompt(session_id=session_id, text="Then the tests")
        chat = ui.open("chat", session=session_id)
        expect(chat).to_contain_text("Then the tests")
        ui.command("Archive")
        expect(ui.dialog).to_contain_text("1 prompt still queued")
        ui.button("Cancel").click()

        api.RevokeHost(host_id="rack2")
        expect(chat.locator(".chat-banner")).to_contain_text("rack2 was revoked")
        expect(chat.locator(".chat-notice", has_text="was not sent")).to_contain_text("Then the tests")
        expect(chat).not_to_contain_text("offline")


@pytest.mark.slow
def test_a_host_joins_over_loopback_and_projects_of_one_name_are_told_apart(stack, open_workspace, tmp_path):
    api, ui = stack.api, open_workspace(stack)
    fake_agent.install(api)
    ui.button("Add a host").click()
    ui.dialog.get_by_role("radio", name="This machine").check()
    ui.dialog.get_by_label("Name", exact=True).fill("guest")
    ui.button("Make the line").click()
    line = ui.dialog.locator("code", has_text="http://127.0.0.1").inner_text()
    expect(ui.dialog.get_by_role("alert")).to_have_count(0)

    with contextlib.closing(Remote(tmp_path / "box", stack, "guest")) as box:
        box.join(line.split()[-1])
        ui.button("Done").click()
        assert not api.GetNetwork().network.settings.listen
        local = api.ListHosts().hosts[0].name
        for host, parent in ((local, stack.user_home / "a"), (local, stack.user_home / "b"), ("guest", box.user_home)):
            (parent / "shop").mkdir(parents=True)
            api.CreateSession(harness="fake", host_id=host, folder=str(parent / "shop"))
        names = ["shop (guest)", f"shop ({local}:~/a/shop)", f"shop ({local}:~/b/shop)"]
        expect(ui.page.locator(".side-project b")).to_contain_text([names[0]])
        ui.open("settings", section="grants").get_by_role("button", name="Add").click()
        expect(ui.dialog.get_by_label("In the project").locator("option")).to_have_text([*names[1:], names[0]])


@pytest.mark.slow
def test_a_host_whose_node_is_too_old_shows_the_line_that_upgrades_it(ui, tmp_path):
    with contextlib.closing(Remote(tmp_path / "box", ui.stack, "rack2")) as box:
        assert box.truss_node("join", "--no-run", box.invite()).returncode == 0
        with refused(Reason.VERSION_MISMATCH):
            dial_as_0_1_0(ui.stack, box.home.node_token.read())
        expect(ui.open("monitor", host=box.host.id)).to_contain_text(box.host.upgrade.command)
        settings = ui.open("settings", section="hosts")
        expect(settings).to_contain_text("needs an upgrade")
        expect(settings).to_contain_text(box.host.upgrade.command)
        ui.check_accessibility()
        box.start_node()
        expect(settings).not_to_contain_text("upgrade")
    ui.stack.api.RemoveHost(host_id="rack2")
