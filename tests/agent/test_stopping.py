import subprocess
import sys

STOPS_AS_A_PROCESS_STARTS = """
import asyncio
from pathlib import Path
from truss_agent.machine.concurrency import cancel_all_others
from truss_agent.machine.git.runner import Git

async def main():
    starting = asyncio.create_task(Git(Path("/")).run("version"))
    await asyncio.sleep(0)
    await cancel_all_others(0.1)
    print(starting.cancelled())

asyncio.run(main())
"""


def test_the_node_stops_even_if_it_is_starting_a_process_just_then():
    done = subprocess.run([sys.executable, "-c", STOPS_AS_A_PROCESS_STARTS], capture_output=True, timeout=60)
    assert done.stdout == b"True\n", done.stderr
