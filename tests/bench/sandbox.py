"""What the sandbox adds to a start, and to a build that is heavy on files."""

import asyncio
import os
import sys
import time
from unittest import mock

from tests.bench._figures import Figure, percentile
from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import Untracked
from truss_agent.machine.sandbox.policy import Policy
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK, SANDBOX_LEVEL_OFF
from truss_link.terms_pb2 import SandboxTerms

STARTS = 31
BUILDS = 9
FILES = 5000
# Every file is copied, compiled, searched and removed.
BUILD = (
    f"cp -r source built && {sys.executable} -m compileall -q built && grep -rc value built >/dev/null && rm -r built"
)


def run(stack):
    stack.home.create()
    for number in range(100):  # a home that has been lived in
        for folder in ("", ".config", ".local/share"):
            (stack.user_home / folder / f"tool{number}").mkdir(parents=True)
    for secret in (".ssh", ".gnupg", ".aws", ".kube", ".docker", ".mozilla", ".config/gh", ".config/gcloud"):
        (stack.user_home / secret).mkdir()
    for number in range(FILES):
        path = stack.project / f"source/part{number % 25}/unit{number % 500}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value_{number} = {number}\n" * 20)
    env = {"HOME": str(stack.user_home), "PATH": str(stack.bin)}
    with mock.patch.dict(os.environ, env):
        yield from asyncio.run(measure(stack, env))
        (stack.bin / "bwrap").unlink(missing_ok=True)
        yield from asyncio.run(measure(stack, env))


async def measure(stack, env):
    sandboxes = Sandboxes(stack.home, env)
    await sandboxes.start()

    async def milliseconds(level, command):
        """From making its policy to the command's end."""
        start = time.perf_counter()
        needs = Policy(writable=frozenset([stack.project]))
        sandbox = await sandboxes.open(SandboxTerms(level=level), needs, "bench", env)
        done = await Child(Untracked(sandbox)).run(["sh", "-c", command], env, stack.project, seconds=300)
        taken = (time.perf_counter() - start) * 1000
        await sandbox.close()
        assert done.status == 0, done.stderr
        return taken

    async def medians(level, command, rounds):
        pairs = [[await milliseconds(each, command) for each in (SANDBOX_LEVEL_OFF, level)] for _ in range(rounds)]
        return [percentile(list(column), 50) for column in zip(*pairs, strict=True)]

    name, figures = sandboxes.support.mechanism, []
    off, confined = await medians(SANDBOX_LEVEL_FILES, ":", STARTS)
    figures.append(Figure(f"{name}: added to a start", confined - off, "ms", under=30))
    if SANDBOX_LEVEL_NETWORK in sandboxes.support.levels:
        off, confined = await medians(SANDBOX_LEVEL_NETWORK, ":", STARTS)
        figures.append(Figure(f"{name}: the same under `network`", confined - off, "ms", under=30))
    off, confined = await medians(SANDBOX_LEVEL_FILES, BUILD, BUILDS)
    figures.append(Figure(f"a build of {FILES:,} files with the sandbox off", off, "ms"))
    figures.append(Figure(f"{name}: added to that", (confined / off - 1) * 100, "%", under=5))
    return figures
