"""The command line, the terminal UI and the Python client."""

import json

import pytest

from tests.clients.tui import open_tui
from tests.rewinds.chat import writing
from truss_clients.api import connect

A, B, C = map(writing, "abc")


def test_the_command_rewinds_runs_the_prompt_reads_and_returns(stack, start, project):
    chat = start(A, B)
    done = stack.trussctl("session", "rewind", chat.id[:8], "2", C)
    assert (done.stdout, "Rewound turn 2. Undo with" in done.stderr) == ("made c\n", True)
    assert ((project / "b").exists(), (project / "c").exists()) == (False, True)

    log = stack.trussctl("session", "log", chat.id)
    assert ("made c" in log.stdout, "made b" in log.stdout, "[rewound] turn 2" in log.stderr) == (True, False, True)
    rewound = stack.trussctl("session", "log", chat.id, "--rewind", chat.rewinds[0].id[:8]).stdout
    assert ("made b" in rewound, "made a" in rewound) == (True, False)
    stack.trussctl("session", "return", chat.id)
    assert (chat.prompts(), (project / "b").exists()) == ([A, B], True)


@pytest.mark.slow
def test_the_commands_options_and_refusals(stack, start, project):
    chat = start(A, B)

    def rewind(*args, **options):
        return stack.trussctl("session", "rewind", chat.id, *args, **options)

    assert rewind("2", "--dry-run").stdout == "1 turn would be set aside.\ndeleted  b (+0 -1)\n"
    assert rewind("0", check=False).returncode == rewind("2", "x", "--again", check=False).returncode == 2
    assert "its last is 2" in rewind("9", check=False).stderr
    project.write({"b": "mine"})
    clash = rewind("2", check=False)
    assert (clash.returncode, "--keep-files" in clash.stderr, chat.rewinds) == (1, True, [])

    assert rewind("2", "--again", "--keep-files", "-m", "large").stdout == "made b\n"
    assert chat.session.model == "large"
    assert rewind("2", "-", "--keep-files", input="from stdin").stdout.endswith("from stdin\n")
    assert rewind("2").stdout.strip() == chat.rewinds[-1].id
    listed = stack.trussctl("session", "rewinds", chat.id, "--json").stdout.splitlines()
    assert [json.loads(line)["firstTurn"] for line in listed] == [2, 2, 2]
    assert stack.trussctl("session", "turns", chat.id).stdout.splitlines()[1].split()[0] == "1"


@pytest.mark.slow
async def test_python_edits_rewinds_and_returns(stack, start, project):
    chat = start(A, B)
    async with connect(stack.home.grpc_address.read(), stack.home.operator_token.read()) as truss:
        for prompt in (C, None):
            run = await truss.edit(chat.id, 2, prompt)
            await run.wait()
            assert (run.text, run.turn.number) == ("made c", 2)
        rewind = await truss.rewind(chat.id, 1)
        assert not (project / "a").exists()
        assert await truss.return_to(rewind) is None
    assert chat.prompts() == [A, C]


@pytest.mark.slow
async def test_the_terminal_ui_edits_in_the_composer_reads_and_returns(stack, start, project):
    chat = start("first words", "second words", B)
    async with open_tui(stack, chat.id) as ui:
        await ui.shows("made b")
        await ui.send("/rewind 2")
        await ui.shows("Edit and rewind")
        await ui.press("enter")
        await ui.shows("editing turn 2")
        assert ui.pane.composer.field.text == "second words"

        await ui.send("better words")
        await ui.shows("sets 2 turns aside", "deleted  b")
        await ui.press("escape")
        await ui.until(lambda: "sets 2 turns" not in ui.screen and not ui.pane._sending.locked(), "the question to go")
        assert (ui.pane.composer.field.text, chat.rewinds) == ("better words", [])
        await ui.press("enter")
        await ui.shows("Rewind, files too")
        await ui.press("enter")
        await ui.shows("echo: better words", "/rewound has 2 turns")
        await ui.until(lambda: not ui.pane.editing, "the edit to end")
        assert ("second words" in ui.screen, ui.pane.composer.field.text, (project / "b").exists()) == (
            False,
            "",
            False,
        )

        await ui.send("/rewound")
        await ui.shows("turns 2 to 3: second words")
        await ui.press("enter")
        await ui.shows("Rewound: turns 2 to 3", "echo: second words")
        await ui.press("r")
        await ui.shows("Return, files too")
        await ui.press("enter")
        await ui.shows("made b", "/rewound has 1 turn")
        await ui.until(lambda: "better words" not in ui.screen, "the edit to be set aside")
        assert (project / "b").exists()
