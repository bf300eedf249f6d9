"""Applying an edit of a list to a list that may have changed since the editor read it."""

from collections.abc import Collection
from typing import TypeVar

T = TypeVar("T")


def merged(seen: Collection[T], wanted: Collection[T], present: Collection[T]) -> list[T]:
    """Adds to `present` what the editor added to `seen`, and takes from it what they took."""
    if not seen:
        return [*present, *(each for each in wanted if each not in present)]
    kept = [each for each in wanted if each in present or each not in seen]
    added_meanwhile = [each for each in present if each not in seen and each not in wanted]
    return kept + added_meanwhile
