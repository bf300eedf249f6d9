"""Turns what a person sent into a Prompt, with its files on this host."""

import asyncio
import contextlib
import mimetypes
import os
import re
import shutil
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from truss_agent.harnesses.adapter import HarnessError, Prompt, PromptFile
from truss_agent.machine.sandbox.policy import Access
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.errors import TrussError
from truss_api.v1.common_pb2 import Attachment
from truss_api.v1.turn_pb2 import ReadHandoffResponse
from truss_link.node_pb2 import StartTurn

_KEEP_SECONDS = 30 * 24 * 3600
_NAME_BYTES = 200
# After a space or an opening bracket, so not in an e-mail address. Quotes allow spaces.
_MENTION = re.compile(r"""(?<![^\s(\[{])@(?:"([^"\n]{1,4096})"|(\S{1,4096}))""")
_PUNCTUATION = ".,;:!?)]}'\""
# What the node would read there is its own, such as its environment.
_NODES_OWN = (Path("/proc"), Path("/dev"))
_RETOLD = "these were attached in that record. Those that are sent again come first among this message's images."


class Prompts:
    """Attachments stay until their session is closed, since an agent may come back to one in a later turn."""

    def __init__(
        self,
        folder: Path,
        read_body: Callable[[str, str], Awaitable[bytes]],
        read_handoff: Callable[[str, int], Awaitable[ReadHandoffResponse]],
    ) -> None:
        self._read_handoff = read_handoff
        self._folder = folder.resolve()
        self._read_body = read_body

    async def prepare(self, session_id: str, request: StartTurn) -> Prompt:
        files = [await self._save(session_id, attachment) for attachment in request.attachments]
        if "@" in request.text:
            files += await asyncio.to_thread(find_mentions, request.text, Path(request.spec.folder))
        return Prompt(request.text, files)

    async def renew_handoff(self, session_id: str, request: StartTurn, window: int = 0) -> ReadHandoffResponse:
        """Gives the request a handoff: its own again, fitted to this window, or with none, one for a lost chat."""
        handoff = await self._read_handoff(session_id, window)
        request.handoff = handoff.text
        request.handoff_window = handoff.window
        del request.handoff_attachments[:]
        request.handoff_attachments.extend(handoff.attachments)
        return handoff

    async def preface(self, session_id: str, request: StartTurn, window: int) -> Prompt:
        """The request's handoff and asides, to go before its prompt. `window` is the model's, if it is known."""
        if request.handoff and window and window != request.handoff_window:
            await self.renew_handoff(session_id, request, window)
        if not request.handoff and request.text.startswith("/"):  # a command must come first
            return Prompt("")
        images, listed = await self._save_retold(session_id, request)
        notes = [f"[Truss: {note}]" for note in (listed, *request.asides) if note]
        return Prompt("\n\n".join(filter(None, [request.handoff, *notes])), images)

    def folder_of(self, session_id: str) -> Path:
        """It is made now, since a sandbox cannot be shown one that comes later."""
        folder = self._folder / _file_name(session_id)
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    def discard(self, session_id: str) -> None:
        shutil.rmtree(self._folder / _file_name(session_id), ignore_errors=True)

    def discard_stale(self) -> None:
        """For sessions that are never closed."""
        for folder in self._folder.glob("*"):
            if folder.stat().st_mtime < time.time() - _KEEP_SECONDS:
                self.discard(folder.name)

    async def _save_retold(self, session_id: str, request: StartTurn) -> tuple[list[PromptFile], str]:
        """The earlier images that go with the prompt, and a note of where all earlier attachments are."""
        images, lines = [], []
        for retold in request.handoff_attachments:
            file = await self._save(session_id, retold.attachment)
            lines.append(f"- turn {retold.turn}: {file.path}{' (sent again)' if retold.shown else ''}")
            if retold.shown:
                images.append(file)
        return images, "\n".join([_RETOLD, *lines]) if lines else ""

    async def _save(self, session_id: str, attachment: Attachment) -> PromptFile:
        path = self._folder.joinpath(*map(_file_name, (session_id, attachment.digest[:12], attachment.name)))
        try:
            data = await self._read_body(session_id, attachment.digest)
            path.parent.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread(path.write_bytes, data)
        except (OSError, TrussError) as error:
            raise HarnessError(f"The attachment {attachment.name} could not be saved on the host: {error}") from error
        return PromptFile(path, attachment.media_type)


def find_mentions(text: str, folder: Path) -> list[PromptFile]:
    """Each existing file or folder that the text names with `@`, once, and with its links resolved."""
    found: dict[Path, PromptFile] = {}
    for quoted, bare in dict.fromkeys(_MENTION.findall(text)):
        # The sentence's punctuation may follow a name, or be part of it.
        for name in filter(None, (quoted, bare, bare.rstrip(_PUNCTUATION))):
            path = Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111
            if os.path.exists(path):  # noqa: PTH110 (Path raises for a name that is too long)
                media_type = "inode/directory" if path.is_dir() else mimetypes.guess_type(path)[0] or "text/plain"
                real = Path(os.path.realpath(path))
                found[real] = PromptFile(real, media_type, mentioned=True)
                break
    return list(found.values())


def readable_in(sandbox: Sandbox, prompt: Prompt) -> Prompt:
    """Without the files that the sandbox hides. An agent may have made the link that leads to one, or the prompt."""

    def is_readable(path: Path) -> bool:
        return sandbox.enclosure.policy.access(path) is not Access.HIDDEN and not any(
            map(path.is_relative_to, _NODES_OWN)
        )

    if not sandbox.mechanism:
        return prompt
    return replace(prompt, files=[file for file in prompt.files if not file.mentioned or is_readable(file.path)])


def _file_name(name: str) -> str:
    """One harmless path component, with its extension kept."""
    name = re.sub(r"[/\x00-\x1f]", "_", name).encode()[-_NAME_BYTES:].decode(errors="ignore")
    return name if name.strip(".") else "file"
