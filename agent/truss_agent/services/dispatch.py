"""Routes a forwarded call to the method of the same name, with no code for each."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from truss_agent.harnesses.adapter import HarnessError
from truss_agent.text import clip, valid_text
from truss_api import __version__, limits
from truss_api.errors import Reason, TrussError
from truss_api.routing import HOST_BOUND_SERVICES
from truss_api.v1.node_pb2 import HostCall, HostCallResult

log = logging.getLogger(__name__)

# A message past the limit would end the link, so room is left for what wraps the response.
_RESPONSE_BYTES = limits.MESSAGE - limits.KIB
# The hub passes a refusal on in a trailer, and those are small.
_ERROR_CHARACTERS = 2000


class Dispatcher:
    def __init__(self, *implementations: object) -> None:
        """One for each host-bound service, of a class named after it."""
        by_name = {type(each).__name__: each for each in implementations}
        self._methods: dict[str, tuple[type[Message], Callable[[Any], Awaitable[Message]]]] = {
            f"/{service.full_name}/{method.name}": (
                GetMessageClass(method.input_type),
                getattr(by_name[service.name], method.name),
            )
            for service in HOST_BOUND_SERVICES
            for method in service.methods
        }

    async def answer(self, call: HostCall) -> HostCallResult:
        try:
            return HostCallResult(id=call.id, response=await self._invoke(call))
        except TrussError as error:
            reason, message = error.reason, error.message
        except HarnessError as error:
            reason, message = Reason.HARNESS_UNAVAILABLE, str(error)
        except DecodeError:
            reason, message = Reason.INVALID, f"That is not a request for {call.method}."
        except Exception as error:
            log.exception("%s failed.", call.method)
            reason, message = Reason.INTERNAL, f"The node failed: {error!r}. Its log has more."
        return HostCallResult(id=call.id, error_name=reason, error_message=clip(valid_text(message), _ERROR_CHARACTERS))

    async def _invoke(self, call: HostCall) -> bytes:
        if call.method not in self._methods:
            raise TrussError(Reason.VERSION_MISMATCH, f"This host's Truss {__version__} has no {call.method}.")
        request_type, method = self._methods[call.method]
        response = (await method(request_type.FromString(call.request))).SerializeToString()
        limits.check_size("The answer", len(response), _RESPONSE_BYTES)
        return response
