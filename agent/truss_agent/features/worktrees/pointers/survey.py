"""Runs every rule on one diff."""

import asyncio
import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass

from cachetools import LRUCache

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.pointers import places
from truss_agent.features.worktrees.pointers.blobs import Edit, pointer, read_edits
from truss_agent.features.worktrees.pointers.checked_by import CheckedBy
from truss_agent.features.worktrees.pointers.dependencies import is_manifest, new_dependencies
from truss_agent.features.worktrees.pointers.discovery import is_lost, may_hold_tests
from truss_agent.features.worktrees.pointers.folds import folds_of
from truss_agent.features.worktrees.pointers.lost_proof import lost_proof
from truss_agent.features.worktrees.pointers.reach import Reach, reach_of
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.diffs import Change, between
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1.reading_pb2 import Pointer
from truss_api.v1.task_worktree_pb2 import CompareBranchResponse

log = logging.getLogger(__name__)

_MOST_POINTERS = 200
_MOST_FOLDS = 2000


@dataclass(frozen=True)
class Subject:
    """All that the answer depends on."""

    # The target's tip, where the work left the target, and the work's commit or tree.
    onto: str
    base: str
    content: str
    # Those of a card run in its subfolder. The project's are also read from the target.
    checks: tuple[str, ...] = ()
    subfolder: str = ""


_answers: LRUCache[Subject, asyncio.Task[CompareBranchResponse]] = LRUCache(32)


async def examine(git: Git, project: Git, subject: Subject) -> CompareBranchResponse:
    """Only its pointers and folds. `git` has the work. Those who ask the same share one answer."""
    if not (answer := _answers.get(subject)):
        answer = _answers[subject] = asyncio.create_task(_examine(git, project, subject))
    try:
        return await asyncio.shield(answer)
    except Exception as error:  # the review must still open, and say that nothing was looked for
        log.warning("A diff could not be examined", exc_info=not isinstance(error, TrussError))
        _answers.pop(subject, None)
        failure = Pointer(kind=Pointer.KIND_NOT_EXAMINED, text=valid_text(f"It was not examined: {error}"))
        return CompareBranchResponse(pointers=[failure], pointer_count=1)


async def _examine(git: Git, project: Git, subject: Subject) -> CompareBranchResponse:
    changes = await between(git, subject.base, subject.content).changes(count_lines=False)
    if not changes:
        return CompareBranchResponse()
    reach = await reach_of(git, subject.base, await _commands(project, subject))
    checked_by = CheckedBy(reach)
    readable = [each for each in changes if _has_to_read(each, checked_by, reach)]
    # The few that are no tests go first, so that many tests cannot use up what may be read.
    edits, unread = await read_edits(git, sorted(readable, key=_concerns_tests))
    pointers = await asyncio.to_thread(list, _pointers(changes, edits, unread, checked_by, reach))
    pointers.sort(key=lambda each: (each.kind, each.path, each.line))
    pointed_at = {each.path for each in pointers}
    others = [each for each in changes if to_wire(each.path) not in pointed_at][:_MOST_FOLDS]
    folds = await folds_of(git, project, subject.onto, subject.content, others)
    return CompareBranchResponse(
        pointers=_fair_share(pointers),
        pointer_count=len(pointers),
        folds={to_wire(path): fold for path, fold in folds.items()},
    )


async def _commands(project: Git, subject: Subject) -> list[tuple[str, str]]:
    commands = [(check, subject.subfolder) for check in subject.checks]
    with contextlib.suppress(TrussError):  # a mistake in `truss.toml` is said when the checks are run
        settings = await repo.settings_at(project, subject.onto, "")
        commands += [(command, "") for command in (*settings.checks, settings.setup)]
    return commands


def _concerns_tests(change: Change) -> bool:
    return may_hold_tests(change.old_path) or may_hold_tests(change.path)


def _has_to_read(change: Change, checked_by: CheckedBy, reach: Reach) -> bool:
    if _concerns_tests(change):
        return change.old_blob != change.blob or is_lost(change.old_path, change.path, reach.words, reach.test_paths)
    is_of_packages = is_manifest(change.old_path) or is_manifest(change.path)
    return is_of_packages or checked_by.has_to_read(change) or places.sets_attributes(change)


def _pointers(
    changes: list[Change], edits: list[Edit], unread: list[Change], checked_by: CheckedBy, reach: Reach
) -> Iterator[Pointer]:
    for change in changes:
        yield from list(places.by_place(change)) or checked_by.by_name(change)
    for edit in edits:
        yield from checked_by.by_content(edit)
        yield from places.hidden_by_attributes(edit) if places.sets_attributes(edit.change) else ()
    yield from new_dependencies(edits)
    of_tests = [edit for edit in edits if _concerns_tests(edit.change)]
    yield from lost_proof(of_tests, functools.partial(is_lost, programs=reach.words, named=reach.test_paths))
    for change in unread:
        yield pointer(Pointer.KIND_NOT_EXAMINED, change, "It was not examined: it is too large, or the diff is")


def _fair_share(pointers: list[Pointer]) -> list[Pointer]:
    """As many as are sent, in order. Many of one kind do not crowd out the others."""
    ranks = [rank for _, alike in itertools.groupby(pointers, lambda each: each.kind) for rank, _ in enumerate(alike)]
    kept = sorted(range(len(pointers)), key=ranks.__getitem__)[:_MOST_POINTERS]
    return [pointers[index] for index in sorted(kept)]
