"""Trusting a project from a terminal."""

from tests.clients.tui import open_tui
from tests.support import trusting


async def test_the_terminal_ui_asks_and_can_change_the_answer(cli):
    trusting.install(cli.stack)
    async with open_tui(cli.stack, trusting.start_chat(cli.stack, cli.folder)) as ui:
        await ui.shows("Message.")
        await ui.send(trusting.SAY_TRUST)
        await ui.shows("wary.json", "Go\xa0on\xa0without\xa0them")
        assert "not-for-the-hub" not in ui.screen
        await ui.answer("n")
        await ui.until(lambda: trusting.told(cli.folder) == "no" and not ui.pane.session.active_turn_id, "the turn")

        await ui.send("/trust")
        await ui.shows("Trust: load them")
        await ui.press("enter")
        await ui.shows("That holds")
        await ui.send(trusting.SAY_TRUST)
        await ui.until(lambda: trusting.told(cli.folder) == "yes", "the agent to start again")


def test_a_script_trusts_a_folder_before_its_first_chat(cli):
    trusting.install(cli.stack)
    (cli.folder / trusting.SETTINGS).touch()
    assert "There is no project" in cli.stack.trussctl("project", "trust", "nowhere", check=False).stderr
    assert "does not exist" in cli.stack.trussctl("project", "trust", "./nowhere", check=False).stderr

    for _ in range(2):
        cli("project", "trust", cli.folder)
    cli("run", "-H", trusting.NAME, "-C", cli.folder, trusting.SAY_TRUST)

    assert trusting.told(cli.folder) == "yes"
    [project] = [row for row in cli.json("project", "list") if row["checkouts"][0]["path"] == str(cli.folder)]
    assert project["trust"] == "TRUST_TRUSTED"
