"""What can go wrong. Each fault lasts a seeded time and then passes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.faults.baits import Baits
from tests.faults.chat import LOGS
from tests.faults.relayed import RelayedStack
from tests.faults.test_storage import filled
from tests.support.forges.project import give_login
from truss_api.home import Home
from truss_api.v1.watch_pb2 import TOPIC_TRANSCRIPT


class FaultyStack(RelayedStack):
    """Needs a mount namespace: its hub and node each keep their state on a small filesystem."""

    def __init__(self, root, dice, world):
        super().__init__(root)
        # The hub's home is then in the usual place, which is hidden though the node has another.
        self.env["XDG_DATA_HOME"] = str(root)
        self.env["TRUSS_SANDBOX_WRITE"] = f"{self.project}:{root / LOGS}"
        (root / LOGS).mkdir()
        self.baits = Baits(self)
        self.dice = dice
        self.world = world
        self.env["TRUSS_POLL_SECONDS"] = "0.5"
        give_login(self, world)
        self._offset = root / "clock"
        self._offset.write_text("0")
        self.disks = self.home.hub, Home(root / "node-home").node
        for folder in self.disks:
            folder.mkdir(parents=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m,mode=700", "scratch", folder], check=True)

    def command_of(self, program):
        if program == "truss-hub":
            return [Path(sys.executable), "-I", Path(__file__).with_name("stepped_hub.py"), self._offset]
        return super().command_of(program)

    def close(self):
        super().close()
        self.baits.close()
        for folder in self.disks:
            subprocess.run(["umount", "--lazy", folder], check=True)

    def a_while(self):
        time.sleep(self.dice.uniform(0, 0.5))

    # Those that a turn outlives. Each is given a chat that is streaming.

    def hub_killed(self, _):
        self.kill_hub()
        self.start_hub()

    def link_cut(self, chat):
        self.relay.lose(self.dice.choice(["up", "down"]))
        self.a_while()
        self.relay.cut()
        chat.watcher.cut()
        self.relay.restore()

    def link_stalled(self, _):
        self.relay.flowing.clear()
        self.a_while()
        self.relay.flowing.set()

    def daemon_frozen(self, _):
        process = self.dice.choice([self.hub, self.node])
        process.send_signal(signal.SIGSTOP)
        self.a_while()
        process.send_signal(signal.SIGCONT)

    def reader_stalled(self, chat):
        """It reads nothing until the round is over."""
        return self.api.Watch(interests=[{"topic": TOPIC_TRANSCRIPT, "session_id": chat.id}]).cancel

    def disk_filled(self, _):
        with filled(self.dice.choice(self.disks)):
            self.a_while()

    def forge_down(self, _):
        self.world.down()
        self.a_while()
        self.world.up()

    def clock_stepped(self, _):
        step = self.dice.choice([-3600, -5, 90, 600, 3600])
        (staged := self._offset.with_suffix(".new")).write_text(str(int(self._offset.read_text()) + step))
        staged.replace(self._offset)

    # Those that interrupt it.

    def harness_killed(self, chat):
        os.kill(chat.pids()[-1], signal.SIGKILL)

    def node_killed(self, _):
        self.kill_node()
        self.start_node()


PASSING = (
    *("hub_killed", "link_cut", "link_stalled", "daemon_frozen"),
    *("reader_stalled", "disk_filled", "forge_down", "clock_stepped"),
)
LETHAL = ("harness_killed", "node_killed")
