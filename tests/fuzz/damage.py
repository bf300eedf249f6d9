"""Strategies that damage a good sample a little, since pure noise never gets past a parser's first line."""

import copy

from hypothesis import strategies as st

ODD = st.sampled_from(
    [None, True, 0, -1, 2**64, 1.5, 1e300, "", "x", "\0", "\ud800", [], [None], [[]], {}, {"type": 1}]
)


@st.composite
def damaged_json(draw, sample):
    """From one to three of its values, at any depth, are removed or replaced."""
    sample = copy.deepcopy(sample)
    for _ in range(draw(st.integers(1, 3))):
        if places := list(_places(sample)):
            holder, key = draw(st.sampled_from(places))
            if draw(st.integers(0, 4)):
                holder[key] = copy.deepcopy(draw(ODD))
            else:
                del holder[key]
    return sample


@st.composite
def damaged_bytes(draw, sample):
    start = draw(st.integers(0, len(sample)))
    return sample[:start] + draw(st.binary(max_size=6)) + sample[start + draw(st.integers(0, 12)) :]


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
