"""Third parties' panels."""

import json
import re
import select
import socket
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.faults import promises
from tests.support import pinned
from tests.support.checkout import Checkout
from truss_clients import cli
from truss_server.app.web.sandbox import policy_for

MANUAL = Path(__file__).parents[2] / "docs/plugins.md"
TEMPLATE = Path(cli.__file__).parent / "templates/panel/panel.html"
# It tries each thing that it must not have, and lists how that went.
NOSY = """<body><script type="module">
const waiting = [];
const ask = (method, params) =>
  new Promise((answer) => parent.postMessage({ jsonrpc: "2.0", id: waiting.push(answer), method, params }, "*"));
addEventListener("message", ({ data }) => data.method || waiting[data.id - 1](data));
const about = { protocolVersion: "2026-01-26", appInfo: { name: "nosy", version: "1" }, appCapabilities: {} };
await ask("ui/initialize", about);
async function call(name) {
  const { result } = await ask("tools/call", { name, arguments: {} });
  if (result.isError) throw new Error();
}
const tries = {
  token: () => top.localStorage["truss.device"],
  page: () => top.document.body,
  proxy: () => parent.document.body,
  storage: () => localStorage.length,
  navigation: () => { top.location = "HUB/settings"; },
  api: () => fetch("HUB/truss_api.v1.TodoService/ListTodos", { method: "POST", mode: "no-cors" }),
  undeclared: () => fetch("ELSEWHERE", { mode: "no-cors" }),
  unasked: () => call("truss_list_sessions"),
  asked: () => call("truss_list_todos"),
};
const reached = [];
for (const [name, attempt] of Object.entries(tries)) try { await attempt(); reached.push(name); } catch {}
document.body.textContent = `Reached: ${reached}`;
</script>"""


def install(ui, folder, files):
    Checkout(folder).write(files)
    ui.stack.trussctl("plugin", "add", str(folder), "--yes")


def view_of(ui, title):
    ui.page.reload()
    ui.page.get_by_role("link", name=title, exact=True).click()
    return ui.panel("app").frame_locator("iframe").frame_locator("iframe")


@pytest.mark.slow
def test_the_manuals_panel_is_accepted_follows_the_todos_and_takes_the_theme(ui, tmp_path):
    manifest, page = (re.search(rf"```{kind}\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1] for kind in ("toml", "html"))
    assert page == TEMPLATE.read_text()
    Checkout(tmp_path / "my-todos").write({"truss-plugin.toml": manifest, "panel.html": page})
    ui.open("settings", section="plugins")
    ui.button("Add a plugin").click()
    ui.dialog.get_by_label("Folder", exact=True).fill(f"{tmp_path}/my-todos/")
    ui.button("Add").click()
    expect(ui.dialog).to_contain_text("The panel open-todos may read your todos")
    ui.submit("Enable")

    view = view_of(ui, "My todos")
    expect(view.locator("body")).to_have_css("color", "rgb(233, 233, 244)")
    ui.stack.api.CreateTodo(change={"title": "Water <b>it</b>"})
    expect(view.get_by_role("listitem")).to_have_text("Water <b>it</b>")
    ui.command("Theme: Light")
    expect(view.locator("body")).to_have_css("color", "rgb(28, 30, 46)")


@pytest.mark.slow
def test_a_published_example_server_works_as_it_is_and_ends_with_its_plugin(ui, tmp_path):
    command = json.dumps([str(pinned.node()), str(pinned.program("mcp-app")), "--stdio"])
    manifest = f'[[panel]]\nname = "clock"\ntitle = "Clock"\nserver = {command}\ntool = "get-time"\n'
    install(ui, tmp_path / "clock", {"truss-plugin.toml": manifest})

    view = view_of(ui, "Clock")
    shown = view.locator("#server-time")
    expect(shown).to_have_text(re.compile(r"\d{4}-\d\d-\d\dT"))
    first = shown.inner_text()
    view.get_by_role("button", name="Get Server Time").click()
    expect(shown).not_to_have_text(first)

    with promises.tidy([child.pid for child in psutil.Process(ui.stack.node.pid).children()]):
        ui.stack.trussctl("plugin", "disable", "clock")


@pytest.mark.slow
def test_a_nosy_panel_reaches_neither_the_token_the_api_nor_the_page(ui, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        page = NOSY.replace("HUB", ui.url).replace("ELSEWHERE", f"http://127.0.0.1:{elsewhere.getsockname()[1]}")
        manifest = '[[panel]]\nname = "nosy"\ntitle = "Nosy"\nhtml = "a.html"\ntools = ["truss_list_todos"]\n'
        install(ui, tmp_path / "nosy", {"truss-plugin.toml": manifest, "a.html": page})
        ui.expect_errors("Content Security Policy", "Unsafe attempt to initiate navigation")

        expect(view_of(ui, "Nosy").locator("body")).to_have_text("Reached: asked")
        assert not select.select([elsewhere], [], [], 0)[0]
    assert "/app?" in ui.page.url


def test_only_origins_count_as_declared():
    declared = {"connectDomains": ["https://api.example.com", "*", "https://a.b; script-src *", 7], "frameDomains": "x"}
    policy = policy_for(declared)
    assert "connect-src https://api.example.com; frame-src 'none'" in policy
    assert "*" not in policy
