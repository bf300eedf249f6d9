"""A TCP relay on loopback, to stand between a node and its hub and fail as a network does."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, target, listen=("127.0.0.1", 0)):
        host, _, port = target.rpartition(":")
        self._target = (host, int(port))
        self._listener = socket.create_server(listen)
        self.address = f"{listen[0]}:{self._listener.getsockname()[1]}"
        self._sockets = []
        self._lock = threading.Lock()
        self._down = False
        # "up" is from the node. What goes in these directions is thrown away.
        self._losing = set()
        # While it is clear, all is held back and nothing lost.
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def lose(self, direction):
        """Until the next cut."""
        self._losing.add(direction)

    def cut(self):
        with self._lock:
            self._down = True
            for end in self._sockets:
                _close(end)
            self._sockets = []

    def restore(self):
        self._losing, self._down = set(), False

    def close(self):
        self.cut()
        _close(self._listener)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                with self._lock:
                    far = socket.socket(socket.AF_INET6 if ":" in self._target[0] else socket.AF_INET)
                    if self._down or far.connect_ex(self._target):
                        _close(near)
                        _close(far)
                        continue
                    self._sockets += [near, far]
                for ends in ((near, far, "up"), (far, near, "down")):
                    threading.Thread(target=self._pump, args=(*ends, self._losing), daemon=True).start()

    def _pump(self, source, sink, direction, losing):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.flowing.wait()
                if direction not in losing:
                    sink.sendall(data)
        _close(sink)


def _close(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
