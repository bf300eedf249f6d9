"""What a rewound turn wrote in a harness's memory is taken back, and nothing else is."""

import asyncio
from types import SimpleNamespace

import pytest

from truss_agent.features.sessions.learning import Lessons, changed
from truss_agent.machine.sandbox.policy import Policy
from truss_api.home import Home
from truss_api.v1.common_pb2 import ToolCall


class Memory:
    def __init__(self, root):
        self.folder = root / "state/memory"
        self.folder.mkdir(parents=True)
        self.home = Home(root / "truss")
        self.home.node.mkdir(parents=True)
        self.lessons = Lessons(self.home)
        policy = Policy(writable=frozenset([root / "state"]))
        self._sandbox = SimpleNamespace(mechanism=True, enclosure=SimpleNamespace(policy=policy))

    def begin(self, turn_id):
        return asyncio.run(self.lessons.begin(turn_id, [self.folder / "*.md"], self._sandbox))

    def write(self, watch, name, text):
        self.lessons.follow(watch, ToolCall(name="Write", paths=[str(self.folder / name)]))
        (self.folder / name).write_text(text)

    def end(self, watch, session_id="chat"):
        asyncio.run(self.lessons.end(session_id, watch))

    def turn(self, turn_id, files, session_id="chat"):
        watch = self.begin(turn_id)
        for name, text in files.items():
            self.write(watch, name, text)
        self.end(watch, session_id)

    def without(self, *rewound):
        Lessons(self.home).settle("chat", rewound)
        return {path.name: path.read_text() for path in self.folder.iterdir()}


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path.resolve())


def test_it_follows_rewinds_and_returns_and_keeps_what_others_wrote(memory):
    memory.turn("1", {"index.md": "one\n"})
    memory.turn("2", {"index.md": "one\ntwo\n", "two.md": "About two"})
    memory.turn("3", {"index.md": "one\ntwo\ntheirs\n"}, "another chat")

    assert memory.without("2") == memory.without("2") == {"index.md": "one\ntheirs\n"}
    assert memory.without("1", "2") == {"index.md": "theirs\n"}
    assert memory.without() == {"index.md": "theirs\none\ntwo\n", "two.md": "About two"}

    memory.lessons.forget("chat")
    assert memory.without("1", "2")["two.md"] == "About two"


def test_a_change_that_may_be_somebody_elses_stays(memory):
    idle = memory.begin("1")
    (memory.folder / "by-hand.md").write_text("The person's")
    memory.end(idle)
    mine, theirs = memory.begin("2"), memory.begin("other")
    memory.write(theirs, "index.md", "theirs\n")
    memory.end(theirs, "another chat")
    memory.write(mine, "index.md", "theirs\nmine\n")
    memory.end(mine)

    assert memory.without("1", "2") == {"by-hand.md": "The person's", "index.md": "theirs\nmine\n"}


def test_a_link_leads_it_to_no_other_file(memory, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    memory.turn("1", {"notes.md": "mine"})
    (memory.folder / "notes.md").rename(outside / "notes.md")
    memory.folder.rmdir()
    memory.folder.symlink_to(outside)
    memory.turn("2", {"more.md": "written by the person meanwhile"})

    assert memory.without("2").keys() == {"notes.md", "more.md"}
    with pytest.raises(OSError):
        memory.without("1", "2")
    assert (outside / "notes.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("present", "old", "new", "wanted"),
    [
        (b"a\n\xc2\xa7\nb", b"a\n\xc2\xa7\nb", b"a", b"a"),
        (b"a\nB\nc\n", b"a\nB\n", b"a\nb\n", b"a\nc\nb\n"),
        (None, b"deleted since\n", b"older\n", None),
        (None, None, b"deleted by the turn\n", b"deleted by the turn\n"),
    ],
)
def test_a_change_is_made_to_a_file_that_has_moved_on(present, old, new, wanted):
    assert changed(present, old, new) == wanted
