"""A folder's own files, as a page that an agent wrote may ask for them."""

import asyncio
import http.client
import json
import os
import re
import time
from pathlib import Path

import pytest

from tests.support.checkout import Checkout
from truss_agent.features.previews.files import FileServer

VISIT = {"accept": "text/html,*/*"}


@pytest.fixture
def site(tmp_path):
    """It lies in something that is hidden, as a worktree does in Truss's home."""
    return Checkout(tmp_path / "home/site")


@pytest.fixture
def ask(site):
    server = FileServer(site.path, lambda: frozenset([site.path.parent, site / "Library/Keychains"]))

    def exchange(connected, method, path, body, headers):
        connected.setblocking(True)
        connection = http.client.HTTPConnection("localhost")
        connection.sock = connected
        with connected:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    async def ask(path, method="GET", body=None, **headers):
        return await asyncio.to_thread(exchange, await server.connect(), method, path, body, headers)

    return ask


async def test_files_come_with_their_types_in_ranges_and_only_when_changed(site, ask):
    site.write({"a b/é.MJS": "export {}", "film.mp4": "0123456789", "docs/index.html": "<p>é", "near": Path("docs")})
    status, headers, body = await ask("/a%20b/%C3%A9.MJS")
    assert (status, headers.get_content_type(), body) == (200, "text/javascript", b"export {}")
    assert (await ask("/a%20b/%C3%A9.MJS", **{"if-none-match": headers["etag"]}))[0] == 304
    assert (await ask("/film.mp4", range="bytes=2-4"))[::2] == (206, b"234")
    assert (await ask("//docs?a=1"))[1]["location"] == "/docs/?a=1"
    assert (await ask("/near/"))[2] == "<p>é".encode()
    assert (await ask("/film.mp4", "PUT", "x"))[0] == 405


async def test_nothing_is_served_from_outside_from_a_dot_name_or_from_a_secret(site, ask):
    (site.path.parent / "token").write_text("secret")
    site.write(dict.fromkeys([".env", ".git/config", "Library/Keychains/a", "library/keychains/a"], "secret"))
    links = {"out": "../token", "up": "..", "env": ".env", "keys": "Library/Keychains", "loop": "loop"}
    site.write({name: Path(target) for name, target in links.items()} | {"fine.js": "fine"})
    os.mkfifo(site / "pipe")
    direct = ("/.env", "/%2Eenv", "/.git/config", "/../token", "/%2e%2e%2ftoken", f"/{site.path.parent}/token")
    hidden = ("/Library/Keychains/a", "/library/keychains/a")
    odd = ("/", "/pipe", "/loop", "/fine.js%00", "/fine.js/x", f"/{'x' * 300}")
    for path in (*direct, *hidden, *odd, "/out", "/up/token", "/env", "/keys/a"):
        status, _, body = await ask(path)
        assert (status, b"secret" in body) == (404, False), path
    assert (await ask("/a", referer="http://localhost/Library/Keychains/page.html"))[0] == 404
    assert (await ask("/fine.js"))[2] == b"fine"


async def test_data_that_git_ignores_is_served_only_as_part_of_a_built_site(site, ask):
    site.write({"data.json": "fine"})
    assert (await ask("/data.json"))[0] == 403

    site.init({".gitignore": "*.yaml\n*.db\n/dist\n/out\n", "index.html": "", "config/index.html": ""})
    private, served = ("secrets.yaml", "config/app.db", "out/keys.json"), ("new.csv", "out/a.ttf", "dist/api/a.json")
    site.write(dict.fromkeys([*private, *served, "dist/index.html"], "text") | {"logo.png": Path("secrets.yaml")})
    for name in (*private, "logo.png"):
        assert (await ask(f"/{name}"))[0] == 403, name
    for name in (*served, "data.json"):
        assert (await ask(f"/{name}"))[0] == 200, name


async def test_a_site_in_a_folder_finds_its_own_top(site, ask):
    site.write({"dist/assets/a.css": "", "dist/blog/index.html": ""})
    status, headers, _ = await ask("/assets/a.css?v=2", referer="http://localhost/dist/blog/")
    assert (status, headers["location"]) == (302, "/dist/assets/a.css?v=2")
    assert (await ask("/assets/a.css"))[0] == 404
    asked = json.dumps({"since": 0, "paths": ["/dist/gone.html", "/assets/a.css"]})
    assert (await ask("/.files/changed", "POST", asked))[2] == b"true"


async def test_a_page_keeps_its_encoding_and_learns_of_edits(site, ask):
    site.write({"old.html": "<meta charset=latin1>é".encode("latin-1"), "a.css": "", "b.css": ""})
    _, headers, body = await ask("/old.html", **VISIT)
    assert headers["content-type"] == "text/html"
    assert body.startswith((site / "old.html").read_bytes())
    assert float(re.search(rb'data-since="(.+?)"', body)[1]) <= time.time()

    async def changed(since, *paths):
        return json.loads((await ask("/.files/changed", "POST", json.dumps({"since": since, "paths": paths})))[2])

    stamp = (site / "a.css").stat().st_ctime
    assert await changed(stamp, "/missing", "/a.css") is True
    assert await changed(stamp + 0.001, "/a.css") is False
    assert await changed(0, "/..", "/missing") is False
    assert (await ask("/.files/changed", "POST", "[]"))[0] == 400
