"""What the board needs to know of a git repository."""

import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from truss_agent.features.worktrees.preview_tables import PreviewTable, check_previews
from truss_agent.features.worktrees.wishes import SandboxTable
from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import MergeMethod

SETTINGS_FILE = "truss.toml"

_TABLES: dict[str, type[Struct]] = {"$.sandbox": SandboxTable, "$.preview": PreviewTable}
_FETCH_SETTINGS = ("protocol.file.allow=always", "protocol.version=2", "maintenance.auto=false", "gc.auto=0")
_FETCH = (
    *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune"),
    # Before 2.39.4, a source that calls itself a partial clone could have git run its own way of fetching.
    "--upload-pack=GIT_ALLOW_PROTOCOL= git upload-pack",
)
# An entry of `git worktree list --porcelain`. Its path may have line feeds, and `-z` needs git 2.36.
_TREE = re.compile(r"^worktree (.+?)\n(?:bare|HEAD \w+\n(?:branch ([^\n]+)|(detached)))$", re.MULTILINE | re.DOTALL)


class ProjectSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`truss.toml`."""

    checks: list[str] = []
    setup: str = ""
    # Runs in a worktree before its folder is removed.
    teardown: str = ""
    merge: Literal["merge", "squash", "rebase"] = "merge"
    # The harness for a chat or card that names none.
    harness: str = ""
    # Seconds, for each command.
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 600
    retries: Annotated[int, Meta(ge=0, le=20)] = 2
    # Seconds that the checks wait for commands which the agent left running.
    background_timeout: Annotated[float, Meta(ge=0, le=86_400)] = 120
    # The harness, or NAME:MODEL, that gives a second opinion of each commit that becomes ready.
    review: str = ""
    # How often its findings go straight back to the author, and the seconds that it may work.
    review_rounds: Annotated[int, Meta(ge=0, le=10)] = 0
    review_timeout: Annotated[float, Meta(gt=0, le=86_400)] = 1800
    sandbox: SandboxTable = SandboxTable()
    preview: dict[str, PreviewTable] = {}

    def __post_init__(self) -> None:
        if not all(check.strip() for check in self.checks):
            raise ValueError("one of its `checks` is blank, and must be a command or be taken out")
        check_previews(self.preview)

    @property
    def merge_method(self) -> MergeMethod.ValueType:
        return MergeMethod.Value(f"MERGE_METHOD_{self.merge.upper()}")


@dataclass(frozen=True)
class Tree:
    """One of a repository's checkouts. `branch` is empty if it is on none."""

    path: Path
    branch: str


def ref(branch: str) -> str:
    return f"refs/heads/{branch}"


async def tip_of(git: Git, branch: str) -> str:
    """Empty if there is no such branch. A name such as `main~1` is none."""
    if "\0" in branch:
        return ""
    listed = await git.text("for-each-ref", "--format=%(objectname) %(refname)", ref(branch))
    return next((line[: line.index(" ")] for line in listed.splitlines() if line.endswith(f" {ref(branch)}")), "")


async def require_tip(git: Git, branch: str) -> str:
    if tip := await tip_of(git, branch):
        return tip
    if not await git.text("for-each-ref", "--count=1", "refs/heads"):
        raise TrussError(Reason.GIT_FAILED, f"{git.folder} has no commits yet. Make one for work to start from.")
    raise TrussError(Reason.NOT_FOUND, f"{git.folder} has no branch {branch}.")


async def current_branch(git: Git) -> str:
    return (await git.text("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))).removeprefix(ref(""))


async def contains(git: Git, tip: str, commit: str) -> bool:
    return bool(tip and commit) and await merge_base(git, tip, commit) == commit


async def merge_base(git: Git, first: str, second: str) -> str:
    if first == second:
        return first
    return await git.text("merge-base", first, second, ok=(0, 1))


async def ahead_and_behind(git: Git, commit: str, onto: str) -> tuple[int, int]:
    """How many commits each has that the other lacks."""
    if commit == onto:
        return 0, 0
    ahead, behind = (await git.text("rev-list", "--left-right", "--count", f"{commit}...{onto}", "--")).split()
    return int(ahead), int(behind)


async def merge_head(git: Git) -> str:
    """The commit that an unfinished merge brings in, or empty."""
    unfinished = ((await GitFolders.of(git)).own / "MERGE_HEAD").exists()
    return await git.resolve("MERGE_HEAD") if unfinished else ""


async def changed_paths(git: Git, old: str, new: str, kinds: str = "") -> list[str]:
    """Between two trees or commits. `kinds` are the letters of git's `--diff-filter`."""
    if old == new:
        return []
    only = [f"--diff-filter={kinds}"] if kinds else []
    return await git.records("diff-tree", "-r", "-z", "--name-only", *only, old, new, "--")


async def loose_commit(git: Git, tree: str, parent: str, message: str) -> str:
    """One for git to compare or merge, which is on no branch."""
    return await git.text("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)


async def take_objects(git: Git, source: Git, *ids: str, shallow: bool = False) -> None:
    """Fetches objects, with all that they need, from a repository that an agent could write. It moves no ref."""
    taking = git.taking_from(source.folder).unobserved().using(*_FETCH_SETTINGS).patient()
    options = ["--update-shallow"] if shallow else []
    await taking.run(
        *_FETCH, *options, "--stdin", str(source.folder), stdin="".join(f"{each}\n" for each in ids).encode()
    )


async def uncommitted(git: Git) -> list[str]:
    """Untracked files too, whatever the user's settings hide."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none")
    return [record[3:] for record in await git.records("status", *options)]


async def trees(git: Git) -> list[Tree]:
    """The main one first. Those whose folders are gone are left out."""
    listed = _TREE.findall(await git.text("worktree", "list", "--porcelain"))
    found = [Tree(Path(path), branch.removeprefix(ref(""))) for path, branch, detached in listed if branch or detached]
    return [tree for tree in found if is_checkout(tree.path)]


async def tree_on(git: Git, branch: str) -> Path | None:
    return next((tree.path for tree in await trees(git) if tree.branch == branch), None)


async def move_branch(checkouts: Checkouts, git: Git, branch: str, old: str, new: str, why: str) -> None:
    """Moves its files too, where it is checked out. Git refuses if that would overwrite anything uncommitted."""
    folder = await tree_on(git, branch)
    if not folder or await tip_of(git, branch) != old:
        await git.run("update-ref", "-m", why, ref(branch), new, old)
        return
    checkout = replace(Git.at_top(str(folder)), source=git.source)
    async with checkouts.locked(checkout), checkouts.working(folder, "its branch is moving"):
        await checkout.patient().run("switch", "--no-overwrite-ignore", "--no-recurse-submodules", "-C", branch, new)


async def settings_at(git: Git, commit: str, branch: str) -> ProjectSettings:
    """From the commit, never from a checkout, so that an agent cannot change its own checks."""
    try:
        content = await git.run("cat-file", "blob", f"{commit}:{SETTINGS_FILE}")
    except TrussError:
        names = await git.records("ls-tree", "-z", "--name-only", commit)
        if SETTINGS_FILE in names:
            raise
        if other := next((name for name in names if name.lower() == SETTINGS_FILE), None):
            raise TrussError(Reason.BAD_MANIFEST, f"{other} on {branch} must be named {SETTINGS_FILE}.") from None
        return ProjectSettings()
    return parse_settings(content, f"{SETTINGS_FILE} on {branch}", branch)


def parse_settings(content: bytes, where: str, branch: str) -> ProjectSettings:
    """`branch` is empty for a file that counts as it is saved."""
    try:
        return msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), ProjectSettings)
    except UnicodeDecodeError as error:
        advice = "save it as UTF-8, and commit it" if branch else "save it as UTF-8"
        raise TrussError(Reason.BAD_MANIFEST, f"{where} is not UTF-8; {advice}.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        table = next((table for path, table in _TABLES.items() if path in str(error)), ProjectSettings)
        keys = f" Its keys are {', '.join(table.__struct_fields__)}." if "unknown field" in str(error) else ""
        methods = ' `merge` is "merge", "squash" or "rebase".' if "$.merge" in str(error) else ""
        levels = ' `level` is "files", "network" or "off".' if "$.sandbox.level" in str(error) else ""
        previews = " Each is a table with a name, such as [preview.web]." if "$.preview[...]`" in str(error) else ""
        advice = f"{keys}{methods}{levels}{previews} Mend it{branch and f', and commit that to {branch}'}."
        raise TrussError(Reason.BAD_MANIFEST, f"{where} is not valid: {error}.{advice}") from error


async def require_identity(git: Git) -> None:
    if not await git.text("var", "GIT_COMMITTER_IDENT", ok=(0, 128)):
        advice = "Set one with `git config --global user.name` and `user.email`."
        raise TrussError(Reason.GIT_FAILED, f"git has no identity to commit with in {git.folder}. {advice}")


def some_of(paths: list[str], count: int = 5) -> str:
    return ", ".join(paths[:count]) + (f" and {len(paths) - count} more" if paths[count:] else "")
