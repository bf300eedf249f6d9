"""Turns typed methods into gRPC handlers that admit the caller and name every error."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, NoReturn

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError

from truss_api.errors import ERROR_TRAILER, Reason, TrussError
from truss_server.core.auth.gate import SIGN_IN, admit
from truss_server.core.auth.keyring import Key, Keyring

Context = grpc.aio.ServicerContext[Any, Any]
# Takes the request (an iterator, if requests stream) and the caller's token. Returns a message or its bytes, or is an
# asynchronous generator of them.
Implementation = Callable[..., Any]

# Trailers are small, and a message may quote what a user sent.
MESSAGE_LENGTH = 1500

log = logging.getLogger(__name__)


def path_of(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


def handler_for(
    method: MethodDescriptor, implementation: Implementation, keyring: Keyring
) -> "grpc.RpcMethodHandler[Any, Any]":
    path = path_of(method)
    parse = message_factory.GetMessageClass(method.input_type).FromString

    async def handle(request: Any, context: Context) -> Any:
        try:
            key = admit(keyring, path, context.invocation_metadata())
            outcome = implementation(request if method.client_streaming else parse(request), key.token)
            return await (_send_until_revoked(outcome, context, keyring, key) if method.server_streaming else outcome)
        except TrussError as error:
            await refuse(context, error)
        except DecodeError:
            await refuse(context, TrussError(Reason.INVALID, f"The request is not a valid {method.input_type.name}."))
        except (grpc.aio.BaseError, asyncio.InvalidStateError):
            return None  # the caller left while a response was being written
        except Exception:
            log.exception("%s failed", path)
            await refuse(context, TrussError(Reason.INTERNAL, f"{method.name} failed inside the hub; see its log."))

    if method.client_streaming and method.server_streaming:
        return grpc.stream_stream_rpc_method_handler(handle, parse, _serialize)
    if method.client_streaming:
        return grpc.stream_unary_rpc_method_handler(handle, parse, _serialize)
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(handle, None, _serialize)
    return grpc.unary_unary_rpc_method_handler(handle, None, _serialize)


async def refuse(context: Context, error: TrussError) -> NoReturn:
    await context.abort(error.reason.code, error.message[:MESSAGE_LENGTH], ((ERROR_TRAILER, error.reason.value),))


def _serialize(response: Any) -> bytes:
    return response if isinstance(response, bytes) else bytes(response.SerializeToString())


async def _send_until_revoked(
    responses: AsyncGenerator[Any, None], context: Context, keyring: Keyring, key: Key
) -> None:
    async def send() -> None:
        async with aclosing(responses):
            async for response in responses:
                await context.write(response)
                keyring.note_use(key.token)

    sending, revoked = asyncio.create_task(send()), asyncio.create_task(key.revoked.wait())
    try:
        await asyncio.wait((sending, revoked), return_when=asyncio.FIRST_COMPLETED)
        if not sending.done():
            raise TrussError(Reason.BAD_TOKEN, f"The token was revoked. {SIGN_IN}")
        sending.result()
    finally:
        sending.cancel()
        revoked.cancel()


class RoleInterceptor(grpc.aio.ServerInterceptor):
    """Applies the role table to every call, those that libraries serve and those that nobody does included."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        try:
            admit(self._keyring, handler_call_details.method, handler_call_details.invocation_metadata)
        except TrussError as error:
            refusal = error

            async def deny(_: Any, context: Context) -> None:
                await refuse(context, refusal)

            return grpc.stream_stream_rpc_method_handler(deny)
        return await continuation(handler_call_details)
