"""What the hub is told of a request that failed."""

import logging
from typing import NamedTuple

from truss_agent.harnesses.adapter import HarnessError
from truss_agent.machine.text import clip, valid_text
from truss_api.errors import Reason, TrussError

log = logging.getLogger(__name__)

# The hub passes a refusal on in a trailer, and those are small.
_ERROR_CHARACTERS = 2000


class Refusal(NamedTuple):
    reason: Reason
    message: str


def refusal_for(error: Exception, what: str) -> Refusal:
    """An error that nobody foresaw is logged, as a failure of `what`."""
    match error:
        case TrussError():
            reason, message = error.reason, error.message
        case HarnessError():
            reason, message = Reason.HARNESS_UNAVAILABLE, str(error)
        case _:
            log.error("%s failed.", what, exc_info=error)
            reason, message = Reason.INTERNAL, f"The node failed: {error!r}. Its log has more."
    return Refusal(reason, clip(valid_text(message), _ERROR_CHARACTERS))
