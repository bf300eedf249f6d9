"""Theme, profiles, grants, devices, and pointing mm at a model server."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import fake_agent


@pytest.mark.slow
def test_the_theme_is_kept_and_both_can_be_read(ui):
    settings = ui.open("settings")
    ui.check_accessibility()
    settings.get_by_role("radio", name="Light").check()
    ui.page.reload()
    expect(ui.page.locator("html")).to_have_css("color-scheme", "light")
    expect(settings.get_by_role("radio", name="Light")).to_be_checked()
    ui.check_accessibility()


@pytest.mark.slow
def test_an_agent_is_added_with_its_environment_edited_and_removed(ui, project):
    api = ui.stack.api
    ui.open("settings", section="harnesses")
    ui.button("Add an ACP agent").click()
    ui.dialog.get_by_label("Name").fill("work")
    ui.dialog.get_by_label("Program and arguments").fill("\n".join(fake_agent.COMMAND))
    ui.dialog.get_by_label("Environment").fill("no equals sign")
    ui.button("Save").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("NAME=VALUE")
    ui.submit("Save", Environment="ACCOUNT=first")
    ui.check_accessibility()
    ui.button("Edit work").click()
    ui.submit("Save", Environment="ACCOUNT=a=b c")

    session = api.CreateSession(harness="work", folder=project.root).session
    api.wait_turn(api.SendPrompt(session_id=session.id, text=fake_agent.script({"say_environment": 0})).turn)
    said = [item.text for item in api.items(session.id) if item.HasField("message")]
    assert json.loads(said[-1])["ACCOUNT"] == "a=b c"
    ui.button("Remove work").click()
    ui.submit("Remove")
    expect(ui.button("Edit work")).to_have_count(0)


@pytest.mark.slow
def test_a_profile_has_its_own_name_and_model(ui):
    settings = ui.open("settings", section="harnesses")
    ui.button("Add a profile of pi").click()
    ui.submit("Save", Name="pi-work", Default_model="big")
    expect(settings.get_by_role("listitem").filter(has_text="pi-work")).to_contain_text("Profile of pi")
    (profile,) = [one for one in ui.stack.api.ListHarnesses().harnesses if one.name == "pi-work"]
    assert profile.default_model == "big"


@pytest.mark.slow
def test_a_grant_is_added_counted_and_revoked(ui, chat):
    ui.command("Grants")
    ui.button("Add a grant").click()
    project_id = ui.stack.api.GetSession(session_id=chat.id).session.project_id
    ui.dialog.get_by_label("In the project").select_option(project_id)
    ui.submit("Grant", Pattern="git log *")
    ui.stack.api.wait_turn(chat.play({"shell": "git log -1"}))
    expect(ui.page.get_by_role("list", name="Grants")).to_contain_text("used 1 time")
    ui.check_accessibility()
    ui.button("Revoke").click()
    expect(ui.panel("settings")).to_contain_text("No grants")
    chat.play({"shell": "git log -1"})
    assert ui.stack.api.wait_approval(chat.id)


@pytest.mark.slow
def test_another_device_signs_in_by_link_and_is_revoked(ui, open_workspace):
    settings = ui.open("settings", section="devices")
    asked = []
    ui.page.on("request", lambda request: "CreateLoginCode" in request.url and asked.append(request))
    ui.button("Sign in another device").click()
    expect(ui.button("Make the link")).to_be_disabled()
    assert not asked
    ui.dialog.get_by_role("radio", name="Read only").check()
    ui.button("Make the link").click()
    other = open_workspace(ui.stack, role=None, user_agent="Firefox Android")
    other.page.goto(ui.dialog.locator("code").inner_text())
    expect(other.panel("welcome")).to_be_visible()
    ui.button("Close").click()
    expect(settings.get_by_role("listitem").filter(has_text="Firefox on Android")).to_contain_text(
        "Read only · last used"
    )
    assert len(asked) == 1
    ui.button("Rename Firefox on Android").click()
    ui.submit("Save", Name="Kitchen tablet")
    settings.get_by_role("listitem").filter(has_text="Kitchen tablet").get_by_role("button", name="Revoke").click()
    ui.submit("Revoke")
    expect(other.page.get_by_role("alert")).to_contain_text("revoked")
    expect(settings).not_to_contain_text("Kitchen tablet")
    ui.button("Sign out").click()
    ui.dialog.get_by_role("button", name="Sign out").click()
    expect(ui.page.get_by_role("heading", name="Sign in to Truss")).to_be_visible()


@pytest.mark.slow
def test_mm_is_set_up_by_testing_a_server_and_choosing_a_model(ui, model, project):
    ui.button("New chat").click()
    ui.dialog.get_by_role("radio", name="mm").check()
    ui.dialog.get_by_role("button", name="Choose a model server").click()
    ui.dialog.get_by_label("Address").fill(f"{model.url}/v1")
    ui.dialog.get_by_label("Key variable").fill("NOT_SET_ANYWHERE")
    ui.button("Test connection").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("NOT_SET_ANYWHERE")
    ui.dialog.get_by_label("Key variable").fill("")
    ui.button("Test connection").click()
    ui.dialog.get_by_label("Model", exact=True).select_option("scripted-2")
    ui.check_accessibility()
    ui.button("Save").click()
    ui.submit("Start chat", Folder=project.root)
    ui.page.get_by_role("textbox", name="Message").fill("hello")
    ui.page.keyboard.press("Enter")
    expect(ui.page.locator(".chat-reply")).to_have_text("ok")
    assert model.calls[-1].body["model"] == "scripted-2"


@pytest.mark.slow
def test_the_forms_for_an_agent_and_a_host_keep_what_changed_while_they_were_open(ui):
    api = ui.stack.api
    fake_agent.install(api, "shared", KEPT="1", DROPPED="1")
    settings = ui.open("settings", section="harnesses")
    ui.button("Edit shared").click()
    env = {"KEPT": "2", "DROPPED": "1", "THEIRS": "1"}
    api.AddHarness(definition={"name": "shared", "command": fake_agent.COMMAND, "env": env, "default_model": "big"})
    fake_agent.install(api, "afterwards")
    expect(settings).to_contain_text("afterwards")
    ui.submit("Save", Environment="KEPT=1\nMINE=1")
    (saved,) = [one.definition for one in api.ListHarnesses().harnesses if one.name == "shared"]
    assert (saved.default_model, dict(saved.env)) == ("big", {"KEPT": "2", "THEIRS": "1", "MINE": "1"})

    (host,) = api.ListHosts().hosts
    ui.open("settings", section="hosts").get_by_role("button", name=f"Actions: {host.name}").click()
    ui.page.get_by_role("menuitem", name="Edit…").click()
    api.UpdateHost(host_id=host.id, max_cards=7, labels={"values": ["theirs"]})
    ui.submit("Save", Labels="mine")
    (host,) = api.ListHosts().hosts
    assert (host.max_cards, host.labels) == (7, ["theirs", "mine"])
