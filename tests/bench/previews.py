"""A dev server through the hub, beside going to its port."""

import http.client
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from playwright.sync_api import sync_playwright

from tests.bench._figures import MB, Figure, milliseconds, percentile, resident_mb
from tests.bench._reading import Reader
from tests.bench.streaming import STAMPS, delays
from tests.previews.busy import MIB, start_busy_app
from tests.previews.serving import Served, declaring
from tests.previews.visiting import Visitor, port_of
from tests.support import chromium, fake_agent, pinned
from tests.support.cards import new_project

REQUESTS = 1000
MODULES = 500
LOADS = 9
GIGABYTE = 1024


class Client:
    """One connection that is kept, if the server keeps it."""

    def __init__(self, port, headers):
        self._connection, self._headers = http.client.HTTPConnection("127.0.0.1", port, timeout=120), headers

    def pieces(self, path):
        self._connection.request("GET", path, headers=self._headers)
        answer = self._connection.getresponse()
        assert answer.status == 200, answer.read()
        yield from iter(lambda: answer.read(MIB), b"")

    def time(self, path):
        return milliseconds(lambda: sum(map(len, self.pieces(path))))


def run(stack):
    stack.link("node", pinned.node())
    preview = start_busy_app(stack.start())
    with Visitor() as visitor:
        visitor.enter(stack.api, preview)
        sent = visitor.build_request("GET", "/").headers
    direct = Client(preview.port, {"host": f"localhost:{preview.port}"})
    through = Client(port_of(visitor.link), {name: sent[name] for name in ("host", "cookie")})
    for name, path in (("a request", "/small"), ("one to a server that hangs up after each", "/small?close")):
        pairs = [(direct.time(path), through.time(path)) for _ in range(REQUESTS)]
        alone, proxied = map(median, zip(*pairs, strict=True))
        yield Figure(f"{name}: direct, median", alone, "ms")
        yield Figure(f"{name}: added", proxied - alone, "ms", under=3)
    yield from download(stack, direct, through)
    yield from chat_beside_flood(stack, through)
    yield from vite_page(stack)


def download(stack, direct, through):
    through.time("/download/100")
    before, grown = resident_mb(stack.hub, stack.node), []
    for number, _ in enumerate(through.pieces(f"/download/{GIGABYTE}")):
        if number % 16 == 0:
            grown.append(resident_mb(stack.hub, stack.node) - before)
    yield Figure("hub and node grow, at most, in a download of 1 GiB", max(grown), "MB", under=20)
    for name, client in (("direct", direct), ("through the hub", through)):
        yield Figure(f"a download, {name}", GIGABYTE * MIB / MB / client.time(f"/download/{GIGABYTE}") * 1000, "MB/s")


def chat_beside_flood(stack, through):
    api, over = stack.api, threading.Event()
    session_id = api.CreateSession(harness=fake_agent.install(api), folder=str(stack.project)).session.id
    api.wait_turn(api.SendPrompt(session_id=session_id, text="start").turn)

    def flood():
        while not over.is_set():
            through.time("/download/200")

    with ThreadPoolExecutor(1) as pool, closing(Reader(stack, [session_id])) as reader:
        flooding = pool.submit(flood)
        try:
            api.SendPrompt(session_id=session_id, text=STAMPS)
            measured = delays(reader.texts())
        finally:
            over.set()
        flooding.result()
    yield Figure("beside downloads, flat out: a chat's p99 delay", percentile(measured, 99), "ms", under=50)


def vite_page(stack):
    """Each load is by a browser with an empty cache, from a Vite that has served the page before."""
    files = {f"parts/{number}.js": f"export default {number};\n// {'x' * 2000}\n" for number in range(MODULES)}
    imports = "".join(f'import "./{name}";\n' for name in files)
    files |= {
        "main.js": f'{imports}document.title = "loaded";\n',
        "index.html": '<!doctype html><script type="module" src="/main.js"></script>',
        "truss.toml": declaring(web=f"{pinned.program('vite')} --port $PORT"),
    }
    preview = Served(stack, new_project(stack.root / "vite", files)).rests()

    def load(browser, url):
        with closing(browser.new_context()) as context:
            page = context.new_page()
            page.goto(url)
            page.wait_for_function("document.title === 'loaded'")
            return page.evaluate("performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd")

    with sync_playwright() as playwright, closing(chromium.launch(playwright)) as browser:
        direct = f"http://localhost:{preview.port}/"
        load(browser, direct)
        pairs = [
            (load(browser, direct), load(browser, stack.api.OpenPreview(preview_id=preview.id).url))
            for _ in range(LOADS)
        ]
    alone, proxied = map(median, zip(*pairs, strict=True))
    yield Figure(f"a Vite page of {MODULES} modules: direct, median", alone, "ms")
    yield Figure("through the hub, beside that", proxied / alone, "times", under=1.5)
