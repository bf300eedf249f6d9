"""At phone width, as an installed app, and over plain HTTP."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.workspace import HUB_AWAY
from tests.support import chromium

THUMB_PX = 44


@pytest.fixture
def phone(shared_stack, open_workspace):
    """On a private network, where a page has none of what needs a secure context."""
    phone = open_workspace(shared_stack, phone=True, host=chromium.PLAIN_HOST)
    assert not phone.page.evaluate("isSecureContext")
    return phone


@pytest.mark.slow
def test_a_chat_is_started_and_approved_by_thumb_over_plain_http(phone, project):
    phone.button("New chat").tap()
    phone.dialog.get_by_role("radio", name="fake").check()
    phone.submit("Start chat", Folder=project.root)
    phone.page.get_by_role("textbox", name="Message").fill('steps:[{"shell": "touch made"}, {"say": "Made."}]')
    phone.button("Send").tap()
    expect(phone.button("Allow")).to_be_in_viewport(ratio=1)
    assert min(button.bounding_box()["height"] for button in phone.page.locator(".approval button").all()) >= THUMB_PX
    phone.check_accessibility()
    phone.button("Allow").tap()
    expect(phone.page.locator(".chat-reply")).to_have_text("Made.")
    assert (project / "made").exists()
    assert phone.page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_the_drawer_opens_panels_one_at_a_time(phone):
    phone.button("Chats and panels").tap()
    phone.check_accessibility()
    phone.page.get_by_role("link", name="Terminal", exact=True).tap()
    expect(phone.dialog).to_be_hidden()
    expect(phone.panel("terminal")).to_contain_text("ready$")
    phone.page.keyboard.type("half a line")
    phone.button("^C").tap()
    expect(phone.page.locator(".xterm-rows")).to_contain_text("half a line^C")
    expect(phone.page.locator(".panel:not([inert])")).to_have_count(1)
    phone.page.locator(".phone-title").tap()
    phone.page.get_by_role("menuitem", name="Welcome").tap()
    expect(phone.panel("welcome")).to_be_visible()


@pytest.mark.slow
def test_the_composer_stays_above_the_keyboard(phone, project):
    chat = ChatPage.on_fake_agent(phone, project.root)
    # As Safari has it: the page keeps its size, and only the visual viewport shrinks.
    phone.page.evaluate(
        "Object.defineProperty(visualViewport, 'height', {value: 500});"
        "visualViewport.dispatchEvent(new Event('resize'))"
    )
    phone.page.wait_for_function("() => document.querySelector('.composer')?.getBoundingClientRect().bottom <= 500")
    expect(chat.field).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_a_narrow_window_shows_one_pane_and_gives_the_others_back(ui, chat):
    ui.command("Files")
    shown = ui.page.locator(".panel:not([inert])")
    expect(shown).to_have_count(2)
    ui.page.set_viewport_size({"width": 390, "height": 844})
    expect(shown).to_have_count(1)
    ui.page.locator(".phone-title").click()
    ui.page.get_by_role("menuitem", name="New chat").click()
    expect(chat.field).to_be_visible()
    expect(shown).to_have_count(1)
    ui.page.set_viewport_size({"width": 1440, "height": 900})
    expect(shown).to_have_count(2)


@pytest.mark.slow
def test_it_can_be_installed_and_says_when_the_hub_is_away(stack, open_workspace):
    ui = open_workspace(stack)
    devtools = ui.context.new_cdp_session(ui.page)
    assert devtools.send("Page.getAppManifest")["errors"] == []
    hindrances = {error["errorId"] for error in devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]}
    assert hindrances <= {"in-incognito"}
    ui.page.wait_for_function("async () => (await navigator.serviceWorker.ready).active.state == 'activated'")
    ui.expect_errors(*HUB_AWAY)
    stack.kill_hub()
    ui.page.reload()
    expect(ui.page.get_by_role("heading")).to_have_text("The hub is not answering")
    stack.start_hub()
    expect(ui.panel("welcome")).to_be_visible()


def wait_for_cover(phone, covered):
    phone.page.wait_for_function("covered => !!history.state?.covered == covered", arg=covered)


@pytest.mark.slow
def test_back_closes_the_drawer_or_a_dialog_and_then_leaves_the_view(phone):
    phone.button("Chats and panels").tap()
    phone.page.get_by_role("link", name="Board").tap()
    expect(phone.page).to_have_url(f"{phone.url}/board")
    for opener in ("Chats and panels", "New chat"):
        phone.button(opener).tap()
        wait_for_cover(phone, True)
        phone.page.go_back()
        expect(phone.dialog).to_be_hidden()
        expect(phone.panel("board")).to_be_visible()

    phone.button("New chat").tap()
    wait_for_cover(phone, True)
    phone.button("Cancel").tap()
    wait_for_cover(phone, False)
    phone.page.go_back()
    expect(phone.panel("welcome")).to_be_visible()


@pytest.mark.slow
def test_start_chat_is_in_view_on_a_small_screen(phone):
    phone.page.set_viewport_size({"width": 390, "height": 560})
    phone.button("New chat").tap()
    phone.dialog.get_by_role("radio", name="fake").check()
    expect(phone.dialog.get_by_label("Permissions")).not_to_be_in_viewport()
    expect(phone.button("Start chat")).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_the_drawer_does_not_stay_over_a_layout(phone):
    phone.button("Chats and panels").tap()
    phone.page.get_by_role("link", name="Board").tap()
    phone.command("Save this layout")
    phone.submit("Save", Name="Planning")
    phone.command("Reset the layout")
    phone.button("Chats and panels").tap()
    phone.page.get_by_role("button", name="Search or run a command").tap()
    expect(phone.page.get_by_role("combobox")).to_be_focused()
    phone.page.keyboard.type("open layout Planning")
    phone.page.get_by_role("option", name="Open the layout “Planning”").tap()
    expect(phone.panel("board")).to_be_visible()
    expect(phone.page.locator(".drawer")).to_have_count(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "pasted", ["{url}", " {code}\n", "Open https://elsewhere.invalid/#code={code}&grpc=x to sign in"]
)
def test_an_app_with_storage_of_its_own_signs_in_with_what_is_pasted(shared_stack, open_workspace, pasted):
    app = open_workspace(shared_stack, role=None, phone=True)
    app.page.goto(f"{app.url}/board")
    field = app.page.get_by_label("Sign-in link or code")
    field.fill("not a code")
    app.button("Sign in").tap()
    expect(app.page.get_by_role("alert")).to_contain_text("not from this hub")
    expect(field).to_have_value("not a code")
    app.check_accessibility()

    link = shared_stack.api.CreateLoginCode()
    field.fill(pasted.format(url=link.url, code=link.code))
    app.button("Sign in").tap()
    expect(app.panel("board")).to_be_visible()
