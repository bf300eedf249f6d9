"""The content of one repository's snapshots, in a git folder of the node's own."""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.git.runner import Git

# It outranks every .gitattributes, so that files are stored byte for byte.
_ATTRIBUTES = "* -text !eol !filter -ident !working-tree-encoding\n"
_VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_SETTINGS = (
    *("core.fileMode=true", "core.symlinks=true", "core.ignoreCase=false", "core.protectNTFS=false"),
    *("core.precomposeUnicode=false", "pack.threads=1"),
)


class Objects:
    """It has no refs, and none of the user's settings.

    A snapshot borrows what the project's repository already has, which is much quicker than storing it. `secure` then
    copies that, so that nothing which happens to the repository can harm a checkpoint.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lender = folder / "borrowed"
        # The trees that need nothing borrowed, oldest first.
        self._secured = folder / "secured"
        self._alone = Git(folder, {**_VARIABLES, "GIT_DIR": str(folder)}, _SETTINGS, has_own_settings=True).patient()

    async def create(self, object_format: str, lender: Path) -> bool:
        """False if it was there already."""
        if self._lender.is_symlink():
            return False
        attributes = self._folder / "info/attributes"
        attributes.parent.mkdir(parents=True, exist_ok=True)
        attributes.write_text(_ATTRIBUTES)
        await self._alone.run("init", "--bare", "--template=", f"--object-format={object_format}")
        self._lender.symlink_to(lender)
        return True

    @property
    def lender(self) -> Path:
        """Where the repository's objects were when it was made."""
        return self._lender.readlink() if self._lender.is_symlink() else self._lender

    def git(self, root: Path | None = None) -> Git:
        """With a checkout, diffs follow its .gitattributes."""
        git = self._alone
        if self._lender.exists():
            escaped = re.sub(r'["\\]', r"\\\g<0>", str(self._lender))
            git = git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{escaped}"')
        if not root:
            return git
        # It is confined as git in the checkout is, so that no link made meanwhile leads it to a secret.
        store = self._folder.resolve()
        git = git.reaching(readable=[store], writable=[store / "objects", store / "indexes"])
        return replace(git.using(GIT_WORK_TREE=str(root)), folder=root)

    async def secure(self, trees: Collection[str]) -> None:
        secured = self._secured.read_text().split() if self._secured.exists() else []
        if fresh := sorted(set(trees).difference(secured)):
            listed = await self._contents([*fresh, *(f"^{tree}" for tree in secured[-1:])])
            ids = b"".join(line.partition(b" ")[0] + b"\n" for line in listed)
            answers = (await self._alone.run("cat-file", "--batch-check", "--buffer", stdin=ids)).split(b"\n")
            if borrowed := [line for line, answer in zip(listed, answers, strict=False) if answer.endswith(b"missing")]:
                await self._pack(borrowed)
            self._note_secured([*secured, *fresh])

    async def pack_only(self, trees: Collection[str]) -> str:
        """Packs all that these hold, and gives the pack's name for `drop_all_but`."""
        name = await self._pack(await self._contents(trees))
        self._note_secured(sorted(trees))
        return name

    def drop_all_but(self, pack: str) -> None:
        """It blocks."""
        for folder in self._folder.glob("objects/??"):
            shutil.rmtree(folder)
        for file in self._folder.glob("objects/pack/*"):
            if pack not in file.name:
                file.unlink()

    async def _contents(self, revisions: Iterable[str]) -> list[bytes]:
        """Each object's id and name. One that the repository lost before it was copied must not cost the others."""
        options = ("--objects", "--ignore-missing", "--missing=allow-any", "--stdin")
        listed = await self.git().run("rev-list", *options, stdin="".join(f"{each}\n" for each in revisions).encode())
        return listed.split(b"\n")[:-1]

    async def _pack(self, objects: list[bytes]) -> str:
        stdin = b"".join(line + b"\n" for line in objects)
        return await self.git().text("pack-objects", "--quiet", "--delta-base-offset", "objects/pack/pack", stdin=stdin)

    def _note_secured(self, trees: list[str]) -> None:
        with replacing(self._secured) as draft:
            draft.write_text("\n".join(trees))
