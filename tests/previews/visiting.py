"""A project whose previews are the obliging app, and a client that visits one as curl would."""

import json
import shlex
import sys
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import httpx

from tests.support.checkout import Checkout
from tests.support.waiting import wait_for
from truss_api.v1.preview_pb2 import PREVIEW_STATE_RUNNING

APP = Path(__file__).with_name("obliging_app.py")


def declare(folder, *names, more=""):
    """Each shows its name as its heading."""
    command = shlex.join([sys.executable, "-I", "app.py"])
    tables = "".join(f"[preview.{name}]\ncommand = {json.dumps(f'TITLE={name} {command}')}\n" for name in names)
    return Checkout(folder).init({"truss.toml": tables + more, "app.py": APP.read_text()})


def current(stack, preview):
    return next(each for each in stack.api.ListPreviews().previews if each.id == preview.id)


def start(stack, project, name):
    preview = stack.api.StartPreview(place={"folder": project.root}, name=name).preview
    wait_for(lambda: current(stack, preview).state == PREVIEW_STATE_RUNNING, f"{name} to answer")
    return current(stack, preview)


def asking(path, *headers):
    """The path at which the app answers with those headers."""
    return f"{path}?{urlencode([('header', header) for header in headers])}"


class _ToLoopback(httpx.HTTPTransport):
    def handle_request(self, request):
        url = request.url
        if url.host.endswith((".localhost", ".test", ".ts.net")):
            # What ends TLS before the hub is left out.
            scheme = "http" if url.host.endswith(".ts.net") else url.scheme
            url = url.copy_with(host="127.0.0.1", scheme=scheme)
        sent = httpx.Request(
            request.method, url, headers=request.headers, stream=request.stream, extensions=request.extensions
        )
        return super().handle_request(sent)


class Visitor(httpx.Client):
    """It has a cookie jar, and follows redirects."""

    def __init__(self, **options):
        super().__init__(
            transport=_ToLoopback(verify=False, **options), follow_redirects=True, trust_env=False, timeout=60
        )

    def enter(self, api, preview, **fields):
        self.link = api.OpenPreview(preview_id=preview.id, **fields)
        self.base_url = self.link.origin
        return self.get(self.link.url)

    def sent(self, path="/echo", **options):
        """The headers that the app gets."""
        return self.get(path, **options).raise_for_status().json()["headers"]


def port_of(link):
    return urlsplit(link.origin).port
