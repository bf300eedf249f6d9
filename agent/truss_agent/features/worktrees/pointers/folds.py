"""Lock files and generated files. Only what was so before the diff, or what the target says, makes a file one."""

import re
from pathlib import PurePosixPath

from truss_agent.features.worktrees.pointers.blobs import is_added, read_texts
from truss_agent.machine.git.diffs import Change
from truss_agent.machine.git.runner import Git, nul_joined
from truss_api.v1.reading_pb2 import FOLD_GENERATED, FOLD_LOCK_FILE, Fold

# Each with the manifest that it is made from.
_LOCK_FILES = {
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"), "package.json"),
    **dict.fromkeys(("bun.lock", "bun.lockb", "deno.lock"), "package.json"),
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "pixi.lock"), "pyproject.toml"),
    "Pipfile.lock": "Pipfile",
    "Cargo.lock": "Cargo.toml",
    "go.sum": "go.mod",
    "Gemfile.lock": "Gemfile",
    "composer.lock": "composer.json",
    "mix.lock": "mix.exs",
    "pubspec.lock": "pubspec.yaml",
    "flake.lock": "flake.nix",
    "Podfile.lock": "Podfile",
    "Package.resolved": "Package.swift",
}
_HEADER = re.compile(
    r"""^[ \t]*(//|\#|/?\*|--|<!--|;|\"{3})[^\w\n]*
    ( @generated\b | .*generated\b.*\bdo\ not\ (edit|modify)\b
    | this\ file\ (is|was)\ (auto-?|automatically\ )generated )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_HEADER_LINES = 10
_HEADER_CHARACTERS = 1000
_ATTRIBUTE = "linguist-generated"


async def folds_of(git: Git, project: Git, onto: str, content: str, changes: list[Change]) -> dict[str, Fold.ValueType]:
    """By path. A file that was renamed or given another mode is always shown, since its name may be a disguise."""
    plain = [each for each in changes if each.old_path == each.path and _keeps_its_mode(each)]
    said = await _attributes(project, onto, [each.path for each in plain])
    folds = {path: FOLD_GENERATED for path, value in said.items() if value in ("set", "true")}
    open_to_rules = [each for each in plain if said.get(each.path) not in ("unset", "false")]
    locks = [each for each in open_to_rules if PurePosixPath(each.path).name in _LOCK_FILES]
    manifests = {each.path: f"{content}:{_manifest_of(each.path)}" for each in locks if is_added(each)}
    present = await read_texts(git, manifests.values())
    folds |= {each.path: FOLD_LOCK_FILE for each in locks if not is_added(each) or manifests[each.path] in present}
    others = [each for each in open_to_rules if each.path not in folds and not (is_added(each) or each.binary)]
    texts = await read_texts(git, (each.old_blob for each in others))
    return folds | {each.path: FOLD_GENERATED for each in others if _has_header(texts.get(each.old_blob, ""))}


def _keeps_its_mode(change: Change) -> bool:
    return change.mode in ("100644", "000000") if is_added(change) else change.mode in (change.old_mode, "000000")


def _manifest_of(lock_file: str) -> str:
    path = PurePosixPath(lock_file)
    return str(path.with_name(_LOCK_FILES[path.name]))


def _has_header(text: str) -> bool:
    return bool(_HEADER.search("\n".join(text[:_HEADER_CHARACTERS].split("\n")[:_HEADER_LINES])))


async def _attributes(project: Git, commit: str, paths: list[str]) -> dict[str, str]:
    """Asked in the project, since an agent can write the attributes of its own git folder."""
    if not paths:
        return {}
    with project.unobserved().using("core.sparseCheckout=false").with_empty_index() as (git, _):
        await git.run("read-tree", commit)
        fields = await git.records("check-attr", "--cached", "-z", "--stdin", _ATTRIBUTE, stdin=nul_joined(paths))
    return dict(zip(fields[::3], fields[2::3], strict=True))
