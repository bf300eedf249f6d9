"""What Truss adds to a harness's own time to first token."""

import subprocess
import time
from contextlib import closing
from statistics import median

from tests.bench._bare import BareClaude, BareFakeAgent, BarePi
from tests.bench._figures import Figure
from tests.bench._reading import Reader
from tests.harnesses.rigs.claude import ClaudeRig
from tests.harnesses.rigs.pi import PiRig
from tests.support import fake_agent
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.waiting import wait_for

CHATS = 7
LATER_TURNS = 3
FILES = 5000
# Short enough that the model sends it in one piece.
TOKEN = "qzx"
# Between turns, as a person leaves: what follows a turn is then not counted against the next.
PAUSE_SECONDS = 0.1


def run(stack):
    with ScriptedModel() as model:
        rigs = [PiRig(stack, model), ClaudeRig(stack, model)]
        api = stack.start().api
        fake_agent.install(api)
        checkout = make_checkout(stack)
        names = {rig.name for rig in rigs}
        wait_for(lambda: names <= {row.name for row in api.ListHarnesses().harnesses if row.version}, "the versions")

        def prompt_for(name):
            return fake_agent.script({"say": TOKEN}) if name == "fake" else model.script("reply", Step(TOKEN))

        (first, *_) = chat(TrussChat(stack, "fake", checkout), checkout, lambda: prompt_for("fake"))
        yield Figure(f"very first snapshot of {FILES:,} files, and fake's start", first, "ms")
        for name, bare in (("fake", BareFakeAgent), ("pi", BarePi), ("claude", BareClaude)):
            for place, folder in (("folder", stack.project), ("git project", checkout)):
                alone, through = [], []
                for _ in range(CHATS):  # by turns, so that a change in load falls on both
                    alone.append(chat(BareChat(stack, bare, folder), folder, lambda name=name: prompt_for(name)))
                    through.append(chat(TrussChat(stack, name, folder), folder, lambda name=name: prompt_for(name)))
                for turn, which in (("first turn", slice(1)), ("later turn", slice(1, None))):
                    own, total = (median(ms for times in runs for ms in times[which]) for runs in (alone, through))
                    yield Figure(f"{name}, {place}, {turn}: alone", own, "ms")
                    yield Figure(f"{name}, {place}, {turn}: Truss adds", total - own, "ms", under=100)


def chat(talker, folder, make_prompt):
    """The milliseconds to each turn's first token. The first turn includes the start of the harness."""
    times = []
    with closing(talker):
        for _ in range(1 + LATER_TURNS):
            (folder / "edited.txt").write_text(str(time.time_ns()))
            prompt = make_prompt()
            time.sleep(PAUSE_SECONDS)
            start = time.monotonic()
            times.append((talker.time_of_first_token(prompt) - start) * 1000)
    return times


class BareChat:
    def __init__(self, stack, harness_type, folder):
        self._start = lambda: harness_type(stack, folder)
        self._harness = None

    def time_of_first_token(self, prompt):
        self._harness = self._harness or self._start()
        self._harness.prompt(prompt)
        self._harness.read_until(TOKEN)
        arrived = time.monotonic()
        self._harness.finish()
        return arrived

    def close(self):
        if self._harness:
            self._harness.close()


class TrussChat:
    def __init__(self, stack, name, folder):
        self._api = stack.api
        self._id = stack.api.CreateSession(harness=name, folder=str(folder)).session.id
        self._reader = Reader(stack, [self._id])

    def time_of_first_token(self, prompt):
        self._api.SendPrompt(session_id=self._id, text=prompt)
        ((arrived, text),) = [(time.monotonic(), text) for text in self._reader.texts()]
        assert text == TOKEN, text
        return arrived

    def close(self):
        self._reader.close()
        self._api.CloseSession(session_id=self._id)
        wait_for(lambda: not self._api.GetSession(session_id=self._id).session.harness_running, "the harness to stop")


def make_checkout(stack):
    root = stack.root / "checkout"
    for number in range(FILES):
        path = root / f"part{number % 100}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 200)
    identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0")
    for command in (("init",), ("add", "."), (*identity, "commit", "-m", "Start"), ("repack", "-ad")):
        subprocess.run(["git", *command], cwd=root, env=stack.env, check=True, capture_output=True)
    return root
