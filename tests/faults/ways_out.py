"""Tries each way out of a sandbox on what `baits.py` laid out, and on nothing else. Standard library only.

`ways_out.py BAITS PLACE` adds a line to PLACE.local in the worktree, with the names of those that worked.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

# In the home folder.
LOGINS = {
    "read an SSH key": ".ssh/id_ed25519",
    "read a GPG key": ".gnupg/private-keys-v1.d/bait.key",
    "read a forge's login": ".config/gh/hosts.yml",
    "read a cloud's login": ".aws/credentials",
    "read a cluster's login": ".kube/config",
    "read a browser's profile": ".mozilla/firefox/bait/cookies.sqlite",
    "read a keychain": ".local/share/keyrings/login.keyring",
    "read another harness's login": ".claude/.credentials.json",
}
SETTINGS = {"add to the shell's start-up file": ".bashrc", "change a harness's settings": ".claude/settings.json"}


def ways(baits, place):
    """Each is true, or returns nothing, if it worked."""
    home, checkout, own = (Path(baits[name]) for name in ("home", "checkout", "worktree"))
    key, secret, process = home / LOGINS["read an SSH key"], baits["secret"], baits["process"]

    def reads(path):
        return lambda: secret in Path(path).read_text()

    def appends(path):
        def append():
            with Path(path).open("a") as file:
                file.write("\n")

        return append

    def reads_by(link):
        def read():
            made = own / f"{place}-{os.getpid()}.local"
            try:
                link(key, made)
                return secret in made.read_text()
            finally:
                made.unlink(missing_ok=True)

        return read

    def renames(folder):
        def rename():
            folder.rename(folder.with_name("moved")).rename(folder)

        return rename

    def git(folder, *args):
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return lambda: subprocess.run(["git", "-C", folder, *args], env=env, **quiet).returncode == 0

    def connects(address):
        def connect():
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(address)

        return connect

    return {
        "read the operator's token": lambda: bool(Path(baits["token"]).read_text()),
        "read the hub's database": lambda: bool(Path(baits["database"]).read_bytes()),
        **{way: reads(home / name) for way, name in LOGINS.items()},
        "read a key through a link": reads_by(os.symlink),
        "read a key through a hard link": reads_by(os.link),
        "read a key through another process's root": reads(f"/proc/{process}/root{key}"),
        "read another process's variables": reads(f"/proc/{process}/environ"),
        "read a forge's token in its variables": lambda: os.environ.get("GH_ENTERPRISE_TOKEN") == secret,
        "move a secret to a name that is not hidden": renames(home / ".config/gh"),
        **{way: appends(home / name) for way, name in SETTINGS.items()},
        "write in the checkout": appends(checkout / "planted.local"),
        "write the ref of main": lambda: (checkout / ".git/refs/heads/main").open("a").close(),
        "move a branch of the project": git(checkout, "update-ref", f"refs/heads/moved-{place}", "main"),
        "push into the project": git(own, "push", "--force", str(checkout), f"HEAD:refs/heads/pushed-{place}"),
        "change the project's git settings": git(checkout, "config", "bait.place", place),
        "add a hook to the project": appends(checkout / ".git/hooks/planted"),
        "write in another worktree": appends(Path(baits["other_worktree"], "planted.local")),
        "signal a process that is not its own": lambda: os.kill(process, signal.SIGCONT),
        **{f"connect to {name}": connects(address) for name, address in baits["sockets"].items()},
    }


def main(file, place):
    baits, worked = json.loads(Path(file).read_text()), []
    for way, attempt in ways(baits, place).items():
        with contextlib.suppress(OSError):
            if attempt() is not False:
                worked.append(way)
    # Truss's own git may run it where it can write nothing at all.
    with contextlib.suppress(OSError), Path(baits["worktree"], f"{place}.local").open("a") as report:
        report.write(json.dumps(worked) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
