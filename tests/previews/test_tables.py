"""What truss.toml may say of previews, and their logs as plain text."""

import pytest

from tests.previews.serving import declaring
from tests.support.refusal import refused
from truss_agent.features.worktrees.repository import parse_settings
from truss_api.errors import Reason
from truss_api.terminal_text import plain_lines


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[preview]\ncommand = "vite"', "Each is a table with a name, such as [preview.web]."),
        ('[preview.web]\ncommand = "vite"\nport = 80', "Its keys are command, needs."),
        (declaring(web=" "), "the preview web has no `command` that can be run"),
        (declaring(**{"3000": "vite"}), "a preview's name is a letter"),
        (declaring(**{"my-api": "a", "My_Api": "b"}), "would share $TRUSS_PORT_MY_API"),
        (declaring(web={"command": "a", "needs": ["db"]}), "the preview web needs 'db', which is not declared"),
        (declaring(a={"command": "a", "needs": ["b"]}, b={"command": "b", "needs": ["a"]}), "in a circle"),
    ],
)
def test_a_mistake_is_named(text, words):
    with refused(Reason.BAD_MANIFEST, words):
        parse_settings(text.encode(), "truss.toml", "main")


def test_a_log_keeps_only_what_was_last_drawn():
    output = b"\x1b]0;vite\x07\x1b[32mready\x1b[0m\r\n\r\n10%\r100%\r\n|\x1b[1G\x1b[0Kdone \xff\r\n"
    assert plain_lines(output) == ["ready", "", "100%", "done \ufffd"]
