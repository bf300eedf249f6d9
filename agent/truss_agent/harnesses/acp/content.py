"""Content blocks: a prompt as blocks, and blocks as text."""

from __future__ import annotations

import base64

from truss_agent.harnesses.adapter import HarnessError, Json, Prompt, PromptFile

_IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def prompt_blocks(prompt: Prompt, *, images: bool) -> list[Json]:
    """Attached images go inline where the agent takes them. Every agent must accept a link to any other file."""
    blocks = [text_block(prompt.text)] if prompt.text else []
    return blocks + [_file_block(file, images) for file in prompt.files]


def _file_block(file: PromptFile, images: bool) -> Json:
    if not images or file.mentioned or file.media_type not in _IMAGE_TYPES:
        link = {"type": "resource_link", "uri": file.path.as_uri(), "name": file.path.name}
        return link | ({"mimeType": file.media_type} if file.media_type else {})
    try:
        data = file.path.read_bytes()
    except OSError as error:
        raise HarnessError(f"Cannot read {file.path}: {error.strerror}.") from error
    return {"type": "image", "mimeType": file.media_type, "data": base64.b64encode(data).decode()}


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
