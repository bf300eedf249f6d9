"""Tabs, windows, layouts, the palette and the sidebar."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from truss_api.v1.token_pb2 import ROLE_VIEWER

WINDOWS = ".dv-groupview"


def new_chats(ui, project, count, title="Chat"):
    create = ui.stack.api.CreateSession
    return [create(harness="fake", folder=project.root, title=f"{title} {n}").session.id for n in range(count)]


def drag(ui, source, target, x, y):
    """To that fraction of the target's width and height."""
    box, mouse = target.bounding_box(), ui.page.mouse
    source.hover()
    mouse.down()
    mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=4)
    mouse.move(box["x"] + box["width"] * x, box["y"] + box["height"] * y, steps=6)
    mouse.up()


def tabs_by_window(ui):
    return ui.page.locator(WINDOWS).evaluate_all(
        "all => all.map(one => [...one.querySelectorAll('.tab-title')].map(tab => tab.textContent))"
    )


@pytest.mark.slow
def test_every_panel_has_a_url_and_a_reload_keeps_the_tabs(ui):
    expect(ui.panel("welcome")).to_contain_text("Welcome to Truss")
    ui.check_accessibility()
    ui.page.get_by_role("link", name="Settings").click()
    ui.button("Grants").click()
    expect(ui.page).to_have_url(f"{ui.url}/settings?section=grants")
    ui.page.reload()
    expect(ui.panel("settings")).to_contain_text("What agents may do without asking")
    assert tabs_by_window(ui) == [["Welcome", "Settings"]]
    ui.page.goto(f"{ui.url}/nonsense")
    expect(ui.page.locator(".toast")).to_contain_text("no panel named “nonsense”")


@pytest.mark.slow
def test_windows_split_to_quarters_and_tabs_are_dragged_between_them(ui, project):
    new_chats(ui, project, 4, "Quarter")
    ui.command("Quarter 0")
    ui.command("Quarter 1")
    ui.page.keyboard.press("Alt+\\")
    ui.command("Quarter 2")
    ui.page.keyboard.press("Alt+-")
    expect(ui.page.locator(WINDOWS)).to_have_count(3)
    drag(ui, ui.page.get_by_role("link", name="Quarter 3").first, ui.page.locator(WINDOWS).first, 0.5, 0.9)
    expect(ui.panel("chat")).to_have_count(4)
    boxes = [window.bounding_box() for window in ui.page.locator(WINDOWS).all()]
    assert len({round(box["x"]) for box in boxes}) == len({round(box["y"]) for box in boxes}) == 2

    drag(ui, ui.tab("Quarter 0"), ui.page.locator(WINDOWS, has_text="Quarter 2"), 0.5, 0.55)
    assert sorted(tabs_by_window(ui)) == [["Quarter 1"], ["Quarter 2", "Quarter 0"], ["Quarter 3"], ["Welcome"]]
    ui.check_accessibility()


@pytest.mark.slow
def test_tabs_stay_inside_their_window_and_show_a_close_button_on_hover(ui, project):
    ui.page.set_viewport_size({"width": 1000, "height": 700})
    title = "A chat with a title that is long"
    new_chats(ui, project, 12, title)
    for number in range(12):
        ui.command(f"{title} {number}")
    window = ui.page.locator(WINDOWS).bounding_box()
    last = ui.page.locator(".dv-tab").last.bounding_box()
    assert last["x"] + last["width"] <= window["x"] + window["width"]
    expect(ui.button("All tabs of this window")).to_be_in_viewport(ratio=1)
    expect(ui.button("Add to this window")).to_be_in_viewport(ratio=1)

    third = ui.tab(f"{title} 3")
    expect(third.locator(".tab-close")).to_be_hidden()
    third.hover()
    third.locator(".tab-close").click()
    expect(ui.page.locator(".dv-tab")).to_have_count(12)
    expect(third).to_have_count(0)


@pytest.mark.slow
def test_a_named_layout_is_on_the_hub_for_every_browser(ui, open_workspace):
    ui.command("Settings")
    ui.page.keyboard.press("Alt+\\")
    ui.command("Save this layout")
    ui.submit("Save", Name="Two <b>up</b>")

    other = open_workspace(ui.stack)
    other.command("Open the layout “Two <b>up</b>”")
    assert tabs_by_window(other) == [["Welcome"], ["Settings"]]
    other.command("Reset the layout")
    assert tabs_by_window(other) == [["Welcome"]]
    other.command("Delete the layout “Two")
    other.submit("Delete")
    assert not [layout for layout in ui.stack.api.ListLayouts().layouts if layout.name.startswith("Two")]


@pytest.mark.parametrize(
    "damaged",
    [
        "{not json",
        "null",
        json.dumps({"grid": {"root": {"type": "leaf"}}, "panels": {}}),
        json.dumps({"grid": {}, "panels": {"a": {"contentComponent": "panel", "params": {"name": 7}}}}),
    ],
)
@pytest.mark.slow
def test_a_damaged_layout_falls_back_to_the_default(ui, damaged):
    ui.expect_errors("dockview")
    ui.stack.api.SaveLayout(name="Damaged", arrangement=damaged)
    ui.open("settings")
    ui.command("Open the layout “Damaged”")
    expect(ui.page.locator(".toast")).to_contain_text("damaged")
    assert tabs_by_window(ui) == [["Welcome"]]

    ui.page.add_init_script(f"localStorage.setItem('truss.layout', JSON.stringify({json.dumps(damaged)}))")
    ui.page.reload()
    expect(ui.panel("welcome")).to_be_visible()


@pytest.mark.slow
def test_the_palette_and_the_list_of_shortcuts_work_from_the_keyboard(ui):
    keys = ui.page.keyboard
    keys.press("Control+k")
    expect(ui.dialog.get_by_role("combobox")).to_be_focused()
    ui.check_accessibility()
    keys.type("shortcuts keyb")
    keys.press("Enter")
    expect(ui.dialog).to_contain_text("Close this tab")
    ui.check_accessibility()
    keys.press("Escape")
    expect(ui.dialog).to_be_hidden()
    keys.press("Alt+w")
    expect(ui.page.get_by_text("Nothing is open")).to_be_visible()


@pytest.mark.slow
def test_the_sidebar_says_who_is_working_waiting_failed_or_unread(ui, project):
    steps = {
        "Working": {"wait_for": str(project / "never")},
        "Waiting for you": {"shell": "true"},
        "Failed": {"fail": "no credit"},
        "Unread": {"say": "done"},
    }
    sidebar = ui.page.get_by_role("navigation")
    ids = new_chats(ui, project, len(steps), "State")
    for number, (state, step) in enumerate(steps.items()):
        ui.stack.api.SendPrompt(session_id=ids[number], text=f"steps:{json.dumps([step])}")
        expect(sidebar.get_by_role("link", name=f"State {number}").get_by_role("img")).to_have_accessible_name(state)
    expect(ui.page.locator(".status-bar")).to_contain_text("1 working")
    expect(ui.page).to_have_title(re.compile(r"^\(1\) "))
    ui.button("1 waiting for you").click()
    expect(ui.page.locator(".approval")).to_be_visible()
    sidebar.get_by_role("link", name="State 3").click()
    expect(sidebar.get_by_role("link", name="State 3").get_by_role("img")).to_have_count(0)
    for session_id in ids:
        ui.stack.api.DeleteSession(session_id=session_id)


@pytest.mark.slow
def test_a_panel_that_cannot_be_drawn_leaves_the_others_working(ui, chat):
    ui.expect_errors("the panel broke")
    broken = "export default function Broken() { throw new Error('the panel broke') }"
    ui.context.route("**/assets/Git-*.js", lambda route: route.fulfill(body=broken, content_type="text/javascript"))
    ui.command("Git")
    expect(ui.panel("git")).to_contain_text("This could not be drawn")
    chat.send("still here")
    expect(chat.replies).to_have_text("echo: still here")


@pytest.mark.slow
def test_a_viewer_reads_and_is_offered_nothing_that_changes_anything(chat, open_workspace):
    chat.play({"shell": "true"})
    viewer = open_workspace(chat.ui.stack, role=ROLE_VIEWER)
    watching = ChatPage(viewer, chat.id)
    expect(watching.card).to_contain_text("Waiting for an operator")
    for absent in (watching.field, viewer.button("New chat"), viewer.page.get_by_role("link", name="Terminal")):
        expect(absent).to_have_count(0)


@pytest.mark.slow
def test_nothing_scrolls_the_workspace_off_the_screen(ui, chat):
    chat.play({"run": "for name in a b c d; do seq 200 > $name.txt; done"})
    expect(chat.log).to_contain_text("Changed 4 files")
    chat.log.get_by_text("d.txt", exact=True).click()
    expect(ui.panel("changes").get_by_role("region", name="d.txt")).to_be_in_viewport()
    ui.command("Git")
    ui.page.reload()
    ui.tab("Changes").click()
    expect(ui.panel("changes").get_by_role("region", name="d.txt")).to_be_in_viewport()

    ui.page.evaluate("document.querySelectorAll('.panel, .panel > *').forEach(each => each.scrollIntoView())")

    for part in (ui.button("New chat").first, ui.tab("Changes"), chat.field, ui.page.locator(".status-bar")):
        expect(part).to_be_in_viewport(ratio=0.9)


@pytest.mark.slow
def test_the_active_tab_of_many_is_readable_and_a_menu_lists_the_rest(ui, project):
    ui.page.set_viewport_size({"width": 1280, "height": 800})
    new_chats(ui, project, 7, "Crowded chat")
    for number in range(7):
        ui.command(f"Crowded chat {number}")
    ui.command("Files")
    window = ui.page.locator(WINDOWS).first
    active = window.locator(".dv-active-tab .tab-title")

    for number, width in ((6, 1280), (0, 1280), (3, 900)):
        window.get_by_role("button", name="All tabs of this window").click()
        ui.page.get_by_role("menuitem", name=f"Crowded chat {number}").click()
        ui.page.set_viewport_size({"width": width, "height": 800})
        expect(active).to_have_text(f"Crowded chat {number}")
        expect(active).to_be_in_viewport(ratio=1)
        assert active.evaluate("title => title.scrollWidth <= title.clientWidth")
    assert min(title.bounding_box()["width"] for title in window.locator(".tab-title").all()) >= 50
    expect(ui.button("All tabs of this window")).to_have_count(1)
    ui.check_accessibility()


@pytest.mark.slow
def test_back_and_forward_step_through_views_but_not_through_filters(ui):
    ui.page.get_by_role("link", name="Inbox").click()
    ui.panel("inbox").get_by_label("Order").select_option("1")
    expect(ui.page).to_have_url(f"{ui.url}/inbox?order=1")
    ui.page.get_by_role("link", name="Settings").click()
    expect(ui.page).to_have_url(f"{ui.url}/settings")
    ui.button("Grants").click()
    expect(ui.page).to_have_url(f"{ui.url}/settings?section=grants")
    ui.page.reload()
    ui.tab("Inbox").click(button="middle")

    ui.page.go_back()
    expect(ui.button("General")).to_have_attribute("aria-pressed", "true")
    ui.page.go_back()
    expect(ui.panel("inbox").get_by_label("Order")).to_have_value("1")
    ui.page.go_back()
    expect(ui.panel("welcome")).to_be_visible()
    for address in ("inbox?order=1", "settings", "settings?section=grants"):
        ui.page.go_forward()
        expect(ui.page).to_have_url(f"{ui.url}/{address}")
    expect(ui.panel("settings")).to_contain_text("What agents may do without asking")
    assert tabs_by_window(ui) == [["Welcome", "Settings", "Inbox"]]
