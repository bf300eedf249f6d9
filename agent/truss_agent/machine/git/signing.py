"""Signs commits and tags for confined git, which never sees the key."""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shlex
import socket
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from truss_agent.machine.files.unlinked import unlinked_folder
from truss_agent.machine.git import data, signing_client
from truss_agent.machine.git.runner import Git, git_environment, private_folder
from truss_agent.machine.git.settings import OF_SIGNING, vetted_settings
from truss_agent.machine.git.signing_client import BYTES, PROGRAMS, SOCKET
from truss_agent.machine.processes.child import Child, Finished
from truss_agent.machine.processes.tree import PERSON
from truss_api import limits
from truss_api.errors import TrussError

# The person may be asked for a passphrase, or to touch a key.
_SECONDS = 300
_COMMIT_OR_TAG = re.compile(rb"tree [0-9a-f]{40,64}\n|object [0-9a-f]{40,64}\ntype ")
_DEFAULT_KEY = "truss-default-key"


class _Request(msgspec.Struct):
    format: str = ""
    key: str = ""
    key_text: str = ""
    payload: str = ""


class Signers:
    """Each project has a folder with a socket, and with the programs that git is to run there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._servers: dict[Path, asyncio.Task[asyncio.Server]] = {}

    def folder_of(self, root: Path) -> Path:
        return self._folder / hashlib.sha256(bytes(root)).hexdigest()[:16]

    async def serve(self, root: Path) -> dict[str, str]:
        """Returns the variables with which git has the node sign, as the settings of `root` say."""
        folder = self.folder_of(root)
        if root not in self._servers:
            starting = asyncio.start_unix_server(partial(_answer, root), sock=_bound(folder), limit=16 * limits.MIB)
            self._servers[root] = asyncio.create_task(starting)
        await asyncio.shield(self._servers[root])
        settings = {f"gpg.{kind}.program": str(folder / kind) for kind in PROGRAMS}
        settings["gpg.ssh.defaultKeyCommand"] = f"echo key::{_DEFAULT_KEY}"
        words = ("'" + f"{key}={value}".replace("'", r"'\''") + "'" for key, value in settings.items())
        return {"GIT_CONFIG_PARAMETERS": " ".join(words)}


def _bound(folder: Path) -> socket.socket:
    for kind in PROGRAMS:
        command = shlex.join([sys.executable, "-I", "-S", signing_client.__file__, str(folder), kind])
        data.write(folder / kind, os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'), 0o700)
    data.remove(folder / SOCKET)
    listener = socket.socket(socket.AF_UNIX)
    with unlinked_folder(folder) as descriptor:  # a socket's path must be short
        listener.bind(f"/proc/self/fd/{descriptor}/{SOCKET}" if sys.platform == "linux" else str(folder / SOCKET))
    return listener


async def _answer(root: Path, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def reply(**fields: str) -> None:
        writer.write(f"{json.dumps(fields)}\n".encode())
        await writer.drain()

    with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        asked = msgspec.json.decode(await reader.readline(), type=_Request)
        key, refusal = None, ""
        try:
            key = _Key(root, {each.key: each.value for each in await vetted_settings(Git(root), OF_SIGNING)})
        except TrussError as error:
            refusal = error.message
        await reply(takes="" if key and not key.is_meant_by(asked) else "yes")
        payload = msgspec.json.decode(await reader.readline(), type=_Request).payload.encode(BYTES)
        if not (key and key.is_meant_by(asked) and _COMMIT_OR_TAG.match(payload)):
            await reply(signature="", said=refusal or "Truss signs only commits and tags.")
            return
        try:
            done = await key.sign(payload)
        except (OSError, TrussError) as error:
            done = Finished(1, b"", f"The node could not sign: {error}")
        await reply(signature="" if done.status else done.stdout.decode(BYTES), said=done.stderr)


@dataclass(frozen=True)
class _Key:
    """The one with which the person's own git would sign in a checkout."""

    root: Path
    settings: dict[str, str]

    @property
    def _format(self) -> str:
        return self.settings.get("gpg.format", "openpgp")

    @property
    def _name(self) -> str:
        return self.settings.get("user.signingkey", "")

    def is_meant_by(self, asked: _Request) -> bool:
        if asked.format != self._format or asked.format not in PROGRAMS:
            return False
        if self._format != "ssh":
            return asked.key == self._name if self._name else f"<{self.settings.get('user.email')}>" in asked.key
        spelt_out = (self._name or _DEFAULT_KEY).removeprefix("key::").strip()
        return asked.key_text.strip() == spelt_out or asked.key == os.path.expanduser(self._name)  # noqa: PTH111

    async def sign(self, payload: bytes) -> Finished:
        named = (f"gpg.{self._format}.program", "gpg.program" if self._format == "openpgp" else "")
        program = next(filter(None, map(self.settings.get, named)), PROGRAMS[self._format])
        if self._format == "ssh":
            return await self._sign_with_ssh(program, payload)
        name = self._name or (await Git(self.root).text("var", "GIT_COMMITTER_IDENT")).rpartition(">")[0] + ">"
        return await _run([program, "--status-fd=2", "-bsau", name], payload)

    async def _sign_with_ssh(self, program: str, payload: bytes) -> Finished:
        name = self._name
        if not name:
            listed = await _run(shlex.split(self.settings.get("gpg.ssh.defaultkeycommand", "false")))
            name = "key::" + listed.stdout.decode(BYTES).partition("\n")[0].removeprefix("key::")
        with private_folder() as scratch:
            key, signed = self.root / os.path.expanduser(name), scratch / "payload"  # noqa: PTH111
            if name.startswith(("key::", "ssh-")):
                key = scratch / "key.pub"
                key.write_text(name.removeprefix("key::"))
            signed.write_bytes(payload)
            done = await _run([program, "-Y", "sign", "-n", "git", "-f", str(key), str(signed)])
            return Finished(done.status, data.read(signed.with_suffix(".sig")), done.stderr)


async def _run(argv: list[str], given: bytes = b"") -> Finished:
    """Never in the checkout, where a program's name could find an agent's file."""
    argv = [os.path.expanduser(argv[0]), *argv[1:]]  # noqa: PTH111 (Path raises for an unknown user)
    return await Child(PERSON).run(argv, git_environment(), Path("/"), seconds=_SECONDS, given=given)
