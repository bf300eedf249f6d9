"""Prompts, rewinds and returns in a seeded order, against a model that simply remembers how things stood."""

import json
import random
import re
from contextlib import closing
from dataclasses import dataclass

import pytest

from tests.faults.watcher import Watcher
from tests.support.cards import doing
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for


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


def is_prompt(item):
    return item.id.startswith("prompt-")
