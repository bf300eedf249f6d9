"""What the commands say, and the words that they take."""

import pytest

from truss_api.manifest import MANIFEST_NAME
from truss_api.v1.task_pb2 import Task
from truss_clients.cli.report import print_list


@pytest.mark.parametrize(("typed", "meant"), [("chat", "session"), ("cards", "task"), ("inbox", "feed")])
def test_a_word_of_the_screens_leads_to_its_command(cli, typed, meant):
    assert f"$ trussctl {meant}" in cli.out(typed, "list", "--help")


def test_a_manifest_s_fault_is_said_in_its_own_words(cli):
    folder = cli.folder / "odd"
    folder.mkdir()
    (folder / MANIFEST_NAME).write_text('[[panel]]\nname = "odd"\ntitle = "Odd"\n')
    refusal = cli.stack.trussctl("plugin", "add", str(folder), check=False).stderr
    assert f"{MANIFEST_NAME}: A panel has either `html` or `server`" in refusal


@pytest.mark.parametrize(
    "reason",
    [
        'Set-up failed. Traceback (most recent call last):\n  File "a.py", line 1\n    go()\nError: no key',
        "Set-up failed. Error: no key\n    at go (/a.js:1:1)\n    at node:internal/main:2:2",
    ],
)
def test_a_cell_has_the_error_and_not_its_traceback(capsys, reason):
    print_list([Task(reason=reason)], {"NOTE": lambda task: task.reason}, as_json=False, quiet=False, if_empty="")
    assert capsys.readouterr().out == "NOTE\nSet-up failed. Error: no key\n"
