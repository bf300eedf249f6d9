"""Previews from the command line, the terminal UI and Python."""

import json
import re
import subprocess
import tomllib

import pytest

from tests.clients.tui import open_tui
from tests.previews.serving import Served, project_with, serve
from tests.previews.test_serving import stack  # noqa: F401
from tests.previews.visiting import Visitor
from tests.support import pinned
from tests.support.cards import new_project
from tests.support.worktrees import WorktreeChat
from truss_api.errors import TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_clients.api import connect

slow = pytest.mark.slow


def test_start_prints_a_link_that_works_in_curl(stack, tmp_path):  # noqa: F811
    chat = WorktreeChat.start(stack, project_with(tmp_path / "shop", web=serve()))
    link = stack.trussctl("preview", "start", chat.chat_id[:8]).stdout.strip()
    curl = [pinned.tool("curl"), "-fsSL", "-b", tmp_path / "jar", "-c", tmp_path / "jar", link]
    told = json.loads(subprocess.run(curl, env={}, capture_output=True, check=True).stdout)
    assert told["folder"] == chat.work.folder
    assert stack.trussctl("preview", "log", chat.id).stdout.startswith(f"ready on {told['env']['PORT']}\n")
    assert "Stopped web." in stack.trussctl("preview", "stop", chat.id).stderr


@slow
def test_the_other_commands(stack, tmp_path):  # noqa: F811
    project = project_with(tmp_path / "shop", web=serve(), broken=r"printf 'no \033[2Jmodule\n'; exit 2")

    def preview(*args, **options):
        return stack.trussctl("preview", *args, cwd=project.path, **options)

    assert "Run `trussctl preview start .`" in preview("log", ".", check=False).stderr
    assert "Nothing was running." in preview("stop", ".").stderr
    failed = preview("start", ".", "broken", check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "no module\n" in failed.stderr
    assert "broken has exited. Its command exited with status 2." in failed.stderr
    assert preview("log", ".", "broken", "--follow").stdout == "no module\n"
    assert "There is no worktree, card or chat 'zz'" in preview("start", "zz", check=False).stderr

    web = Served(stack, project)
    web.rests()
    before = web.at_its_port()["run"]
    with Visitor() as visitor:
        page = visitor.get(preview("restart", ".", "--path", "/cart?a=1").stdout.strip())
    assert (page.url.path, page.json()["run"] != before) == ("/cart", True)
    assert re.search(rf"{web.id}  web +running  {web.row.port}", preview("list").stdout)
    assert [json.loads(line)["name"] for line in preview("list", ".", "--json").stdout.splitlines()] == [
        "web",
        "broken",
    ]
    assert "reported none" in preview("problems", ".").stderr


@slow
async def test_the_terminal_ui_and_python(stack, tmp_path):  # noqa: F811
    project = project_with(tmp_path / "shop", web=f"echo '[bold]x[/]'; {serve()}", broken="exit 2")
    chat = stack.api.CreateSession(harness="fake", folder=project.root).session
    async with open_tui(stack, chat.id) as ui:
        await ui.shows("Message.")
        await ui.send("/preview")
        await ui.shows("web    stopped", "broken stopped")
        await ui.press("o", "o")
        await ui.shows("web    running", "This link works once", "[bold]x[/]", "ready on")
        with Visitor() as visitor:
            assert visitor.get(ui.app.clipboard).json()["folder"] == project.root
        await ui.press("x")
        await ui.shows("web    stopped", "It was stopped.")
        await ui.press("down", "enter")
        await ui.shows("broken exited")

    async with connect(stack.home.grpc_address.read(), stack.home.operator_token.read()) as truss:
        web = await (await truss.preview(folder=project.root)).wait()
        assert "ready on" in await web.log()
        await web.stop()
        assert web.row.state == pb.PREVIEW_STATE_STOPPED
        with pytest.raises(TrussError, match="status 2"):
            await (await truss.preview(chat.id, "broken")).wait()


@slow
def test_what_init_proposes_for_vite_and_django_runs(stack, tmp_path):  # noqa: F811
    files = {"site/package.json": '{"scripts": {"dev": "vite"}}', "site/index.html": "<h1>Shop</h1>"}
    project = new_project(tmp_path / "shop", files | {"requirements.txt": "django\n"})
    django = pinned.program("django")
    subprocess.run([django, "startproject", "shop", project.root], env={}, check=True)
    project.git("rm", "-q", "truss.toml")
    project.write({".venv": django.parents[1], "site/node_modules": pinned.program("vite").parents[1]})
    stack.link("node", pinned.node())
    stack.link("npm", pinned.node().with_name("npm"))
    stack.trussctl("init", cwd=project.path)
    assert list(tomllib.loads((project / "truss.toml").read_text())["preview"]) == ["web", "site"]
    project.commit({})
    for name, words in (("web", "The install worked"), ("site", "<h1>Shop</h1>")):
        with Visitor() as visitor:
            assert words in visitor.get(stack.trussctl("preview", "start", project.root, name).stdout.strip()).text
