"""Runs a check or a set-up command, and says how it went."""

import asyncio
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from truss_agent.machine.concurrency import any_set
from truss_agent.machine.processes.child import DEVNULL, STDOUT, Leader
from truss_agent.machine.processes.tree import ProcessTrees
from truss_api import limits
from truss_api.v1.task_pb2 import Evidence


async def run_command(
    trees: ProcessTrees, command: str, folder: Path, env: Mapping[str, str], seconds: float
) -> Evidence:
    """Whatever it leaves running ends with it."""
    child = Leader(trees.new())
    evidence = Evidence(command=command)
    output = bytearray()
    shell = shutil.which("bash", path=env.get("PATH")) or "/bin/sh"

    async def read() -> None:
        async for chunk in child.output():
            output.extend(chunk)
            excess = max(len(output) - limits.INLINE_BODY, 0)
            evidence.omitted += excess
            del output[:excess]

    start = time.monotonic()
    reading = None
    try:
        await child.start([shell, "-c", command], {**env, "PWD": str(folder)}, folder, stdin=DEVNULL, stderr=STDOUT)
        reading = asyncio.create_task(read())
        evidence.timed_out = not await any_set(child.exited, timeout=seconds)
        evidence.seconds = time.monotonic() - start
    finally:
        await child.end()
        if reading:
            await asyncio.wait([reading], timeout=1)
            reading.cancel()
    evidence.exit_code = -9 if child.status is None else child.status
    evidence.passed = evidence.exit_code == 0 and not evidence.timed_out
    evidence.output = output.decode(errors="replace")
    return evidence
