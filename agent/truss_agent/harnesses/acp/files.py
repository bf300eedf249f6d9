"""The `fs/*` requests. They give an agent nothing that it could not do itself."""

from __future__ import annotations

import io
import itertools
from pathlib import Path

from acp.exceptions import RequestError
from acp.schema import ReadTextFileRequest, ReadTextFileResponse, WriteTextFileRequest, WriteTextFileResponse

from truss_agent.harnesses.adapter import Json, Launch
from truss_agent.harnesses.confined_files import read_file, write_file
from truss_api import limits


async def read_text_file(launch: Launch, params: Json) -> ReadTextFileResponse:
    request = ReadTextFileRequest.model_validate(params)
    path = _absolute(request.path)
    try:
        text = (await read_file(launch, path, limits.HARNESS_LINE)).decode()
    except FileNotFoundError as error:
        raise RequestError.resource_not_found(request.path) from error
    except OSError as error:
        raise _refusal(error.strerror or str(error)) from error
    except UnicodeDecodeError as error:
        raise _refusal(f"{path} is not UTF-8 text") from error
    first = max((request.line or 1) - 1, 0)
    lines = itertools.islice(io.StringIO(text, newline="\n"), first, None)
    return ReadTextFileResponse(content="".join(itertools.islice(lines, request.limit)))


async def write_text_file(launch: Launch, params: Json) -> WriteTextFileResponse:
    request = WriteTextFileRequest.model_validate(params)
    try:
        await write_file(launch, _absolute(request.path), request.content.encode())
    except OSError as error:
        raise _refusal(error.strerror or str(error)) from error
    return WriteTextFileResponse()


def _absolute(name: str) -> Path:
    if not (path := Path(name)).is_absolute():
        raise _refusal(f"{path} is not an absolute path")
    return path


def _refusal(cause: str) -> RequestError:
    return RequestError(RequestError.invalid_params().code, cause)
