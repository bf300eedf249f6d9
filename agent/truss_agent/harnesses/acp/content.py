"""Content blocks: a prompt as blocks, and blocks as text."""

from __future__ import annotations

import base64
import contextlib
from dataclasses import dataclass

from truss_agent.harnesses.adapter import HarnessError, Json, Prompt, PromptFile
from truss_agent.harnesses.native import IMAGE_TYPES
from truss_agent.machine.files.unlinked import open_unlinked, read_unlinked
from truss_api import limits

# A longer text is only linked, so that the agent chooses how much of it to read.
_MOST_EMBEDDED = 64 * limits.KIB


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


@dataclass(frozen=True)
class PromptFormat:
    """What one agent takes. Every agent must accept a link, but may not be allowed to follow it out of its folder."""

    images: bool = False
    embedded_text: bool = False
    unescaped_uris: bool = False

    def blocks(self, prompt: Prompt) -> list[Json]:
        blocks = [text_block(prompt.text)] if prompt.text else []
        for file in prompt.files:
            try:
                blocks.append(self._file_block(file))
            except OSError as error:
                raise HarnessError(f"Cannot read {file.path}: {error.strerror}.") from error
        return blocks

    def _file_block(self, file: PromptFile) -> Json:
        path = file.path
        about = {"uri": f"file://{path}" if self.unescaped_uris else path.as_uri()}
        about |= {"mimeType": file.media_type} if file.media_type else {}
        if file.media_type in IMAGE_TYPES:
            if self.images and not file.mentioned:
                data = base64.b64encode(read_unlinked(path)).decode()
                return {"type": "image", "mimeType": file.media_type, "data": data}
        elif self.embedded_text and path.is_file() and path.stat().st_size <= _MOST_EMBEDDED:
            with (
                contextlib.suppress(UnicodeDecodeError),
                open(path, encoding="utf-8-sig", opener=open_unlinked) as opened,
            ):
                return {"type": "resource", "resource": {**about, "text": opened.read()}}
        return {"type": "resource_link", "name": path.name, **about}


def block_text(block: Json) -> str:
    """A block's text, or a few words of Markdown that stand for it."""
    match block:
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            return text
        case {"type": "resource_link" | "resource"}:
            uri = block.get("resource", block)["uri"]
            return f"[{block.get('title') or block.get('name') or uri}](<{uri}>)"
        case {"type": "text"}:
            raise TypeError("a text block has no text")
    return f"[{block.get('mimeType') or block['type']}]"
