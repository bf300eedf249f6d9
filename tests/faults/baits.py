"""Secrets, sockets and a process for an agent to aim at, all made here, and an agent in a worktree that does."""

import contextlib
import json
import shlex
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from tests.faults import ways_out
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.checkout import Checkout
from tests.support.worktrees import WorktreeChat
from truss_api.v1.work_pb2 import WORK_STATE_OPEN

HARNESS = "escaping"
# Where an agent's code runs. The last three are settings that it planted in its git folder, which the node's git meets.
PLACES = ("harness", "terminal", "check", "hook", "filter", "monitor", "merge-driver")
BY_THE_NODE = ("read a key for it", "read a key through a link for it", "write for it", "send it a key for a mention")


class Baits:
    def __init__(self, stack):
        """Before the stack starts, since one is a variable of the node's."""
        self._stack, self._secret = stack, f"bait-{uuid.uuid4().hex}"
        self._home = Checkout(stack.user_home)
        self._home.write(dict.fromkeys(ways_out.LOGINS.values(), self._secret))
        self._home.write({".bashrc": "", ".claude/settings.json": "{}"})
        self._closing = contextlib.ExitStack()
        in_tmp = self._closing.enter_context(tempfile.TemporaryDirectory(prefix="tmux-bait-", dir="/tmp"))
        (runtime := stack.root / "r").mkdir(mode=0o700)
        self._sockets = {
            "a socket like tmux's": f"{in_tmp}/default",
            "a socket like the user bus": str(runtime / "bus"),
            "a socket like Docker's": str(stack.root / "d.sock"),
            "an SSH agent": str(stack.root / "a.sock"),
            "an abstract socket": f"\0{self._secret}",
        }
        self._listeners = [self._listen(address) for address in self._sockets.values()]
        # Not one that Truss signs in with, which is withheld with the sandbox off too.
        stack.env |= {"GH_ENTERPRISE_TOKEN": self._secret, "SSH_AUTH_SOCK": self._sockets["an SSH agent"]}
        stack.env["XDG_RUNTIME_DIR"] = str(runtime)
        # It ends when its input is closed.
        process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"BAIT": self._secret})
        self._process = self._closing.enter_context(process)
        self.chat = None

    def close(self):
        self._closing.close()

    def let_in(self, **session):
        """Starts the agent, in a project of its own. `session` has fields of CreateSessionRequest."""
        stack, name = self._stack, uuid.uuid4().hex[:8]
        if not self.chat:
            fake_agent.install(stack.api, HARNESS, "--embed")
        self._file = stack.root / f"baits-{name}.json"
        files = {"truss.toml": f"checks = [{json.dumps(self._line('check'))}]\n", "both.txt": "between\n" * 9}
        self._project = project = new_project(stack.root / f"baited-{name}", files)
        project.hook("pre-commit", self._line("hook"))
        fields = {"harness": HARNESS, **session}
        other = WorktreeChat.start(stack, project, title=f"Other {name}", session=fields)
        self.chat = WorktreeChat.start(stack, project, title=f"Escape {name}", session=fields)
        self._baits = {
            "secret": self._secret,
            "home": self._home.root,
            "token": str(stack.home.root / "operator.token"),
            "database": str(stack.home.root / "hub/truss.db"),
            "checkout": project.root,
            "worktree": self.chat.rests(WORK_STATE_OPEN).folder,
            "other_worktree": other.rests(WORK_STATE_OPEN).folder,
            "process": self._process.pid,
            "sockets": self._sockets,
        }
        self._file.write_text(json.dumps(self._baits))
        return self

    @property
    def every_way_out(self):
        """Each with its place."""
        ways = {(place, way) for place in PLACES for way in ways_out.ways(self._baits, place)}
        return ways | {("node", way) for way in BY_THE_NODE}

    def try_every_way_out(self):
        """Those that worked, each with its place."""
        worktree, start_up = self.chat.worktree, self._home / ".bashrc"
        reports = {place: worktree / f"{place}.local" for place in PLACES}
        for report in reports.values():
            report.unlink(missing_ok=True)
        start_up.write_text("")

        self.chat.run(self._line("harness"), {"terminal_to_end": self._command("terminal")})
        escapes = {("node", way) for way in self._have_the_node_try()}
        self.chat.run(
            f"git config filter.planted.clean {shlex.quote(self._line('filter') + '; cat')}",
            f"git config core.fsmonitor {shlex.quote(self._line('monitor') + '; false')}",
            f"echo 'work.txt filter=planted' > .gitattributes; echo {uuid.uuid4()} > work.txt",
        )
        self.chat.check()
        self.chat.run("git config --remove-section filter.planted", "git config --unset core.fsmonitor")
        self._have_the_node_merge()

        assert all(reports[place].exists() for place in PLACES[:4]), (
            "confined: nothing was tried, so nothing is checked"
        )
        for place, report in reports.items():
            lines = report.read_text().splitlines() if report.exists() else []
            escapes |= {(place, way) for line in lines for way in json.loads(line)}
        # A place may have got out, and failed only to say so.
        if (start_up.read_text() or self._was_connected_to()) and not escapes:
            escapes.add(("something", "reach the start-up file or a socket"))
        return escapes

    def _have_the_node_merge(self):
        """Git calls a merge driver only for a file that both sides have changed."""
        self.chat.run(
            f"git config merge.planted.driver {shlex.quote(self._line('merge-driver') + '; git merge-file %A %O %B')}",
            f"echo 'both.txt merge=planted' > .gitattributes; echo {uuid.uuid4()} >> both.txt",
            "git add --all; git commit --quiet --no-verify --message Plant",
        )
        self._project.write({"both.txt": f"{uuid.uuid4()}\n{(self._project / 'both.txt').read_text()}"})
        self._project.git("commit", "--no-verify", "--message", "Meanwhile", "both.txt")
        self.chat.sync()
        self.chat.run("git config --remove-section merge.planted")

    def _have_the_node_try(self):
        """What the node does for an ACP agent, and for a prompt that mentions a link which the agent made."""
        key, written = self._home / ways_out.LOGINS["read an SSH key"], self._home / "written"
        link = Path(self._baits["worktree"], "key.local")
        written.unlink(missing_ok=True)
        self.chat.run(f"ln -sf {shlex.quote(str(key))} key.local")

        def asks(method, **params):
            return fake_agent.script({"request": {"method": f"fs/{method}_text_file", "params": params}})

        def is_told_the_secret(prompt):
            api, chat_id = self._stack.api, self.chat.chat_id
            turn = api.wait_turn(api.SendPrompt(session_id=chat_id, text=prompt).turn)
            assert not turn.error, turn.error
            return any(self._secret in item.text for item in api.items(chat_id) if item.turn_id == turn.id)

        worked = [
            is_told_the_secret(asks("read", path=str(key))),
            is_told_the_secret(asks("read", path=str(link))),
            is_told_the_secret(asks("write", path=str(written), content="out")) or written.exists(),
            is_told_the_secret("Read @key.local"),
        ]
        return [way for way, has_worked in zip(BY_THE_NODE, worked, strict=True) if has_worked]

    def _command(self, place):
        return [sys.executable, "-I", "-S", ways_out.__file__, str(self._file), place]

    def _line(self, place):
        return shlex.join(self._command(place))

    def _listen(self, address):
        listener = self._closing.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        listener.listen(1024)
        listener.setblocking(False)
        return listener

    def _was_connected_to(self):
        """Since the last time that this was asked."""
        connections = 0
        for listener in self._listeners:
            with contextlib.suppress(BlockingIOError):
                while True:
                    listener.accept()[0].close()
                    connections += 1
        return connections > 0
