"""What every fake forge needs: a listener on loopback, and real git repositories served through it."""

import base64
import os
import subprocess
import threading
import traceback
from dataclasses import dataclass, field
from email.message import Message
from email.parser import BytesHeaderParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Forge",
    "GIT_AUTHOR_EMAIL": "forge@example.invalid",
    "GIT_COMMITTER_NAME": "Forge",
    "GIT_COMMITTER_EMAIL": "forge@example.invalid",
}


@dataclass(frozen=True)
class Request:
    method: str
    # Both as they were sent, with nothing decoded.
    path: str
    query: str
    headers: Message
    body: bytes

    @property
    def password(self):
        """The one that git sent, if any."""
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        return base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else ""

    @property
    def pushes(self):
        return self.path.endswith("/git-receive-pack") or self.query == "service=git-receive-pack"


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


ASK_FOR_LOGIN = Reply(401, b"Access denied.\n", {"WWW-Authenticate": 'Basic realm="forge"'})


class Listener:
    """Calls `answer(Request) -> Reply` in a thread for each connection. While `down`, it hangs up instead."""

    def __init__(self, answer, tls=None):
        self.answer = answer
        self.down = False
        # What `answer` raised. The caller got a 500.
        self.faults = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.listener = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.down = True
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def _answer(self):
        listener = self.server.listener
        if listener.down:
            self.close_connection = True
            return
        path, _, query = self.path.partition("?")
        request = Request(self.command, path, query, self.headers, self._read_body())
        try:
            reply = listener.answer(request)
        except Exception:
            listener.faults.append(traceback.format_exc())
            reply = Reply(500, listener.faults[-1].encode(), {"Content-Type": "text/plain"})
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(reply.body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass


class Bare:
    """A forge's own copy of a repository."""

    def __init__(self, folder: Path, *, fork_of=None):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")
        self.git("config", "http.receivepack", "true")
        if fork_of:
            self.git("fetch", "--quiet", fork_of.folder, "refs/heads/*:refs/heads/*")

    def git(self, *args):
        done = self._run(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _run(self, *args):
        return subprocess.run(["git", *args], cwd=self.folder, env=GIT_ENVIRONMENT, capture_output=True, text=True)

    def serve(self, request: Request) -> Reply:
        """Answers git, for a path that has `.git/` in it. The caller has seen to the login."""
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": "/" + request.path.partition(".git/")[2],
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": request.query,
            "CONTENT_LENGTH": str(len(request.body)),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=GIT_ENVIRONMENT | variables, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(BytesHeaderParser().parsebytes(head))
        return Reply(int(headers.pop("Status", "200").split()[0]), body, headers)

    def branches(self):
        """The tip of each, by name."""
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").splitlines()
        return dict(line.split() for line in lines)

    def text_of(self, commit, path):
        """Empty if it has no such file."""
        return self._run("show", f"{commit}:{path}").stdout

    def protect(self, branch, words):
        """A push to it is refused with those words, which hold no single quote."""
        hook = self.folder / "hooks/update"
        rule = f"""if [ "$1" = 'refs/heads/{branch}' ]; then echo '{words}' >&2; exit 1; fi\n"""
        hook.parent.mkdir(exist_ok=True)
        hook.write_text((hook.read_text() if hook.exists() else "#!/bin/sh\n") + rule)
        hook.chmod(0o755)

    def take(self, source: "Bare", branch, ref):
        """Copies a branch of this repository or of a fork to `ref`."""
        self.git("fetch", "--quiet", source.folder, f"+refs/heads/{branch}:{ref}")

    def count_behind(self, commit, branch):
        return int(self.git("rev-list", "--count", f"{commit}..refs/heads/{branch}"))

    def conflicts(self, commit, branch):
        return self._run("merge-tree", "--write-tree", f"refs/heads/{branch}", commit).returncode != 0

    def merge(self, commit, branch, method, message):
        """`method` is "merge", "squash", "rebase" or "fast-forward". Returns the branch's new tip."""
        ref = f"refs/heads/{branch}"
        tip = self.git("rev-parse", ref)
        if method == "fast-forward":
            self.git("merge-base", "--is-ancestor", tip, commit)
            tip = commit
        elif method == "rebase":
            for step in self.git("rev-list", "--reverse", "--no-merges", f"{tip}..{commit}").split():
                tree = self.git("merge-tree", "--write-tree", ref, step)
                tip = self.git("commit-tree", tree, "-p", tip, "-m", self.git("log", "-1", "--format=%B", step))
        else:
            tree = self.git("merge-tree", "--write-tree", ref, commit)
            second_parent = ["-p", commit] if method == "merge" else []
            tip = self.git("commit-tree", tree, "-p", tip, *second_parent, "-m", message)
        self.git("update-ref", ref, tip)
        return tip
