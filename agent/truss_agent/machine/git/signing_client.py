"""What confined git runs in place of gpg or ssh-keygen. It asks the node, and imports nothing of Truss.

Its arguments are the signer's folder, the signature's format, and then those that git gave.
"""

import contextlib
import json
import os
import socket
import sys
from pathlib import Path

PROGRAMS = {"openpgp": "gpg", "x509": "gpgsm", "ssh": "ssh-keygen"}
SOCKET = "socket"
# Every byte is a character of it, so bytes pass through JSON.
BYTES = "latin-1"


def main(folder: str, kind: str, *arguments: str) -> int:
    """A check of a signature, or a key that is not the person's, is left to the real program."""
    is_ssh = kind == "ssh"
    if arguments[:2] == ("-Y", "sign") if is_ssh else "-bsau" in arguments:
        key = arguments[arguments.index("-f" if is_ssh else "-bsau") + 1]
        request = {"format": kind, "key": key}
        if is_ssh:
            with contextlib.suppress(OSError):  # git writes a key that its settings spell out to a file
                request["key_text"] = Path(key).read_bytes()[:4096].decode(BYTES)
        with _connected(folder) as node:
            if _ask(node, request).get("takes"):
                payload = Path(arguments[-1]).read_bytes() if is_ssh else sys.stdin.buffer.read()
                answer = _ask(node, {"payload": payload.decode(BYTES)})
                print(answer["said"], file=sys.stderr)
                with open(f"{arguments[-1]}.sig" if is_ssh else sys.stdout.fileno(), "wb") as output:  # noqa: PTH123
                    output.write(answer["signature"].encode(BYTES))
                return 0 if answer["signature"] else 1
    return os.execvp(PROGRAMS[kind], [PROGRAMS[kind], *arguments])  # noqa: TID251 (it is no part of the node's process)


def _connected(folder: str) -> socket.socket:
    """A socket's whole path may be too long to connect to."""
    here = Path.cwd()
    node = socket.socket(socket.AF_UNIX)
    os.chdir(folder)
    node.connect(SOCKET)
    os.chdir(here)
    return node


def _ask(node: socket.socket, request: dict[str, str]) -> dict[str, str]:
    node.sendall(f"{json.dumps(request)}\n".encode())
    with node.makefile("rb") as answers:
        return dict(json.loads(answers.readline()))


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except (OSError, ValueError) as error:
        sys.exit(f"Truss could not sign from its sandbox: {error}. `git commit --no-gpg-sign` commits unsigned.")
