import json

import pytest

from tests.support import fake_agent
from tests.support.refusal import refused
from truss_api.errors import Reason


def test_a_harness_plugin_is_made_added_accepted_disabled_and_removed(cli, api):
    def usable():
        return "mine" in [harness.name for harness in api.ListHarnesses().harnesses if harness.available]

    cli("plugin", "new", "mine", "--harness")
    manifest = cli.folder / "mine/truss-plugin.toml"
    manifest.write_text(manifest.read_text().replace('["mine", "--acp"]', json.dumps(fake_agent.COMMAND)))
    assert "runs as you" in cli("plugin", "add", "mine").stderr
    assert not usable()
    cli("plugin", "enable", "mine", "--yes")
    assert cli.out("run", "-H", "mine", "Hello") == "echo: Hello"
    cli("plugin", "disable", "mine")
    assert not usable()
    cli("plugin", "remove", "mine")
    assert "mine" not in cli.out("plugin", "list", "-q")
    assert list(cli.stack.user_home.rglob("Trash/files/mine/truss-plugin.toml"))


def test_a_panel_that_asks_for_more_waits_again_and_a_broken_plugin_stops_nothing(cli, api):
    cli("plugin", "new", "todos")
    cli("plugin", "add", "todos", "--yes")
    assert "Open todos" in api.ReadPanel(plugin="todos", panel="open-todos").html
    manifest = cli.stack.home.plugins / "todos/truss-plugin.toml"
    (accepted,) = api.ListPlugins().plugins

    manifest.write_text(manifest.read_text().replace('"truss_list_todos"', '"truss_list_todos", "truss_list_feed"'))
    with refused(Reason.FORBIDDEN, "asks for more"):
        api.ReadPanel(plugin="todos", panel="open-todos")
    with refused(Reason.FILE_CHANGED):
        api.SetPluginEnabled(name="todos", enabled=True, digest=accepted.digest)

    manifest.write_text('[[panel]]\nname = "a"\ntitle = "A"\nserver = ["sh", "-c", "echo No key >&2"]\ntool = "show"\n')
    cli("plugin", "enable", "todos", "--yes")
    with refused(Reason.PLUGIN_FAILED, "No key"):
        api.ReadPanel(plugin="todos", panel="a")
    with refused(Reason.FORBIDDEN, "does not ask for 'other'"):
        api.CallPanelTool(plugin="todos", panel="a", tool="other")

    manifest.write_text('[[panel]]\nname = "a"\ntitle = "A"\nhtml = "a.html"\ntools = ["truss_merge"]\n')
    assert "truss_merge is none of Truss's tools" in cli.json("plugin", "list")[0]["problem"]
    assert cli.out("run", "-H", "fake", "Hello") == "echo: Hello"
    cli("plugin", "remove", "todos")


def test_a_folder_that_is_missing_or_holds_no_plugin_is_refused_in_words(api, tmp_path):
    with refused(Reason.FOLDER_NOT_FOUND, "does not exist"):
        api.AddPlugin(folder=str(tmp_path / "gone"))
    (tmp_path / "empty").mkdir()
    with refused(Reason.BAD_MANIFEST, "There is no plugin in"):
        api.AddPlugin(folder=str(tmp_path / "empty"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manifest", "saying"),
    [
        ('[[harness]]\nname = "my agent"\ncommand = ["a"]', "a name of up to 64 letters, digits"),
        ('[[harness]]\nname = "a"\ncommand = ["a"]\nmin_version = "v1"', "a version of numbers and dots"),
        ('[[panel]]\nname = "Mine"\ntitle = "A"\nhtml = "a.html"', "a name of up to 64 lower-case letters"),
    ],
    ids=["harness", "version", "panel"],
)
def test_a_bad_name_or_version_is_told_what_it_may_be(api, tmp_path, manifest, saying):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/truss-plugin.toml").write_text(manifest)
    with refused(Reason.BAD_MANIFEST, saying):
        api.AddPlugin(folder=str(tmp_path / "bad"))
