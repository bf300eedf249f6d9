"""Changes that matter for where they are: to CI, to Truss's own settings, and to migrations."""

import re
from collections.abc import Iterator

from truss_agent.features.worktrees.pointers.blobs import Edit, deed_of, is_added, is_deleted, pointer
from truss_agent.features.worktrees.pointers.discovery import is_test_in_another_language, may_hold_tests
from truss_agent.features.worktrees.repository import SETTINGS_FILE
from truss_agent.machine.git.diffs import Change
from truss_api.v1.reading_pb2 import Pointer

_CI = re.compile(
    r""" \.(github|gitea|forgejo)/(workflows|actions)/.* | \.(circleci|buildkite|woodpecker|ci|gitlab/ci|husky)/.*
    | (.*/)?([^/]*\.gitlab-ci\.ya?ml|Jenkinsfile) | \.(travis|drone|woodpecker|cirrus|pre-commit-config)\.ya?ml
    | (azure|bitbucket)-pipelines\.ya?ml | \.?appveyor\.ya?ml """,
    re.VERBOSE,
)
_MIGRATION = re.compile(
    r""" (.*/)?(migrations?|db/migrate|alembic/versions|db/changelog|drizzle)/(.*/)?
      ( [^/]*\.sql | V?\d[^/]*\.(py|rb|[cm]?[jt]s|go|exs|php|java|kt|cs|xml|ya?ml) )
    | (.*/)?(alembic|migrations)/versions/(?!__init__)[^/]*\.py """,
    re.VERBOSE | re.IGNORECASE,
)
_SETTINGS = {SETTINGS_FILE: "the checks and settings of later work", ".worktreeinclude": "what worktrees are given"}
_HIDING = re.compile(r"linguist-generated|-diff\b|\bbinary\b")


def by_place(change: Change) -> Iterator[Pointer]:
    paths, deed = {change.old_path, change.path}, deed_of(change)
    if any(_CI.fullmatch(path) and not path.endswith(".md") for path in paths):
        yield pointer(Pointer.KIND_CI, change, "Changes CI" if deed == "Changes" else f"{deed} a file of CI")
    elif name := next(iter(paths & _SETTINGS.keys()), ""):
        yield pointer(Pointer.KIND_SETTINGS, change, f"Changes {_SETTINGS[name]}")
    elif any(_MIGRATION.fullmatch(path) and not may_hold_tests(path) for path in paths):
        text = "Adds a migration" if is_added(change) else f"{deed} a migration that may have run already"
        yield pointer(Pointer.KIND_MIGRATION, change, text)
    elif is_test_in_another_language(change.old_path):
        if is_deleted(change):
            yield pointer(Pointer.KIND_TEST_DELETED, change, "Deletes a file of tests")
        elif not is_test_in_another_language(change.path):
            yield pointer(Pointer.KIND_TEST_DELETED, change, "Renames a file of tests to what is no test's name")


def sets_attributes(change: Change) -> bool:
    return change.path.rpartition("/")[2] == ".gitattributes"


def hidden_by_attributes(edit: Edit) -> Iterator[Pointer]:
    """Once that is on the target, those files' changes are no longer shown."""
    had = set(edit.old.split("\n"))
    for number, line in enumerate(edit.new.split("\n"), 1):
        if line not in had and not line.startswith("#") and _HIDING.search(line):
            yield pointer(Pointer.KIND_SETTINGS, edit.change, f"Hides {line.split()[0]} from later reviews", number)
