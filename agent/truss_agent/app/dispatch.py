"""Routes a forwarded call to the method of the same name, with no code for each."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from truss_agent.features.refusals import refusal_for
from truss_api import __version__, limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_link.node_pb2 import HostCall, HostCallResult, RelayRequest
from truss_link.routing import HOST_BOUND_SERVICES

# A message past the limit would end the link, so room is left for what wraps the response.
_RESPONSE_BYTES = limits.MESSAGE - limits.KIB
_REMEMBERED_REQUESTS = 1000


class Dispatcher:
    """A method takes its request and returns the response, or is an asynchronous generator of responses."""

    def __init__(self, *implementations: object) -> None:
        """One for each host-bound service, of a class named after it."""
        by_name = {type(each).__name__: each for each in implementations}
        self._methods: dict[str, tuple[type[Message], Callable[[Any], Any]]] = {
            f"/{service.full_name}/{method.name}": (
                GetMessageClass(method.input_type),
                getattr(by_name[service.name], method.name),
            )
            for service in HOST_BOUND_SERVICES
            for method in service.methods
        }
        self._mutations: dict[tuple[str, str], asyncio.Task[Message]] = {}

    async def answer(self, call: HostCall) -> HostCallResult:
        try:
            method, request = self._read(call)
            if hasattr(request, "request_id"):
                key = call.method, request.request_id or new_id()
                response = await self._once(key, method, request)
                if not request.request_id:  # no retry can ask for it
                    self._mutations.pop(key, None)
                return _result(call, response)
            return _result(call, await method(request))
        except Exception as error:
            return _failure(call, error)

    async def stream(self, call: HostCall) -> AsyncGenerator[RelayRequest, None]:
        ending = HostCallResult(id=call.id)
        try:
            method, request = self._read(call)
            async with aclosing(method(request)) as responses:
                async for response in responses:
                    yield RelayRequest(result=_result(call, response))
        except Exception as error:
            ending = _failure(call, error)
        yield RelayRequest(result=ending, last=True)

    def _read(self, call: HostCall) -> tuple[Callable[[Any], Any], Any]:
        if call.method not in self._methods:
            raise TrussError(Reason.VERSION_MISMATCH, f"This host's Truss {__version__} has no {call.method}.")
        request_type, method = self._methods[call.method]
        return method, request_type.FromString(call.request)

    async def _once(self, key: tuple[str, str], method: Callable[[Any], Any], request: Message) -> Message:
        """A change runs to its end even if the link is cut, and a retry waits for that same run."""
        if key not in self._mutations:
            self._mutations[key] = asyncio.create_task(method(request))
            if len(self._mutations) > _REMEMBERED_REQUESTS:
                del self._mutations[next(iter(self._mutations))]
        try:
            return await asyncio.shield(self._mutations[key])
        except Exception:
            self._mutations.pop(key, None)  # it was refused, so a retry may try again
            raise


def _result(call: HostCall, response: Message) -> HostCallResult:
    limits.check_size("The answer", response.ByteSize(), _RESPONSE_BYTES)
    return HostCallResult(id=call.id, response=response.SerializeToString())


def _failure(call: HostCall, error: Exception) -> HostCallResult:
    if isinstance(error, DecodeError):
        error = TrussError(Reason.INVALID, f"That is not a request for {call.method}.")
    reason, message = refusal_for(error, call.method)
    return HostCallResult(id=call.id, error_name=reason, error_message=message)
