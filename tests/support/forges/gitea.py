"""A real Gitea, at a pinned version. Truss reaches it through a door that counts requests and can be shut."""

import contextlib
import json
import os
import re
import selectors
import socket
import socketserver
import subprocess
import threading
import time

import httpx

from tests.support import pinned
from tests.support.forges.world import ME, STRANGER, TEAMMATE, Pull, Repository, World
from tests.support.waiting import free_port, wait_for

OWNER, GROUP, PASSWORD = "owner", "team", "not-a-secret-1"
_SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
BATCH_LENGTH = 1
[api]
MAX_RESPONSE_ITEMS = 20
[log]
LEVEL = warn
"""
_STATES = {"running": "pending", "passed": "success", "failed": "failure"}
_VERDICTS = {"comment": "COMMENT", "approve": "APPROVED", "request_changes": "REQUEST_CHANGES"}
WORKFLOW = {".gitea/workflows/ci.yml": "on: push\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make\n"}


class GiteaWorld(World):
    kind = "gitea"

    def __enter__(self):
        with contextlib.ExitStack() as started:
            port = free_port()
            self._door = started.enter_context(_Door(port))
            self.url = f"http://127.0.0.1:{self._door.server_address[1]}"
            # The test's own way in.
            self.back_door = f"http://127.0.0.1:{port}"
            self.http = started.enter_context(httpx.Client(base_url=self.back_door, trust_env=False, timeout=60))
            self._start(port, started)
            self._tokens = {}
            for user in (ME, TEAMMATE, STRANGER):
                person = {"username": user, "email": f"{user}@example.invalid", "password": PASSWORD}
                self.call("POST", "admin/users", **person, must_change_password=False)
            self.call("POST", "orgs", username=GROUP)
            self._stop = started.pop_all().close
        return self

    def __exit__(self, *_):
        self._stop()

    @property
    def requests(self):
        return self._door.requests

    def token(self, user=ME):
        if user not in self._tokens:
            self._tokens[user] = self.new_token(user, "all")
        return self._tokens[user]["sha1"]

    def new_token(self, user, *scopes):
        wanted = {"name": f"token{next(self._serial)}", "scopes": scopes}
        return self.http.post(f"/api/v1/users/{user}/tokens", json=wanted, auth=(user, PASSWORD)).json()

    def expire_token(self):
        self.token()
        self.http.delete(f"/api/v1/users/{ME}/tokens/{self._tokens.pop(ME)['id']}", auth=(ME, PASSWORD))

    def down(self):
        self._door.shut = True

    def up(self):
        self._door.shut = False

    def interrupt(self, request, action):
        """Once: Gitea does the next request that matches, then `action` runs, and if that is true the answer is lost.

        Returns an event that is set afterwards.
        """
        done = threading.Event()
        self._door.interruption = re.compile(request.encode()), action, done
        return done

    def call(self, method, path, /, *, by=OWNER, **body):
        answer = self.send(method, path, by=by, **body)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def send(self, method, path, /, *, by=OWNER, **body):
        headers = {"Authorization": f"token {self.token(by)}"}
        return self.http.request(method, f"/api/v1/{path}", json=body or None, headers=headers)

    def _create_repository(self, name):
        self.call("POST", f"orgs/{GROUP}/repos", name=name, default_branch="main")
        repository = GiteaRepository(self, f"{GROUP}/{name}")
        for user in (ME, TEAMMATE):
            repository.call("PUT", f"collaborators/{user}", permission="write")
        return repository

    def _start(self, port, started):
        home = self.folder / "gitea"
        (home / "custom/conf").mkdir(parents=True)
        (home / "custom/conf/app.ini").write_text(_SETTINGS.format(port=port, url=self.url))
        env = {"HOME": str(home), "PATH": os.environ["PATH"], "GITEA_WORK_DIR": str(home)}
        env["GITEA_CUSTOM"] = str(home / "custom")
        log = home / "output"
        options = {"env": env, "cwd": home, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        options["stdout"] = started.enter_context(log.open("ab"))
        program = pinned.program("gitea")
        process = subprocess.Popen([program, "web"], **options)
        started.callback(process.wait)
        started.callback(process.kill)

        def answers():
            assert process.poll() is None, log.read_text()
            with contextlib.suppress(httpx.TransportError):
                return self.http.get("/api/healthz").is_success

        wait_for(answers, "Gitea to start", 120)
        owner = ["--username", OWNER, "--email", f"{OWNER}@example.invalid", "--password", PASSWORD]
        made = subprocess.run([program, "admin", "user", "create", "--admin", *owner], **options)
        assert made.returncode == 0, log.read_text()


class GiteaRepository(Repository):
    def call(self, method, path, /, **fields):
        return self.world.call(method, f"repos/{self.path}/{path}".rstrip("/"), **fields)

    def login_url(self, user=ME):
        return super().login_url(user).replace(self.world.url.partition("//")[2], self.world.back_door[7:])

    def await_branch(self, branch, commit):
        def is_there():
            answer = self.world.send("GET", f"repos/{self.path}/branches/{branch}")
            return answer.is_success and answer.json()["commit"]["id"] == commit and not self.call("GET", "")["empty"]

        wait_for(is_there, f"Gitea to take in {branch}")
        for pull in self._all("pulls?state=open"):
            if pull["head"]["label"] == branch and pull["head"]["repo"]["full_name"] == self.path:
                self._await_pull(pull["number"])

    def fork(self, *, by=ME):
        return GiteaRepository(self.world, self.call("POST", "forks", by=by, name=self.path.split("/")[1])["full_name"])

    def protect(self, branch="main", *, approvals=0, jobs=(), up_to_date=False):
        reviews = {"required_approvals": approvals, "block_on_rejected_reviews": bool(approvals)}
        checks = {"enable_status_check": bool(jobs), "status_check_contexts": list(jobs)}
        self.call(
            "POST", "branch_protections", rule_name=branch, block_on_outdated_branch=up_to_date, **reviews, **checks
        )

    def allow_methods(self, *methods):
        allowed = {"allow_merge_commits": "merge", "allow_squash_merge": "squash", "allow_rebase": "rebase"}
        others = {"allow_rebase_explicit": False, "allow_fast_forward_only_merge": False}
        switches = {name: method in methods for name, method in allowed.items()} | others
        self.call("PATCH", "", has_pull_requests=True, default_merge_style=methods[0], **switches)

    def open_issue(self, title, body="", *, by=TEAMMATE, labels=()):
        ids = [self.call("POST", "labels", name=name, color="#aabbcc")["id"] for name in labels]
        return self.call("POST", "issues", by=by, title=title, body=body, labels=ids)["number"]

    def comment_on_issue(self, number, text, *, by=TEAMMATE):
        self.call("POST", f"issues/{number}/comments", by=by, body=text)

    def open_pull(self, branch, title="By hand", body="", *, by=TEAMMATE, fork=None, base="main"):
        head = f"{fork.path.split('/')[0]}:{branch}" if fork else branch
        return self.call("POST", "pulls", by=by, head=head, base=base, title=title, body=body)["number"]

    def pulls(self):
        return [
            Pull(
                each["number"],
                "merged" if each["merged"] else each["state"],
                each["title"].removeprefix("WIP: "),
                each["body"],
                each["draft"],
                each["head"]["label"],
                each["head"]["sha"],
                each["base"]["ref"],
            )
            for each in sorted(self._all("pulls?state=all"), key=lambda each: each["number"])
        ]

    def report_job(self, commit, name, state, *, log="", description=""):
        """As an outside CI does. With a log, the status leads to a job of Gitea's own Actions, which has it."""
        url = ""
        if log:
            aside = self.world.scratch().init(WORKFLOW)
            aside.git("push", "--quiet", self.login_url(TEAMMATE), f"HEAD:refs/tags/{aside.path.name}")
            self.run_workflow(log, passed=state != "failed")
            job = wait_for(lambda: self.call("GET", f"statuses/{aside.git('rev-parse', 'HEAD')}"), "the job's status")
            url = job[0]["target_url"]
        self.call(
            "POST", f"statuses/{commit}", context=name, state=_STATES[state], description=description, target_url=url
        )

    def run_workflow(self, log, *, passed):
        """Plays a runner of Actions, for the next job that waits for one."""
        word = self.call("POST", "actions/runners/registration-token")["token"]
        runner = self._as_runner({}, "Register", name="runner", token=word, labels=["any"])["runner"]
        login = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task = wait_for(lambda: self._as_runner(login, "FetchTask").get("task"), "a job")["id"]
        now = "2026-01-01T00:00:00Z"
        rows = [{"time": now, "content": line} for line in log.splitlines()]
        self._as_runner(login, "UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
        result = "RESULT_SUCCESS" if passed else "RESULT_FAILURE"
        self._as_runner(login, "UpdateTask", state={"id": task, "result": result, "stoppedAt": now})

    def review(self, number, verdict="comment", text="", *, by=TEAMMATE, lines=()):
        self._await_pull(number)
        comments = [{"path": path, "new_position": line, "body": words} for path, line, words in lines]
        body = text or ("Please change this." if verdict == "request_changes" and not lines else "")
        self.call("POST", f"pulls/{number}/reviews", by=by, event=_VERDICTS[verdict], body=body, comments=comments)

    def comment(self, number, text, *, by=TEAMMATE):
        self.comment_on_issue(number, text, by=by)

    def remarks(self, number):
        reviews = self._all(f"pulls/{number}/reviews?")
        on_lines = [
            each for one in reviews for each in self.call("GET", f"pulls/{number}/reviews/{one['id']}/comments")
        ]
        written = [*self.call("GET", f"issues/{number}/comments"), *reviews, *on_lines]
        return [(each["user"]["login"], each["body"]) for each in written if each["body"]]

    def merge(self, number, method="merge", *, by=TEAMMATE):
        self._await_pull(number)

        def is_merged():
            answer = self.world.send("POST", f"repos/{self.path}/pulls/{number}/merge", by=by, Do=method)
            assert answer.is_success or "try again later" in answer.text, answer.text
            return answer.is_success

        wait_for(is_merged, "Gitea to find it mergeable")
        return self.call("GET", f"pulls/{number}")["merge_commit_sha"]

    def set_auto_merge(self, number, on=True):
        path = f"pulls/{number}/merge"
        if on:
            self._await_pull(number)
            self._await_mergeable(number)
            self.call("POST", path, by=TEAMMATE, Do="merge", merge_when_checks_succeed=True)
        else:
            self.call("DELETE", path, by=TEAMMATE)

    def close(self, number, *, by=TEAMMATE):
        self.call("PATCH", f"pulls/{number}", by=by, state="closed")

    def _await_pull(self, number):
        """Gitea moves a pull request's own ref some time after a push."""

        def has_followed():
            own = self.call("GET", f"git/refs/pull/{number}/head")[0]["object"]["sha"]
            return own == self.call("GET", f"pulls/{number}")["head"]["sha"]

        wait_for(has_followed, f"Gitea to bring #{number} up to date")

    def _await_mergeable(self, number):
        """Looks ever more seldom: under quick looks, Gitea can stay at checking it."""
        for seconds in (0.5, 1, 2, 4, 8, 16, 32):
            if self.call("GET", f"pulls/{number}")["mergeable"]:
                return
            time.sleep(seconds)
        raise AssertionError(f"Gitea never found #{number} mergeable")

    def _all(self, path):
        found, page = [], 1
        while rows := self.call("GET", f"{path}&limit=20&page={page}"):
            found, page = found + rows, page + 1
        return found

    def _as_runner(self, login, method, **fields):
        headers = {"Content-Type": "application/json", **login}
        path = f"/api/actions/runner.v1.RunnerService/{method}"
        answer = self.world.http.post(path, content=json.dumps(fields), headers=headers)
        assert answer.is_success, answer.text
        return answer.json()


class _Door(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Passage)
        self.port, self.requests, self.shut = port, 0, False
        self.counting = threading.Lock()
        self.interruption = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Passage(socketserver.BaseRequestHandler):
    def handle(self):
        door = self.server
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", door.port)) as inside,
            selectors.DefaultSelector() as selector,
        ):
            for one, other in ((self.request, inside), (inside, self.request)):
                one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(one, selectors.EVENT_READ, other)
            interruption = None
            while True:
                for key, _ in selector.select():
                    if not (data := key.fileobj.recv(1 << 16)) or door.shut:
                        return
                    if interruption and key.fileobj is inside:
                        (_, action, done), interruption = interruption, None
                        lost = action()
                        done.set()
                        if lost:
                            return
                    with door.counting:
                        door.requests += bool(re.match(rb"[A-Z]+ /api/", data))
                        if door.interruption and door.interruption[0].match(data):
                            interruption, door.interruption = door.interruption, None
                    key.data.sendall(data)
