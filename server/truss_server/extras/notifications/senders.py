"""Sending one notification to one target. Each blocks, and loads its library on first use."""

import json
import logging
import os
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from truss_api.errors import Reason, TrussError
from truss_api.v1.notification_pb2 import Target
from truss_api.variables import UnsetVariable, fill_in

if TYPE_CHECKING:
    from apprise import Apprise

SECONDS = 10

# Push services want a way to reach the sender. A hub has none.
_SENDER = "mailto:truss@example.com"
_PUSH_LIFE_SECONDS = 3600

# Its messages may quote a URL, which may hold a key.
logging.getLogger("apprise").propagate = False


class Notification(NamedTuple):
    # The same for every way by which one entry reaches a device, so that it is shown once.
    tag: str
    title: str
    body: str
    link: str


class SubscriptionGone(TrussError):
    """The browser has dropped its subscription."""


def service_of(url: str) -> str:
    """The name of the service that an Apprise URL is for. Raises INVALID if it is for none."""
    return str(_apprise(url)[0].service_name)


def by_apprise(target: Target, notification: Notification, link_base: str) -> None:
    from apprise import NotifyFormat

    body = f"{notification.body}\n{link_base}{notification.link}"
    if not _apprise(target.apprise_url).notify(title=notification.title, body=body, body_format=NotifyFormat.TEXT):
        raise TrussError(Reason.NOT_DELIVERED, f"{target.name} refused it, or did not answer.")


def by_push(target: Target, notification: Notification, pem: bytes) -> None:
    from py_vapid import Vapid  # type: ignore[import-untyped]
    from pywebpush import WebPushException, webpush  # type: ignore[import-untyped]

    push = target.push
    try:
        webpush(
            {"endpoint": push.endpoint, "keys": {"p256dh": push.p256dh, "auth": push.auth}},
            json.dumps(notification._asdict(), ensure_ascii=False),
            vapid_private_key=Vapid.from_pem(pem),
            vapid_claims={"sub": _SENDER},
            timeout=SECONDS,
            ttl=_PUSH_LIFE_SECONDS,
        )
    except WebPushException as error:
        status = getattr(error.response, "status_code", None)
        kind = SubscriptionGone if status in (404, 410) else TrussError
        raise kind(Reason.NOT_DELIVERED, f"The push service refused it ({status or 'a bad key'}).") from error
    except (OSError, ValueError) as error:
        raise TrussError(Reason.NOT_DELIVERED, f"{urlsplit(push.endpoint).hostname} did not take it.") from error


def _apprise(url: str) -> "Apprise":
    from apprise import Apprise

    try:
        url = fill_in(url, os.environ)
    except UnsetVariable as unset:
        raise TrussError(Reason.INVALID, f"{unset} is not set in the hub's environment.") from None
    sender = Apprise()
    if not sender.add(url) or len(sender) != 1:
        raise TrussError(Reason.INVALID, "That is not one Apprise URL, such as ntfy://TOPIC or slack://TOKEN/CHANNEL.")
    return sender
