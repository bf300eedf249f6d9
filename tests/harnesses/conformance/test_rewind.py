"""After a rewind the model is sent the earlier turns and nothing of the later ones, and the files match."""

import contextlib
import json
import random
import re
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil
import pytest

from tests.harnesses import manual
from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import (
    allow_until_done,
    at_one_level,
    costly,
    needs,
    requests,
    script,
    start_long_command,
    unique,
    wait_until_gone,
)
from tests.support.checkout import Checkout
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.errors import TrussError
from truss_api.v1 import turn_pb2

# As each provider's API has one, and no retelling does.
TOOL_RESULT = re.compile(r'"tool_call_id": |"tool_use_id": |"type": "function_call_output"')


@dataclass
class Said:
    """One turn, in which a tool writes `noted` to the notes."""

    prompt: str
    asked: str
    noted: str
    answered: str

    @property
    def words(self):
        return [self.asked, self.noted, self.answered]


class Story:
    """A chat in a repository of its own."""

    def __init__(self, rig, name=None):
        self.rig = rig
        self.project = Checkout(rig.stack.project / (name or unique("story"))).init({"notes.txt": ""})
        self.chat = Chat(rig, folder=self.project.root)
        self.native = manual.CAPABILITIES[rig.name]["Native rewind"]

    def write(self, *first_steps):
        asked, noted, answered = unique("asked"), unique("noted"), unique("answered")
        steps = self.rig.shell(f"echo {noted} >> notes.txt")
        prompt = f"{asked} {script(self.rig, *first_steps, *steps, Step(answered))}"
        return Said(prompt, asked, noted, answered)

    def tell(self, *first_steps):
        said = self.write(*first_steps)
        allow_until_done(self.chat, self.chat.send(said.prompt))
        return said

    def ask_to_rewind(self, number, said, **more):
        prompt = {"text": said.prompt}
        return self.chat.api.RewindSession(session_id=self.chat.id, point={"number": number}, prompt=prompt, **more)

    def rewind(self, number):
        said = self.write()
        answer = self.ask_to_rewind(number, said)
        allow_until_done(self.chat, answer.turn)
        self.last_rewind = answer.rewind
        return said

    def check(self, kept, gone, *, native=None):
        """The last of `kept` is the turn that has just run."""
        *earlier, last = kept
        sent = requests(self.rig, last.prompt)[0]
        assert [word for said in earlier for word in said.words if word not in sent] == []
        assert [word for said in gone for word in said.words if word in sent] == []
        assert "taking over" not in sent
        assert (self.project / "notes.txt").read_text().split() == [said.noted for said in kept]
        if self.native if native is None else native:
            assert "<earlier-conversation>" not in sent
            assert len(TOOL_RESULT.findall(sent)) >= len(earlier)

    def cached_part(self, said):
        """All that a provider's cache goes by, in a turn's first request, up to its prompt."""
        body = next(call.body for call in self.rig.model.calls if call.script and call.script in said.prompt)
        # Codex gives its own messages new ids in a copy.
        messages = [json.dumps(message | {"id": None}) for message in body.get("messages") or body["input"]]
        start = next(index for index, message in enumerate(messages) if said.asked in message)
        return [
            *(json.dumps(body.get(part)) for part in ("model", "tools", "system", "instructions")),
            *messages[:start],
        ]


@pytest.fixture
def story(rig):
    return Story(rig)


@costly
def test_it_goes_on_from_before_the_prompt_and_does_so_twice_running(rig, story):
    task = unique("task")
    plan = rig.plan(task) if manual.CAPABILITIES[rig.name]["Task list"] else []
    first, second, third = story.tell(), story.tell(*plan), story.tell()

    edited = story.rewind(2)
    story.check([first, edited], [second, third])
    again = story.rewind(2)
    story.check([first, again], [second, third, edited])

    assert task not in requests(rig, edited.prompt)[0]
    assert [turn.prompt.text for turn in story.chat.turns] == [first.prompt, again.prompt]
    if story.native:
        assert story.cached_part(edited) == story.cached_part(second) == story.cached_part(again)


@pytest.mark.slow
@at_one_level
def test_a_copy_is_cut_again_returned_from_and_rewound_to_its_first_turn(story):
    first, second = story.tell(), story.tell()
    edited = story.rewind(2)
    original, third = story.last_rewind, story.tell()

    instead = story.rewind(3)
    story.check([first, edited, instead], [second, third])

    story.chat.api.ReturnToRewind(rewind_id=original.id)
    story.check([first, second, back := story.tell()], [edited, third, instead])

    story.check([story.rewind(1)], [first, second, back, edited, third, instead])


@pytest.mark.slow
@at_one_level
def test_across_a_compaction(rig, story):
    first, second = story.tell(), story.tell()
    # A harness keeps its latest messages, as many as fit.
    story.chat.run(script(rig, Step(random.Random(0).randbytes(40_000).hex("-", 4))))
    rig.compact(story.chat)
    third, fourth = story.tell(), story.tell()
    assert not all(word in requests(rig, third.prompt)[0] for word in first.words + second.words), "it did not compact"

    after = story.rewind(len(story.chat.turns))
    sent = requests(rig, after.prompt)[0]
    assert third.answered in sent and fourth.asked not in sent
    if story.native:
        assert story.cached_part(after) == story.cached_part(fourth)

    before = story.rewind(2)
    story.check([first, before], [second, third, fourth, after])
    if story.native:
        assert story.cached_part(before) == story.cached_part(second)


@pytest.mark.slow
@at_one_level
def test_while_a_turn_is_at_work(rig, story):
    first = story.tell()
    held, _, process, _ = start_long_command(rig, story.chat)

    instead = story.rewind(2)

    wait_until_gone(process)
    story.check([first, instead], [])
    assert held not in requests(rig, instead.prompt)[0]


@pytest.mark.slow
@at_one_level
@pytest.mark.parametrize("victim", ["hub", "node"])
def test_killed_in_the_middle(rig, story, victim):
    stack = rig.stack
    first, second, instead = story.tell(), story.tell(), story.write()
    request_id = uuid.uuid4().hex

    def is_under_way():
        with contextlib.closing(
            sqlite3.connect(f"{(stack.home.hub / 'truss.db').as_uri()}?mode=ro", uri=True)
        ) as database:
            return database.execute("SELECT 1 FROM rewind_jobs WHERE session_id = ?", [story.chat.id]).fetchall()

    def retried():
        with contextlib.suppress(TrussError):
            return story.ask_to_rewind(2, instead, request_id=request_id)

    # The rewind then waits for seconds, until the node gives up on ending the harness gently.
    for process in psutil.Process(stack.node.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.cwd() == story.project.root:
                process.suspend()
    with ThreadPoolExecutor() as threads:
        threads.submit(retried)
        wait_for(is_under_way, "the hub to take the rewind")
        getattr(stack, f"kill_{victim}")()
        getattr(stack, f"start_{victim}")()
    allow_until_done(story.chat, wait_for(retried, "the rewind to finish").turn)

    story.check([first, instead], [second])
    assert len(story.chat.api.ListRewinds(session_id=story.chat.id).rewinds) == 1


@pytest.mark.slow
@at_one_level
@needs("Native rewind")
def test_turns_that_were_stopped_or_failed_are_kept_and_cut(rig, story):
    first = story.tell()
    held, turn, _, _ = start_long_command(rig, story.chat)
    story.chat.api.CancelTurn(session_id=story.chat.id)
    story.chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)
    story.chat.run(refused := script(rig, *[Step(status=400)] * 5), turn_pb2.TURN_STATE_FAILED)
    story.chat.close()
    fourth = story.tell()

    after_both = story.rewind(4)
    story.check([first, after_both], [fourth])
    after_one = story.rewind(3)
    story.check([first, after_one], [fourth, after_both])

    sent = requests(rig, after_one.prompt)[0]
    assert held in sent and refused not in sent


@pytest.mark.slow
@at_one_level
@needs("Native rewind")
def test_an_imported_chat(rig, story):
    first, second = story.tell(), story.tell()
    story.chat = story.chat.imported_copy()
    (story.project / "notes.txt").write_text(f"{first.noted}\n")  # it has no checkpoints

    story.check([first, story.rewind(2)], [second])


@pytest.mark.slow
@at_one_level
@needs("Memory")
def test_what_a_rewound_turn_put_in_its_memory_is_taken_back(rig):
    story, lesson = Story(rig, "remembering"), unique("lesson")
    first = story.tell()
    second = story.tell(*rig.remember(lesson))

    def is_remembered():
        return any(lesson in path.read_text() for path in rig.stack.user_home.rglob("MEMORY.md"))

    assert is_remembered()
    instead = story.rewind(2)
    story.check([first, instead], [second])
    assert lesson not in requests(rig, instead.prompt)[0] and not is_remembered()

    story.chat.api.ReturnToRewind(rewind_id=story.last_rewind.id)
    story.tell()
    assert is_remembered()
