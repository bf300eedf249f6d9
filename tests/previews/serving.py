"""Projects that declare previews, and a test's handle on one."""

import json
import sys
from pathlib import Path

import httpx

from tests.previews.visiting import Visitor
from tests.support.cards import new_project
from tests.support.waiting import wait_for
from truss_api.v1 import preview_pb2 as pb


def serve(host="127.0.0.1", port="$PORT"):
    return f"{sys.executable} -I app.py {host} {port}"


def declaring(top="", **tables):
    """The text of a truss.toml. A table is its command, or else its keys."""
    tables = {name: {"command": keys} if isinstance(keys, str) else keys for name, keys in tables.items()}
    return f"{top}\n" + "".join(
        f"[preview.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        for name, keys in tables.items()
    )


def project_with(folder, top="", **tables):
    app = Path(__file__).with_name("telling_app.py").read_text()
    return new_project(folder, {"truss.toml": declaring(top, **tables), "app.py": app})


def reported(stack):
    return {row.id: row for row in stack.api.ListPreviews(page_size=1000).previews}


class Served:
    def __init__(self, stack, place, name=""):
        """Starts it. `place` is an id, or a project."""
        self.stack, self.name = stack, name
        self.place = {"work_id": place} if isinstance(place, str) else {"folder": place.root}
        self.id = self.start().id

    @property
    def row(self):
        return reported(self.stack)[self.id]

    @property
    def log(self):
        return self.stack.api.ReadPreviewLog(preview_id=self.id).text

    def start(self, **fields):
        return self.stack.api.StartPreview(place=self.place, name=self.name, **fields).preview

    def stop(self):
        return self.stack.api.StopPreview(preview_id=self.id).preview

    def until(self, condition, what):
        return wait_for(lambda: condition(row := self.row) and row, what)

    def rests(self, state=pb.PREVIEW_STATE_RUNNING):
        row = self.until(lambda row: row.state != pb.PREVIEW_STATE_STARTING, "the preview to start")
        assert row.state == state, row.why
        return row

    def at_its_port(self, **query):
        """What it tells one who asks on its host."""
        return httpx.get(f"http://localhost:{self.row.port}/", params=query, trust_env=False, timeout=60).json()

    def in_a_browser(self, path="/", **query):
        """What it tells one who asks through the hub."""
        with Visitor() as visitor:
            visitor.enter(self.stack.api, self.row)
            return visitor.get(path, params=query).raise_for_status().json()
