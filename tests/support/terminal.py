"""A person at a terminal: a keyboard, and a screen that goes on from its offset after any cut."""

import re
import threading
import uuid

import grpc

from tests.support.waiting import wait_for
from truss_api.v1.watch_pb2 import TOPIC_TERMINAL_OUTPUT

SHELL = ["bash", "--noprofile", "--norc"]


class Screen:
    """Reads through ReadTerminal, or as a browser does through Watch."""

    def __init__(self, api, terminal_id, watch=False, offset=0):
        # Each TerminalOutput that has come.
        self.outputs = []
        self.offset = offset
        self.changed = threading.Event()
        self._api = api
        self._terminal_id = terminal_id
        self._watch = watch
        self._call = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    @property
    def ended(self):
        return any(output.ended for output in self.outputs)

    def text(self):
        return b"".join(output.data for output in self.outputs).decode(errors="replace")

    def wait(self, pattern, timeout=60):
        return wait_for(lambda: re.search(pattern, self.text()), f"the terminal to show {pattern!r}", timeout)

    def close(self):
        self._closed.set()
        while self._thread.is_alive():
            if self._call:
                self._call.cancel()
            self._thread.join(0.05)

    def _follow(self):
        while not self.ended and not self._closed.is_set():
            try:
                for output in self._read():
                    self.outputs.append(output)
                    self.offset = output.offset + len(output.data)
                    self.changed.set()
            except grpc.RpcError:
                self._closed.wait(0.05)

    def _read(self):
        request = {"terminal_id": self._terminal_id, "offset": self.offset}
        if not self._watch:
            self._call = self._api.ReadTerminal(**request, timeout=None)
            return (response.output for response in self._call)
        self._call = self._api.Watch(interests=[{"topic": TOPIC_TERMINAL_OUTPUT, "terminal": request}], timeout=None)
        return (update.output for response in self._call for update in response.updates)


class Console:
    """Opens a terminal, by default on a shell that reads no start-up files."""

    def __init__(self, api, command=SHELL, watch=False, **fields):
        self.api = api
        self.id = api.OpenTerminal(command=command, **fields).terminal.id
        self.screens = []
        self.screen = self.share(watch)
        self._writer_id = uuid.uuid4().hex
        self._sent = 0

    def share(self, watch=False, offset=0):
        self.screens.append(Screen(self.api, self.id, watch, offset))
        return self.screens[-1]

    def type(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        self.api.WriteTerminal(terminal_id=self.id, writer_id=self._writer_id, offset=self._sent, data=data)
        self._sent += len(data)

    def ask(self, words, timeout=60):
        """What the shell expands the words to."""
        mark = uuid.uuid4().hex[:8]
        self.type(f'printf "%s<%s>\\n" {mark} "{words}"\r')
        return self.screen.wait(f"{mark}<(.*)>", timeout)[1]

    def leave_child(self):
        """Orphans a process that has its own session and ignores SIGHUP and SIGTERM. Gives its pid."""
        mark = uuid.uuid4().hex[:8]
        self.type(f"""(setsid sh -c 'trap "" HUP TERM; echo {mark}=$$.; exec sleep 600' &)\r""")
        return int(self.screen.wait(rf"{mark}=(\d+)\.")[1])

    def row(self):
        return next((row for row in self.api.ListTerminals().terminals if row.id == self.id), None)

    def close_screens(self):
        for screen in self.screens:
            screen.close()
