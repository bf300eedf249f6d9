"""A prompt and its files, checked before anything is made for it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.body_pb2 import PutAttachmentRequest
from truss_api.v1.common_pb2 import Attachment
from truss_api.v1.turn_pb2 import SendPromptRequest, SendPromptResponse
from truss_api.v1.work_pb2 import Work
from truss_clients.client import Client


@dataclass(frozen=True)
class Draft:
    text: str
    # Each attachment's name and content.
    files: Sequence[tuple[str, bytes]]
    # Issues and pull requests, each by its number or URL.
    tickets: Sequence[str] = ()

    @classmethod
    def read(cls, prompt: str, paths: Iterable[Path] = (), tickets: Sequence[str] = ()) -> Draft:
        """A prompt of `-` is read from stdin."""
        if prompt == "-":
            try:
                prompt = _read_at_most(sys.stdin.buffer, limits.PROMPT, "The prompt").decode("utf-8-sig")
            except UnicodeDecodeError:
                raise TrussError(Reason.INVALID, "The prompt is not UTF-8. Convert it, or use --attach.") from None
        return cls.of(prompt, paths, tickets)

    @classmethod
    def of(cls, prompt: str, paths: Iterable[Path] = (), tickets: Sequence[str] = ()) -> Draft:
        limits.check_size("The prompt", len(prompt.encode()), limits.PROMPT)
        files = []
        for path in paths:
            with path.open("rb") as file:
                files.append((path.name, _read_at_most(file, limits.ATTACHMENT, str(path))))
        if not prompt.strip() and not files:
            raise TrussError(Reason.INVALID, "The prompt is blank. Say what the agent should do.")
        return cls(prompt, files, tickets)

    def with_pull(self, work: Work) -> Draft:
        """For the first prompt in a worktree, which may have begun as a pull request."""
        return replace(self, tickets=[work.pull.url, *self.tickets]) if work.pull.url else self

    async def send(self, client: Client, session_id: str, *, steer: bool = False) -> SendPromptResponse:
        request = SendPromptRequest(session_id=session_id, text=self.text, steer=steer, tickets=self.tickets)
        request.attachments.extend(await self.upload(client, session_id))
        return await client.call(client.turns.SendPrompt, request)

    async def upload(self, client: Client, session_id: str) -> list[Attachment]:
        uploads = (PutAttachmentRequest(session_id=session_id, name=name, data=data) for name, data in self.files)
        return [(await client.call(client.bodies.PutAttachment, upload)).attachment for upload in uploads]


def _read_at_most(file: BinaryIO, limit: int, what: str) -> bytes:
    data = file.read(limit + 1)
    if len(data) > limit:
        advice = "Leave it in a file, and name that in the prompt."
        raise TrussError(Reason.TOO_LARGE, f"{what} is over the limit of {limits.describe_size(limit)}. {advice}")
    return data
