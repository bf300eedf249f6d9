"""A scratch folder that a test fills and runs real git in."""

import hashlib
import os
import stat
import subprocess
from pathlib import Path

_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}


class Checkout:
    def __init__(self, path: Path):
        path.mkdir(parents=True, exist_ok=True)
        self.path = path.resolve()
        self.root = str(self.path)

    def __truediv__(self, name):
        return self.path / name

    def init(self, files=None, *options):
        """With files, they are its first commit."""
        self.git("init", "--quiet", "--initial-branch=main", *options)
        if files:
            self.commit(files)
        return self

    def git(self, *args, check=True):
        done = subprocess.run(["git", *args], cwd=self.path, env=_ENV, capture_output=True, stdin=subprocess.DEVNULL)
        assert not check or done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        """Text or bytes by path. A Path makes a link to it."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)
        return self.git("rev-parse", "HEAD")

    def hook(self, name, script):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.path / ".git/hooks" / name).chmod(0o755)

    def files_beyond(self, commit):
        """The files that git does not ignore, and that are not as this commit has them."""
        listed = [
            entry.split("\t", 1) for entry in self.git("ls-tree", "-rz", commit, check=False).split("\0") if entry
        ]
        blobs = {name: facts.split()[2] for facts, name in listed}
        differing = []
        for name, content in self.contents().items():
            data = os.fsencode(content) if isinstance(content, Path) else content[1]
            if (
                ".git" not in name.split("/")
                and blobs.get(name) != hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
            ):
                differing.append(name)
        asking = ("-c", "core.quotePath=false", "check-ignore", "--no-index", "--", *differing)
        return sorted(set(differing) - set(self.git(*asking, check=False).splitlines()))

    def contents(self):
        """Each link's target and each file's mode and bytes, outside the top `.git`."""
        found = {}
        tops = list(self.path.iterdir())
        folders = [top for top in tops if top.name != ".git" and not top.is_symlink()]
        for path in [*tops, *(below for folder in folders for below in folder.rglob("*"))]:
            name, mode = str(path.relative_to(self.path)), path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[name] = path.readlink()
            elif stat.S_ISREG(mode):
                found[name] = (stat.S_IMODE(mode), path.read_bytes())
        return found
