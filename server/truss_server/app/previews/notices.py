"""The gate's own pages. A browser gets HTML, and anything else the same words as text."""

import html
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template
from typing import Literal

from truss_api.errors import Reason, TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_server.app.previews.passage import INERT, Headers, Reply, Visit
from truss_server.app.previews.policy import POLICY, framed_only_by

# Of every answer that the gate gives itself.
OWN_HEADERS: Headers = [
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
]
TEXT: Headers = [("content-type", "text/plain; charset=utf-8"), INERT]
_NEW_LINK = "Open it from Truss's Preview tab, or with a new link from `trussctl preview start`."


@dataclass(frozen=True)
class Notice:
    status: int
    # What Truss's page is told, if this is in its frame.
    state: Literal["entered", "refused", "waiting", "failed"]
    title: str = ""
    text: str = ""
    reload_seconds: int = 0
    # An address that the person may go on to.
    offer: str = ""
    # An address that the page goes on to by itself, and what it first removes from this origin.
    next: str = ""
    forget: Literal["", "workers", "all"] = ""

    def reply(self, visit: Visit, framer: str = "", headers: Headers | None = None) -> Reply:
        """With no `framer` any page may frame it, so it must say nothing of a preview."""
        headers = [*OWN_HEADERS, *(headers or ())]
        if not visit.wants_page:
            return Reply(self.status, [*TEXT, *headers], f"{self.title}. {self.text}\n".encode())
        policy = [INERT[1], "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"]
        if framer:
            policy.append(framed_only_by(framer))
        orders = {
            "state": self.state,
            "parent": framer or "*",
            "reloadSeconds": self.reload_seconds if visit.method == "GET" else 0,
            "forget": self.forget,
            "next": self.next,
        }
        page = _template().substitute(
            title=html.escape(self.title or "Preview"), content=self._content(), orders=html.escape(json.dumps(orders))
        )
        headers += [("content-type", "text/html; charset=utf-8"), (POLICY, "; ".join(policy))]
        return Reply(self.status, headers, page.encode())

    def _content(self) -> str:
        if not self.title:
            return ""
        text = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(self.text))
        offer = self.offer and f'<p><a href="{html.escape(self.offer)}">Continue</a></p>'
        return f"<h1>{html.escape(self.title)}</h1><p>{text}</p>{offer}"


NO_SUCH_SITE = Notice(
    404, "refused", "No preview has this address", "A reverse proxy must pass the Host header on as it came."
)
NOT_SIGNED_IN = Notice(401, "refused", "You are not signed in to this preview", _NEW_LINK)
BAD_LINK = Notice(401, "refused", "This link has been used, or has expired", _NEW_LINK)
COOKIE_REFUSED = Notice(
    401,
    "refused",
    "This browser did not keep the sign-in",
    "Allow cookies for this address, or open the preview in a tab of its own. "
    "Behind a reverse proxy, put `--preview-url` under the same domain as Truss's own name.",
)
FOREIGN = Notice(403, "refused", "Only this preview's own pages may call it", "Pass the call through its dev server.")
GONE = Notice(404, "failed", "This preview is gone", "Its worktree was removed, or its port closed.", reload_seconds=5)
NO_WORKERS = Notice(403, "failed", "No service workers here", "One would lead out of the sandbox's level `network`.")
NOT_FOUND = Notice(404, "failed", "There is nothing here", "Paths under `/.truss/` are Truss's own.")


def sent_by_another(preview: pb.Preview, address: str) -> Notice:
    text = "Continue only if you meant to open it, since it may act on the address that it is given."
    return Notice(403, "waiting", f"Another page sent you to {preview.name}", text, offer=address)


def starting(preview: pb.Preview) -> Notice:
    text = preview.why or "This page opens as soon as it answers."
    return Notice(503, "waiting", f"{preview.name} is starting", text, reload_seconds=1)


def failed(preview: pb.Preview, error: TrussError) -> Notice:
    """One that may come back is asked for again. A request that a running app hung up on is not repeated."""
    if error.reason is Reason.HOST_OFFLINE:
        return Notice(503, "failed", "Its host is offline", error.message, reload_seconds=2)
    if preview.state == pb.PREVIEW_STATE_RUNNING:
        return Notice(502, "failed", f"{preview.name} did not answer", error.message)
    ending = {pb.PREVIEW_STATE_EXITED: "has exited", pb.PREVIEW_STATE_STOPPED: "is stopped"}
    title = f"{preview.name} {ending.get(preview.state, 'is not answering yet')}"
    return Notice(503, "failed", title, error.message, reload_seconds=2)


@cache
def _template() -> Template:
    return Template(Path(__file__).with_name("notice.html").read_text(encoding="utf-8"))
