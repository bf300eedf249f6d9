"""Git with the person's logins, to fetch and to push, in a repository that an agent may have written."""

import contextlib
import os
import re
import shlex
from collections.abc import AsyncIterator
from pathlib import Path

from truss_agent.machine.git import data
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.runner import Git, private_folder
from truss_agent.machine.git.settings import OF_TRANSPORT, Setting, entry, vetted_settings
from truss_api.errors import Reason, TrussError

# The repository's other settings that a fetch or a push needs. None names a program.
_HARMLESS = re.compile(
    r"core\.repositoryformatversion|extensions\.(objectformat|partialclone)"
    r"|remote\..*\.(fetch|promisor|partialclonefilter)|lfs\.(.*\.)?(access|locksverify|fetch(in|ex)clude)"
)
# The person's global settings are written out, and a folder of hooks may be one in the checkout.
_LEFT_OUT = re.compile(r"include(if)?\..*|core\.hookspath|hook\..*")
_ADDRESS = re.compile(r"remote\..*\.(push)?url")
# With only some of the repository's refs, its upkeep would drop objects that are in use.
_OWN = {"gc.auto": "0", "maintenance.auto": "false", "fetch.writeCommitGraph": "false", "lfs.storage": "lfs"}
# Where the branches of a fork that is no remote are followed.
FORKS = "refs/truss/forks/"
_FOLLOWING = ("refs/remotes/", FORKS)
_UPLOAD_LARGE_FILES = b'#!/bin/sh\nexec git lfs pre-push "$@"\n'


@contextlib.asynccontextmanager
async def as_person(git: Git, remote: str, *, hookless: bool = False) -> AsyncIterator[Git]:
    """Git that can reach a remote, and runs nothing of an agent's. Raises if a setting may be an agent's.

    Where one could write, it works in a git folder of the node's own that shares only the objects, since a setting
    could be planted at any moment. It then runs no hook, and the remote's branches are copied back.
    With `hookless` it does so anywhere.
    """
    if not (git.policy or hookless):
        yield git
        return
    settings = await vetted_settings(git, OF_TRANSPORT)
    if not any(each.key == f"remote.{remote}.url" for each in settings):  # git would take its name for a path
        raise TrussError(Reason.NOT_FOUND, f"{git.folder} has no remote {remote}. `git remote add` makes one.")
    before, head, common = await _refs_of(git), await git.resolve("HEAD"), (await GitFolders.of(git)).common
    with private_folder() as folder:
        git_folder = folder / ".git"
        _share_objects(git_folder, common, settings)
        _write_refs(git_folder, before, head)
        _write_settings(git_folder, git.folder, settings)
        apart = Git(git_folder.parent, {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}).unconfined()
        yield apart
        moved = (await _refs_of(apart)).items() - before.items()
    if orders := "".join(f"update {ref} {commit}\n" for ref, commit in moved if ref.startswith(_FOLLOWING)):
        await git.unobserved().run("update-ref", "-m", "truss: from its remote", "--stdin", stdin=os.fsencode(orders))


async def run_push_hook(git: Git, place: Git, remote: str, ref: str, commit: str, old: str) -> None:
    """Runs the repository's `pre-push` in the sandbox of `place`. `old` is the remote's tip, if it has one."""
    hook = git.folder / await git.text("rev-parse", "--git-path", "hooks/pre-push")
    if os.access(hook, os.X_OK):
        url = await git.text("remote", "get-url", "--push", "--", remote)
        line = f"{commit} {commit} {ref} {old or '0' * len(commit)}\n"
        # Before 2.40 git has no other way to give a hook its input. Large files go with the push itself.
        running = place.using(f"alias.pre-push=!{shlex.quote(str(hook))} >&2", GIT_LFS_SKIP_PUSH="1").patient()
        await running.run("pre-push", remote, url, stdin=os.fsencode(line))


async def _refs_of(git: Git) -> dict[str, str]:
    listed = await git.text("for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", *_FOLLOWING)
    rows = (line.split(" ") for line in listed.split("\n") if line)
    return {name: commit for name, commit, points_at in rows if not points_at}


def _share_objects(git_folder: Path, common: Path, settings: list[Setting]) -> None:
    data.make_folder(common / "objects/pack")  # which raises if an agent has made a link of it
    data.link(git_folder / "objects", common / "objects")
    if shallow := data.read(common / "shallow"):
        data.write(git_folder / "shallow", shallow)
    if any(each.key == "filter.lfs.clean" for each in settings):
        store = common / next((each.value for each in reversed(settings) if each.key == "lfs.storage"), "lfs")
        if (store / "objects").is_dir():
            data.link(git_folder / "lfs", store)
            data.write(git_folder / "hooks/pre-push", _UPLOAD_LARGE_FILES, 0o700)


def _write_refs(git_folder: Path, refs: dict[str, str], head: str) -> None:
    """They tell the remote what need not be sent. LFS finds its own settings in HEAD."""
    (git_folder / "refs").mkdir()
    data.write(git_folder / "packed-refs", os.fsencode("".join(f"{commit} {name}\n" for name, commit in refs.items())))
    data.write(git_folder / "HEAD", f"{head or 'ref: refs/heads/truss-unborn'}\n".encode())


def _write_settings(git_folder: Path, top: Path, settings: list[Setting]) -> None:
    kept = [(each.key, _from_anywhere(each, top)) for each in settings if _is_kept(each)]
    data.write(git_folder / "config", b"".join(entry(key, value) for key, value in (*kept, *_OWN.items())), 0o600)


def _from_anywhere(setting: Setting, top: Path) -> str:
    """A remote's address may be a path from the checkout's top."""
    is_relative = _ADDRESS.fullmatch(setting.key) and setting.value.startswith(".")
    return str(top / setting.value) if is_relative else setting.value


def _is_kept(setting: Setting) -> bool:
    if setting.local:
        return bool(OF_TRANSPORT.fullmatch(setting.key) or _HARMLESS.fullmatch(setting.key))
    return not _LEFT_OUT.fullmatch(setting.key)
