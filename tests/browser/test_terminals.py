"""Real terminals in the page."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.workspace import HUB_AWAY
from tests.support import pinned


class TerminalPage:
    def __init__(self, ui):
        self.keys = ui.page.keyboard
        self.panel = ui.panel("terminal")
        self.rows = self.panel.locator(".xterm-rows")
        expect(self.rows).to_contain_text("ready$")

    def run(self, command, shows):
        self.panel.locator(".xterm-screen").click()
        self.keys.insert_text(command)
        self.keys.press("Enter")
        expect(self.rows).to_contain_text(shows)


@pytest.fixture
def terminal(chat):
    chat.page.keyboard.press("Alt+t")
    return TerminalPage(chat.ui)


def test_it_opens_in_the_chats_folder_with_colour_resize_and_ctrl_c(ui, terminal, project):
    terminal.run("pwd", project.root)
    terminal.run(r"printf '\e[31m%s\e[0m\n' r''ed", "red")
    expect(terminal.rows.locator(".xterm-fg-1")).to_have_text("red")
    terminal.run("echo slee''ping; sleep 600", "sleeping")
    terminal.keys.press("Control+c")
    terminal.run("echo status $?", "status 130")

    ui.page.set_viewport_size({"width": 900, "height": 500})
    ui.page.wait_for_function("() => document.querySelector('.xterm-rows').children.length < 10")
    terminal.run("", "ready$")
    terminal.run("echo rows $(stty size)", f"rows {terminal.rows.locator('> div').count()} ")
    ui.check_accessibility()


@pytest.mark.slow
def test_vim_edits_a_file_with_pasted_text(ui, terminal, project):
    ui.context.grant_permissions(["clipboard-read", "clipboard-write"])
    terminal.run(f"{pinned.tool('vim')} -u NONE -N poem.txt", "[New")
    ui.page.evaluate("navigator.clipboard.writeText('pasted 日本語')")
    terminal.keys.type("ityped, ")
    terminal.keys.press("Control+Shift+V")
    expect(terminal.rows).to_contain_text("typed, pasted")
    terminal.keys.press("Escape")
    terminal.keys.type(":wq\n")
    expect(terminal.rows).to_contain_text("ready$")
    assert (project / "poem.txt").read_text() == "typed, pasted 日本語\n"


@pytest.mark.slow
def test_search_finds_what_has_scrolled_away_and_links_open(ui, terminal):
    terminal.run("echo nee''dle; seq 300", "300")
    expect(terminal.rows).not_to_contain_text("needle")
    terminal.keys.press("Control+Shift+F")
    terminal.panel.get_by_label("Find", exact=True).fill("needle")
    expect(terminal.rows).to_contain_text("needle")
    expect(terminal.panel.get_by_role("status")).to_have_text("1 of 1")
    terminal.keys.press("Escape")

    terminal.run(f"echo {ui.url}/sett''ings", f"{ui.url}/settings")
    link = terminal.rows.get_by_text(f"{ui.url}/settings").bounding_box()
    ui.page.mouse.move(link["x"] + 30, link["y"] + 6, steps=3)
    expect(terminal.panel.locator(".xterm-cursor-pointer")).to_be_visible()
    with ui.context.expect_page() as opened:
        ui.page.mouse.click(link["x"] + 30, link["y"] + 6)
    expect(opened.value).to_have_url(f"{ui.url}/settings")


@pytest.mark.slow
def test_it_is_shared_and_outlasts_a_reload_and_a_hub_restart_with_keys_in_order(ui, terminal, open_workspace):
    terminal.run("echo be''fore", "before")
    other = open_workspace(ui.stack)
    other.page.goto(ui.page.url)
    shared = TerminalPage(other)
    shared.run("echo fr''om the other", "from the other")
    ui.page.reload()
    expect(terminal.rows).to_contain_text(re.compile("before.*from the other"))

    for workspace in (ui, other):
        workspace.expect_errors(*HUB_AWAY)
    digits = "".join(map(str, range(30)))
    terminal.keys.type(f"echo $((6*7)){digits[:20]}")
    ui.stack.kill_hub()
    terminal.keys.type(f"{digits[20:]}\n")
    ui.stack.start_hub()
    for view in (terminal, shared):
        expect(view.rows).to_contain_text(f"42{digits}")
    expect(terminal.rows).to_contain_text("before")


@pytest.mark.slow
def test_a_flood_stalls_no_chat_and_stops_at_ctrl_c(chat, terminal):
    terminal.run("yes flood", "floodflood")
    chat.send("through the flood")
    expect(chat.replies).to_have_text("echo: through the flood")
    terminal.panel.locator(".xterm-screen").click()
    terminal.keys.press("Control+c")
    expect(terminal.rows).to_contain_text("ready$")


@pytest.mark.slow
def test_a_closed_tab_leaves_it_running_and_an_exit_is_said(ui, terminal):
    terminal.run("KEPT=yes; echo se''t", "set")
    terminal.keys.press("Alt+w")
    expect(terminal.panel).to_have_count(0)
    ui.page.get_by_role("list", name="Terminals").get_by_role("link").last.click()
    terminal.run("echo kept $KEPT; exit 3", "kept yes")
    expect(terminal.panel).to_contain_text("ended with status 3")
    ui.button("New terminal").click()
    expect(terminal.rows).to_have_text(re.compile(r"^\s*ready\$\s*$"))
    ui.command("End this terminal")
    ui.submit("End it")
    expect(terminal.panel).to_have_count(0)


FULL_SCREEN = r"""
import sys
sys.stdout.write("\x1b[?1049h\x1b[44m\x1b[2J\x1b[H\x1b[0;38;2;1;200;3mDrawn once\x1b[0m")
for count in range(120_000):
    sys.stdout.write(f"\x1b[3;1Hcount {count}")
sys.stdout.flush()
input()
print("\x1b[?1049lleft")
"""


@pytest.mark.slow
def test_a_reload_restores_what_a_full_screen_program_drew_long_ago(ui, terminal, project):
    (project / "counter.py").write_text(FULL_SCREEN)
    terminal.run("echo bef''ore", "before")
    terminal.run(f"{sys.executable} counter.py", "count 119999")
    rows = terminal.rows.locator("> div")
    shown = [row.rstrip() for row in rows.all_text_contents()]

    ui.page.reload()

    expect(terminal.rows).to_contain_text("count 119999")
    assert [row.rstrip() for row in rows.all_text_contents()] == shown
    expect(terminal.rows.get_by_text("Drawn once")).to_have_css("color", "rgb(1, 200, 3)")
    expect(rows.nth(1).locator(".xterm-bg-4")).to_be_attached()
    terminal.run("", re.compile("before.*counter.py.*left.*ready"))
    expect(terminal.rows).not_to_contain_text("Drawn once")
