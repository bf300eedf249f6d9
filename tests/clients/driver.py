"""Running `trussctl` as a script does, in the background, or at a terminal."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

import pexpect

from tests.support.stack import SCRIPTS
from tests.support.waiting import wait_for


class Job:
    def __init__(self, process, folder):
        self.process = process
        self._folder = folder

    @property
    def stdout(self):
        return (self._folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self._folder / "stderr").read_text()

    def wait_to_say(self, text):
        """On either stream."""

        def has_said():
            ended = self.process.poll() is not None
            said = text in self.stdout + self.stderr
            assert said or not ended, f"it exited without saying {text!r}:\n{self.stderr}"
            return said

        wait_for(has_said, repr(text), 120)

    def wait(self):
        return self.process.wait(120)


class Driver(contextlib.ExitStack):
    def __init__(self, stack, folder):
        super().__init__()
        self.stack = stack
        self.folder = folder

    @property
    def api(self):
        return self.stack.api

    def __call__(self, *args, **options):
        return self.stack.trussctl(*args, cwd=self.folder, **options)

    def out(self, *args, **options):
        return self(*args, **options).stdout.strip()

    def json(self, *args):
        return [json.loads(line) for line in self.out(*args, "--json").splitlines()]

    def refusal(self, *args, status=1, **options):
        """Its stderr, having checked that it failed as the command contract says."""
        done = self(*args, check=False, **options)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        assert 1 <= len(done.stderr.splitlines()) <= 2, done.stderr
        assert "Unexpected" not in done.stderr
        return done.stderr

    def start(self, *args):
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            process = subprocess.Popen([SCRIPTS / "trussctl", *args], env=self.stack.env, cwd=self.folder, **streams)
        self.callback(process.wait)
        self.callback(process.kill)
        return Job(process, folder)

    def terminal(self, *args, columns=100, env=None):
        child = pexpect.spawn(
            str(SCRIPTS / "trussctl"),
            list(args),
            env=self.stack.env | {"TERM": "xterm", "NO_COLOR": "1"} | (env or {}),
            cwd=self.folder,
            encoding="utf-8",
            timeout=120,
            dimensions=(40, columns),
        )
        self.callback(child.close)
        return child

    def begin(self, prompt, **fields):
        """A turn in a new session of the fake agent, started through the API."""
        session = self.api.CreateSession(harness="fake", folder=str(self.folder), **fields).session
        return self.api.SendPrompt(session_id=session.id, text=prompt).turn

    def sessions(self):
        """Those in this test's folder."""
        sessions = self.api.ListSessions(page_size=1000, include_archived=True).sessions
        return [session for session in sessions if session.folder == str(self.folder)]

    def approval(self):
        """The open approval of this test's latest session, once there is one."""
        return self.api.wait_approval(wait_for(self.sessions, "a session")[0].id)


def exit_status(child):
    """Of a command at a terminal. The rest of its output is then in `child.before`."""
    child.expect(pexpect.EOF)
    return child.wait()
