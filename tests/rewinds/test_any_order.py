"""Prompts, rewinds and returns in a seeded order, against a model that simply remembers how things stood."""

import json
import random
import re
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import pytest

from tests.faults.watcher import Watcher
from tests.rewinds.chat import Chat, played
from tests.support.cards import doing
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for
from truss_api.v1.turn_pb2 import TURN_STATE_JOINED


@dataclass
class Moment:
    # The numbers that the conversation's prompts were given.
    line: list[int]
    files: tuple


def numbers_in(texts):
    return [int(number) for text in texts for number in re.findall(r"echo (\d+) >> log", text)[-1:]]


@pytest.mark.parametrize(
    ("seed", "steps"), [(1, 14), *(pytest.param(seed, 40, marks=pytest.mark.slow) for seed in (2, 3))]
)
def test_the_conversation_files_and_branch_are_always_as_they_were_then(stack, start, seed, steps):
    chance, chat = random.Random(seed), start(worktree={"prompt": "Any order"})
    chat.finish(chat.send("begin"))
    folder = Checkout(stack.root / chat.session.folder)
    line, files_before, rewound = [], {}, {}

    def files():
        return folder.contents(), folder.git("rev-parse", "HEAD")

    with closing(Watcher(stack.api, chat.id)) as watcher:
        for number in range(steps):
            now, keep = Moment(line, files()), chance.random() < 0.2
            deed = chance.choice(["prompt"] * 3 + ["rewind"] * 2 * bool(line) + ["return"] * 2 * bool(chat.rewinds))
            if deed == "prompt":
                commit = chance.choice(["", f"git add -A; git commit -qm {number}"])
                said = chat.run(doing(f"echo {number} >> log; touch {number}; {commit}", {"say_history": None}))
                assert numbers_in(json.loads(said)) == line
                files_before[number], line = now.files, [*line, number]
            else:
                if deed == "rewind":
                    index = chance.randrange(len(line))
                    done = chat.rewind(index + 2, files={"keep": keep})
                    then = Moment(line[:index], files_before[line[index]])
                else:
                    chosen = chance.choice(chat.rewinds)
                    done, then = chat.go_back(chosen, keep=keep), rewound[chosen.id]
                rewound[done.rewind.id], line = now, then.line
                assert (files(), list(done.effect.remarks)) == (now.files if keep else then.files, [])

            assert (
                numbers_in(chat.prompts()) == numbers_in(item.text for item in chat.items() if is_prompt(item)) == line
            )
            assert [turn.number for turn in chat.turns()] == list(range(1, len(line) + 2))
            aside = [chat.prompts(rewind.id) for rewind in chat.rewinds]
            assert list(map(len, aside)) == [rewind.turn_count for rewind in chat.rewinds]
            assert sorted(line + numbers_in(text for prompts in aside for text in prompts)) == sorted(files_before)

        listed = [(item.id, item.status, item.text) for item in chat.items()]
        wait_for(
            lambda: [row for row in watcher.rows() if not watcher.items[row[0]].rewind_id] == listed, "the watcher"
        )
        assert not watcher.faults


@pytest.mark.parametrize(
    ("seed", "steps"), [(1, 20), *(pytest.param(seed, 60, marks=pytest.mark.slow) for seed in (2, 3))]
)
def test_steers_that_pass_the_queue_stay_in_the_order_in_which_they_were_heard(node, seed, steps):
    chance, chat = random.Random(seed), Chat(node.stack, node.new_session())
    # Each turn's prompts: its own, and then those that joined it.
    line, rewound = [], {}
    for number in range(steps):
        deed = chance.choice(["work"] + ["rewind"] * 2 * bool(line) + ["return"] * bool(chat.rewinds))
        if deed == "work":
            line = line + busy_stretch(node, chat, chance, number)
        else:
            if deed == "rewind":
                index = chance.randrange(max(len(line) - 3, 0), len(line))
                number_of = {turn.prompt.text: turn.number for turn in chat.turns()}
                done, then = played(node, partial(chat.rewind, number_of[chance.choice(line[index])])), line[:index]
            else:
                chosen = chance.choice(chat.rewinds)
                done, then = played(node, partial(chat.go_back, chosen)), rewound[chosen.id]
            rewound[done.rewind.id], line = line, then

        heard = [prompt for prompts in line for prompt in prompts]
        assert [item.text for item in chat.items() if is_prompt(item)] == heard
        assert [(turn.number, turn.prompt.text) for turn in chat.turns()] == list(enumerate(heard, 1))


def busy_stretch(node, chat, chance, name):
    """A turn, prompts that wait for it, and steers that join it or come too late and run next. Returns its turns."""
    chat.send(f"work {name}")
    work, turns, late = node.take(), [[f"work {name}"]], []
    queue = [chat.send(f"queued {name}.{index}") for index in range(chance.randrange(3))]
    for index in range(chance.randrange(3)):
        if queue and chance.random() < 0.3:
            steer = chat.api.EditPrompt(turn_id=queue.pop().id, steer=True).turn
        else:
            steer = chat.send(f"steer {name}.{index}", steer=True)
        command = node.take()
        if late or chance.random() < 0.2:
            late.append(command)
            turns.append([steer.prompt.text])
        else:
            joined = {"turn_id": steer.id, "state": TURN_STATE_JOINED, "joined_turn_id": work.id}
            node.emit(chat.id, {"turn_ended": joined})
            turns[0].append(steer.prompt.text)
    for command in (work, *late):
        node.finish(command)
    for turn in queue:
        node.finish(node.take())
        turns.append([turn.prompt.text])
    return turns


def is_prompt(item):
    return item.id.startswith("prompt-")
