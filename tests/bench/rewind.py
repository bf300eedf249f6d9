"""What rewinding a long chat adds to its harness's own resume."""

import os
import time
from contextlib import closing
from statistics import median

from tests.bench._figures import Figure
from tests.bench._reading import Reader
from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.support.checkout import Checkout
from tests.support.scripted_model import ScriptedModel, Step

TURNS = int(os.environ.get("BENCH_TURNS", "200"))
HARNESSES = os.environ.get("BENCH_HARNESSES", "claude pi mm").split()
RUNS = 7
# Short enough that the model sends it in one piece.
TOKEN = "qzx"


def run(stack):
    with ScriptedModel() as model:
        rigs = [RIGS[name](stack, model) for name in HARNESSES]
        stack.start()
        for rig in rigs:
            project = Checkout(stack.root / rig.name).init({f"file{n}.py": f"value = {n}\n" for n in range(TURNS)})
            chat = Chat.allowing_all(rig, folder=project.root)
            for number in range(TURNS):
                edit(chat, number)
            resumed, rewound = [], []
            for _ in range(RUNS):  # by turns, so that a change in load falls on both
                chat.close()
                resumed.append(time_to_reply(chat, chat.send))
                rewound.append(time_to_reply(chat, lambda text, chat=chat: rewind(chat, TURNS, text)))
                chat.finish(rewind(chat, TURNS, editing(rig, TURNS - 1)))
            chat.close()
            far_back = time_to_reply(chat, lambda text, chat=chat: rewind(chat, 2, text))
            chat.close()
            yield Figure(f"{rig.name}, {TURNS} turns: resuming, to the first token", median(resumed), "ms")
            yield Figure(
                f"{rig.name}: rewinding its last edit adds", median(rewound) - median(resumed), "ms", under=300
            )
            yield Figure(f"{rig.name}: rewinding all but one turn adds, once", far_back - median(resumed), "ms")


def editing(rig, number):
    steps = rig.shell(f"echo 'more = {number}' >> file{number}.py")
    return f"Change file {number}. {rig.model.script('edit', *steps, Step('Changed. ' * 20))}"


def edit(chat, number):
    chat.run(editing(chat.rig, number))
    chat.model.calls.clear()


def rewind(chat, number, text):
    return chat.api.RewindSession(session_id=chat.id, point={"number": number}, prompt={"text": text}).turn


def time_to_reply(chat, send):
    """From the request to the first token, in milliseconds. A rewind also ends the process that was running."""
    prompt = chat.model.script("reply", Step(TOKEN))
    with closing(Reader(chat.rig.stack, [chat.id])) as reader:
        start = time.monotonic()
        send(prompt)
        (arrived,) = [time.monotonic() for text in reader.texts() if text == TOKEN]
    return (arrived - start) * 1000
