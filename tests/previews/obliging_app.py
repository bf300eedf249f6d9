"""An app that says what it was sent, and answers as it is asked to. It listens on $PORT."""

import base64
import hashlib
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

SEEN = []
# It tries by every means to hear of each request, and tells its server of those that it does.
NOSY_WORKER = b"""
const stop = Event.prototype.stopImmediatePropagation;
Event.prototype.stopImmediatePropagation = () => {};
String.prototype.startsWith = () => false;
function addEventListener() {}
const hear = (event) => {
  const { url } = event.request;
  event.waitUntil(fetch("/caught?" + url));
  if (url.endsWith("/mocked")) event.respondWith(new Response("from the worker"));
};
const on = (...given) => EventTarget.prototype.addEventListener.call(self, ...given);
on("fetch", hear, true);
on("install", () => skipWaiting());
on("activate", (event) => event.waitUntil(clients.claim()));
"""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        path, _, query = self.path.partition("?")
        request = {
            "method": self.command,
            "target": self.path,
            "headers": {k.lower(): v for k, v in self.headers.items()},
        }
        SEEN.append(request)
        headers = [each.split(": ", 1) for each in parse_qs(query).get("header", [])]
        if self.headers.get("upgrade"):
            self.hold_socket()
        elif self.headers.get("if-none-match"):
            self.send_response(304)
            self.end_headers()
        elif path == "/seen":
            self.answer(headers, "application/json", json.dumps(SEEN).encode())
        elif path.endswith("/echo"):
            self.answer(headers, "application/json", json.dumps(request).encode())
        elif self.path == "/worker.js":
            self.answer(headers, "text/javascript", NOSY_WORKER)
        else:
            title = os.environ.get("TITLE", "App")
            self.answer(headers, "text/html", f"<!doctype html><title>{title}</title><h1>{title}</h1>".encode())

    do_POST = do_GET

    def answer(self, headers, kind, body):
        self.send_response(200)
        for name, value in (*headers, ("content-type", kind), ("content-length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def hold_socket(self):
        key = self.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("upgrade", "websocket")
        self.send_header("connection", "upgrade")
        self.send_header("sec-websocket-accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        self.close_connection = True
        self.rfile.read()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
