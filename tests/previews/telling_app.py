"""A server that tells of its own surroundings. Its arguments are the address and the port to listen on."""

import json
import os
import socket
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = dict(parse_qsl(urlsplit(self.path).query))
        told = {"env": dict(os.environ), "folder": str(Path.cwd()), "run": RUN}
        try:
            if "read" in asked:
                told["read"] = Path(asked["read"]).read_text()
            if "write" in asked:
                Path(asked["write"]).write_text("written")
            if "fetch" in asked:
                told["fetched"] = json.load(urllib.request.urlopen(asked["fetch"], timeout=60))
        except OSError as error:
            told["error"] = str(error)
        body = json.dumps(told).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        if "exit" in asked:
            print("\x1b[31mgiving up\x1b[0m", flush=True)
            os._exit(int(asked["exit"]))


class Server(ThreadingHTTPServer):
    def server_bind(self):  # without looking its own name up
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)


if __name__ == "__main__":
    RUN = os.urandom(8).hex()
    host, port = sys.argv[1], int(sys.argv[2])
    Server.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server = Server((host, port), Handler)
    print(f"\x1b[32mready\x1b[0m on {port}", flush=True)
    server.serve_forever()
