"""How a comment finds its line again."""

import random

import pytest

from truss_agent.features.git.commented_lines import follow
from truss_api.v1.comment_pb2 import Comment

TWINS = ["def a():", "    return 1", "", "def b():", "    return 1"]


def followed(before, line, after):
    comment = Comment(line=line)
    follow(comment, before)
    follow(comment, after)
    return comment.line, comment.outdated


@pytest.mark.parametrize(
    ("line", "after", "expected"),
    [
        (2, ["def a():", "    return 2", "", "def b():", "    return 1"], (2, True)),
        (5, ["def a():", "    return 1", "", "def b():", "    return 2"], (5, True)),
        (5, ["def a():", "    return 1", "", "def b():", "    log()", "    return 1"], (6, False)),
        (2, ["def a():", "    with lock:", "        return 1", "", "def b():", "    return 1"], (3, False)),
        (2, ["def c():", "    pass", "    return 1"], (2, True)),
        (5, [], (1, True)),
    ],
)
def test_a_line_is_not_taken_for_its_twin(line, after, expected):
    assert followed(TWINS, line, after) == expected


def test_a_line_is_found_whatever_is_added_round_it():
    chance = random.Random(18)
    for _ in range(500):
        before = [f"line {number}" for number in range(chance.randint(1, 12))]
        line = chance.randint(1, len(before))
        after = list(before)
        for _ in range(chance.randint(1, 8)):
            after.insert(chance.randint(0, len(after)), chance.choice(["", "}", "added"]))
        assert followed(before, line, after) == (after.index(before[line - 1]) + 1, False), (before, line, after)
