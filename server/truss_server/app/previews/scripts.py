"""Truss's scripts at a preview's origin: one for its pages, and one that goes before each service worker."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from truss_server.app.previews.notices import OWN_HEADERS
from truss_server.app.previews.passage import INERT, Reply
from truss_server.app.previews.policy import OWN_FOLDER

WORKER_SCRIPT = f"{OWN_FOLDER}worker.js"
_HEADERS = [("content-type", "text/javascript; charset=utf-8"), *OWN_HEADERS]
# At the end of a query, it tells a worker's own script from its wrapper.
_WRAPPED = re.compile(r"[?&]truss-wrapped$")


def page_script(facts: Mapping[str, object]) -> Reply:
    """Both parts know the facts as `truss`."""
    parts = "".join(f"(() => {{\n{_source(files)}\n}})();\n" for files in ("shims/page.js", "page/*.js"))
    return Reply(200, [*_HEADERS, INERT], f"((truss) => {{\n{parts}}})({json.dumps(facts)});\n".encode())


def worker_script() -> Reply:
    return Reply(200, [*_HEADERS, INERT], _source("shims/worker.js").encode())


def worker_wrapper(origin: str, target: str) -> Reply:
    """What a browser gets when it asks for a service worker: Truss's script, and then the app's."""
    wrapped = f"{origin}{target}{'&' if '?' in target else '?'}truss-wrapped"
    source = f"importScripts({json.dumps(WORKER_SCRIPT)}, {json.dumps(wrapped)});\n"
    return Reply(200, [*_HEADERS, ("service-worker-allowed", "/")], source.encode())


def as_the_app_knows(target: str) -> str:
    return _WRAPPED.sub("", target)


@cache
def _source(files: str) -> str:
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.glob(files)))
