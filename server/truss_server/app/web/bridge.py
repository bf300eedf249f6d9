"""gRPC-Web to gRPC, byte for byte. It calls the hub's own port, so a browser meets the same checks as any client."""

import asyncio
import struct
from collections.abc import Iterable
from urllib.parse import quote

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from truss_api import limits
from truss_api.errors import ERROR_TRAILER, Reason, TrussError
from truss_server.core.rpc.handlers import path_of

CONTENT_TYPES = ("application/grpc-web+proto", "application/grpc-web")
_HEADER = struct.Struct(">BI")  # flags, length
_TRAILER_FLAG = 0x80


class Bridge:
    def __init__(self, channel: grpc.aio.Channel, services: Iterable[ServiceDescriptor]) -> None:
        """`channel` leads to the hub's own gRPC port. A browser may call the methods that take one request."""
        paths = [path_of(method) for service in services for method in service.methods if not method.client_streaming]
        self._calls: dict[str, grpc.aio.UnaryStreamMultiCallable[bytes, bytes]] = {
            path: channel.unary_stream(path) for path in paths
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if request.headers.get("content-type") not in CONTENT_TYPES:
            await PlainTextResponse(f"Send {CONTENT_TYPES[0]}.", 415)(scope, receive, send)
            return
        try:
            outcome: bytes | TrussError = await self._read_message(request)
        except TrussError as error:
            outcome = error
        except ClientDisconnect:
            return
        headers = [(b"content-type", CONTENT_TYPES[0].encode()), (b"cache-control", b"no-store")]
        headers.append((b"x-accel-buffering", b"no"))  # or nginx would hold a stream back
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        if isinstance(outcome, TrussError):
            last = _trailer(outcome.reason.code, outcome.message, [(ERROR_TRAILER, outcome.reason.value)])
        else:
            last = await self._relay(request, outcome, send)
        await send({"type": "http.response.body", "body": last})

    async def _read_message(self, request: Request) -> bytes:
        if request.scope["path"] not in self._calls:
            raise TrussError(Reason.VERSION_MISMATCH, "This hub does not offer that RPC to browsers.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            limits.check_size("The request", len(body), limits.MESSAGE)
        return unframe(bytes(body))

    async def _relay(self, request: Request, message: bytes, send: Send) -> bytes:
        """Returns the trailer. The token is the only header that is passed on."""
        token = request.headers.get("authorization", "")
        metadata = [("authorization", token)] if token.isascii() and token.isprintable() else []
        call = self._calls[request.scope["path"]](message, metadata=metadata)

        async def cancel_on_disconnect() -> None:
            await request.receive()
            call.cancel()

        watching = asyncio.create_task(cancel_on_disconnect())
        try:
            async for response in call:
                await send({"type": "http.response.body", "body": _frame(0, response), "more_body": True})
        except grpc.aio.AioRpcError as error:
            names = [(key, str(value)) for key, value in error.trailing_metadata() or () if key == ERROR_TRAILER]
            return _trailer(error.code(), error.details() or "", names)
        except asyncio.CancelledError:
            if not watching.done():
                raise
        finally:
            watching.cancel()
            call.cancel()
        return _trailer(grpc.StatusCode.OK, "", [])


def unframe(body: bytes) -> bytes:
    """The one uncompressed message that a request holds."""
    if len(body) < _HEADER.size or _HEADER.unpack_from(body) != (0, len(body) - _HEADER.size):
        raise TrussError(Reason.INVALID, "The body is not one uncompressed gRPC-Web frame.")
    return body[_HEADER.size :]


def _frame(flags: int, payload: bytes) -> bytes:
    return _HEADER.pack(flags, len(payload)) + payload


def _trailer(code: grpc.StatusCode, message: str, more: Iterable[tuple[str, str]]) -> bytes:
    fields = [("grpc-status", str(code.value[0])), ("grpc-message", quote(message)), *more]
    return _frame(_TRAILER_FLAG, "".join(f"{name}: {value}\r\n" for name, value in fields).encode())
