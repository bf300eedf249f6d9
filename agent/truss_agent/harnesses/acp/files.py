"""The `fs/*` requests. They give an agent nothing that it could not do itself, as it runs as the node's own user."""

from __future__ import annotations

import asyncio
import io
import itertools
from pathlib import Path

from acp.exceptions import RequestError
from acp.schema import ReadTextFileRequest, ReadTextFileResponse, WriteTextFileRequest, WriteTextFileResponse

from truss_agent.harnesses.adapter import Json
from truss_api import limits


async def read_text_file(params: Json) -> ReadTextFileResponse:
    request = ReadTextFileRequest.model_validate(params)
    path = _regular_file(request.path)
    if not path.exists():
        raise RequestError.resource_not_found(request.path)
    if path.stat().st_size > limits.HARNESS_LINE:
        raise _refusal(f"{path} is over {limits.describe_size(limits.HARNESS_LINE)}")
    try:
        text = (await asyncio.to_thread(path.read_bytes)).decode()
    except UnicodeDecodeError as error:
        raise _refusal(f"{path} is not UTF-8 text") from error
    first = max((request.line or 1) - 1, 0)
    lines = itertools.islice(io.StringIO(text, newline="\n"), first, None)
    return ReadTextFileResponse(content="".join(itertools.islice(lines, request.limit)))


async def write_text_file(params: Json) -> WriteTextFileResponse:
    request = WriteTextFileRequest.model_validate(params)
    path = _regular_file(request.path)
    path.parent.mkdir(parents=True, exist_ok=True)
    await asyncio.to_thread(path.write_bytes, request.content.encode())
    return WriteTextFileResponse()


def _regular_file(name: str) -> Path:
    """A pipe or a device could hold a thread for ever."""
    path = Path(name)
    if not path.is_absolute():
        raise _refusal(f"{path} is not an absolute path")
    if path.exists() and not path.is_file():
        raise _refusal(f"{path} is not a regular file")
    return path


def _refusal(cause: str) -> RequestError:
    return RequestError(RequestError.invalid_params().code, cause)
