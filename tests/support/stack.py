"""A real hub and node, as processes, in a scratch home with a scrubbed environment."""

import contextlib
import functools
import importlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import grpc
import psutil
from google.protobuf.message_factory import GetMessageClass

import truss_link
from tests.support.waiting import wait_for
from truss_api import v1
from truss_api.channel import CLIENT_OPTIONS, bearer
from truss_api.errors import TrussError
from truss_api.home import Home
from truss_api.states import UNFINISHED_TURN_STATES

SCRIPTS = Path(sys.executable).parent
# All that a harness finds on its PATH besides what a test adds, so that no harness on this machine is ever started.
SYSTEM_TOOLS = (
    *("awk", "basename", "bash", "bwrap", "cat", "chmod", "cp", "cut", "date", "dirname", "echo", "env", "false"),
    *("find", "git", "grep", "head", "id", "ls", "mkdir", "mktemp", "mv", "printf", "ps", "pwd", "readlink", "rm"),
    *("sed", "seq", "setsid", "sh", "sleep", "sort", "stty", "tail", "tee", "touch", "tr", "true", "uname", "wc"),
    *("df", "git-crypt", "git-lfs", "ln", "which", "xargs", "yes"),
)
PROTOS = sorted(
    f"{package.__name__}.{path.stem}"
    for package in (v1, truss_link)
    for path in Path(package.__file__).parent.glob("*.proto")
)


class Api:
    """Every RPC as a blocking method that takes the request's fields: `api.GetSession(session_id=…)`.

    A refusal raises TrussError. A streaming RPC returns gRPC's iterator.
    """

    def __init__(self, address, token):
        self.channel = grpc.insecure_channel(address, CLIENT_OPTIONS)
        self._metadata = bearer(token) if token else ()
        for name in PROTOS:
            messages = importlib.import_module(f"{name}_pb2")
            stubs = importlib.import_module(f"{name}_pb2_grpc")
            for service in messages.DESCRIPTOR.services_by_name.values():
                stub = getattr(stubs, f"{service.name}Stub")(self.channel)
                for method in service.methods:
                    request_type = GetMessageClass(method.input_type)
                    setattr(self, method.name, functools.partial(self._call, getattr(stub, method.name), request_type))

    def _call(self, method, request_type, /, timeout=120, **fields):
        try:
            return method(request_type(**fields), metadata=self._metadata, timeout=timeout, wait_for_ready=True)
        except grpc.RpcError as error:
            raise TrussError.from_rpc(error) from None

    def items(self, session_id):
        """The whole transcript, with each item's text in full."""
        items, token = [], ""
        while True:
            page = self.ListItems(session_id=session_id, page_size=1000, page_token=token)
            items += page.items
            if not (token := page.next_page_token):
                break
        for item in items:
            if item.text_size > len(item.text.encode()):
                pieces = self.ReadItemText(session_id=session_id, item_id=item.id)
                item.text = b"".join(piece.data for piece in pieces).decode()
        return items

    def turn(self, turn):
        """The present state of a turn."""
        return next(t for t in self.ListTurns(session_id=turn.session_id, page_size=1000).turns if t.id == turn.id)

    def wait_turn(self, turn, timeout=120):
        """The turn, once it has ended."""
        wait_for(lambda: self.turn(turn).state not in UNFINISHED_TURN_STATES, "the turn to end", timeout)
        return self.turn(turn)

    def wait_approval(self, session_id, timeout=120):
        """The session's oldest open approval, once there is one."""
        return wait_for(lambda: self.ListApprovals(session_id=session_id).approvals, "an approval", timeout)[0]


class Stack:
    """Starts nothing until asked. `close` ends every process that runs on its home, however it was started."""

    # Agents may write here too, where tests keep the files through which they watch them. Each run sets it.
    scratch = None
    # Where Truss's programs are.
    scripts = SCRIPTS

    def __init__(self, root: Path, *, strict=False):
        """With `strict`, agents may write only what they may by default."""
        self.root = root
        self.home = Home(root / "truss")
        self.user_home = root / "home"
        self.project = root / "project"
        self.bin = root / "bin"
        for folder in (self.user_home, self.project, self.bin):
            folder.mkdir(parents=True)
        for tool in SYSTEM_TOOLS:
            if path := shutil.which(tool):
                (self.bin / tool).symlink_to(path)
        self.env = {
            "HOME": str(self.user_home),
            "PATH": str(self.bin),
            "LANG": "C.UTF-8",
            "TRUSS_HOME": str(self.home.root),
            # Set, even to nothing, it takes the place of the login shell's PATH and the usual install folders.
            "TRUSS_HARNESS_PATH": "",
            # mm is on every host. Until a test sets this key, it calls no server, not even on its usual port.
            "AGENT_API_KEY_ENV": "MM_TEST_KEY",
        }
        if not strict:
            self.env["TRUSS_SANDBOX_WRITE"] = str(self.scratch or root)
        self.hub = self.node = None
        self._apis = []

    def link(self, tool, path=None):
        """Puts one more program on the PATH."""
        if not (self.bin / tool).exists():
            (self.bin / tool).symlink_to(path or shutil.which(tool))

    def start(self):
        self.start_hub()
        self.start_node()
        return self

    def start_hub(self):
        """On free ports at first, and on the same ones after that."""
        ports = [] if self.home.grpc_address.read() else ["--port", "0", "--grpc-port", "0"]
        self.hub = self._spawn("truss-hub", *ports)
        wait_for(lambda: self._alive(self.hub) and self.home.grpc_address.read(), "the hub's address")
        self.api = self.connect(self.home.operator_token.read())
        self.api.GetStatus()

    def start_node(self, **env):
        self.node = self._spawn("truss-node", env=env)
        wait_for(lambda: self._alive(self.node) and self.api.GetStatus().node_pid == self.node.pid, "the node to link")

    def kill_hub(self):
        self.hub.kill()
        self.hub.wait()

    def kill_node(self):
        self.node.kill()
        self.node.wait()

    def connect(self, token):
        self._apis.append(Api(self.home.grpc_address.read(), token))
        return self._apis[-1]

    def trussctl(self, *args, check=True, env=None, **options):
        options = {"cwd": self.project, "timeout": 120, "input": "", "capture_output": True, **options}
        command = [self.scripts / "trussctl", *args]
        done = subprocess.run(command, env=self.env | (env or {}), text=True, **options)
        assert not check or done.returncode == 0, f"trussctl {args} exited {done.returncode}: {done.stderr}"
        return done

    def output(self):
        """All that the hub and node have logged."""
        paths = [*self.root.glob("*.out"), *self.home.logs.glob("*")]
        return "\n".join(f"--- {path.name}\n{path.read_text(errors='replace')}" for path in paths)

    def close(self):
        for api in self._apis:
            api.channel.close()
        for lock in (self.home.node_lock, self.home.hub_lock):
            if pid := lock.holder():
                _end(pid)
        for process in (self.node, self.hub):
            if process:
                process.kill()
                process.wait()

    def command_of(self, program):
        return [self.scripts / program]

    def _spawn(self, program, *args, env=None):
        with (self.root / f"{program}.out").open("ab") as output:
            return subprocess.Popen(
                [*self.command_of(program), *args],
                env=self.env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _alive(self, process):
        assert process.poll() is None, f"{process.args[0].name} exited {process.returncode}\n{self.output()}"
        return True


def _end(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.send_signal(signal.SIGCONT)
        process.terminate()
        wait_for(lambda: process.status() == psutil.STATUS_ZOMBIE, f"pid {pid} to stop")
