"""How soon the bundled agent is ready, and what it holds."""

import contextlib
import subprocess
import time
from statistics import median

from tests.bench._figures import Figure, milliseconds, resident_mb
from tests.harnesses.rigs.mm import MmRig
from tests.mm.client import Client
from tests.support.scripted_model import ScriptedModel
from tests.support.stack import SCRIPTS

RUNS = 7


def run(stack):
    def show_help():
        subprocess.run([SCRIPTS / "mm", "--help"], env=stack.env, stdout=subprocess.DEVNULL, check=True)

    yield Figure("`mm --help`, median", median(milliseconds(show_help) for _ in range(RUNS)), "ms", under=300)
    times, sizes = [], []
    with ScriptedModel() as model:
        MmRig(stack, model)
        for _ in range(RUNS):
            start = time.perf_counter()
            with contextlib.closing(Client(stack, model)) as client:
                client.open()
                times.append((time.perf_counter() - start) * 1000)
                sizes.append(resident_mb(client.process))
    yield Figure("from its start to an open ACP session, median", median(times), "ms", under=2500)
    yield Figure("memory then, most", max(sizes), "MB", under=130)
