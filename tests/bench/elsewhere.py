"""What looking for turns taken in a harness's own terminal adds to a prompt, when there are none."""

import os
from contextlib import closing
from statistics import median

from tests.bench._figures import Figure, milliseconds
from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.waiting import wait_for

TURNS = int(os.environ.get("TRUSS_BENCH_TURNS", "50"))
LOOKS = 15


def run(stack):
    with ScriptedModel() as model:
        rigs = [RIGS[name](stack, model) for name in ("pi", "claude", "mm")]
        stack.start()
        for rig in rigs:
            with closing(Chat(rig)) as chat:
                for _ in range(TURNS):
                    chat.run(model.script("reply", Step("Done.")))
                yield Figure(f"{rig.name}, {TURNS} turns: one look", median(looks(chat)), "ms", under=100)


def looks(chat):
    """A look is the same before a prompt, and only a chat that was handed out gets one."""
    chat.api.GetNativeCommand(harness=chat.rig.name, native_id=chat.session.native_id)
    wait_for(lambda: chat.session.handed_out and not chat.session.harness_running, "the chat to be handed out")
    return [milliseconds(lambda: chat.api.CatchUpSession(session_id=chat.id)) for _ in range(LOOKS)]
