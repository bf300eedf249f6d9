"""Many nodes in one process: the real link, spool and join, with no harnesses. Join codes come on stdin."""

import asyncio
import logging
import sys
from pathlib import Path

from truss_agent.app.link import Handlers, Link
from truss_agent.features.host.joining import join
from truss_agent.features.vitals.service import SLOW_SECONDS
from truss_agent.machine.credentials import Credentials
from truss_agent.machine.problems import Problems
from truss_agent.machine.spool.spool import Spool
from truss_api.home import Home
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SandboxSupport
from truss_api.v1.vitals_pb2 import Sample
from truss_link.job_pb2 import Renewal
from truss_link.node_pb2 import Event, HarnessReport

HARNESSES = [{"name": f"harness{number}", "available": True} for number in range(8)]


async def run_node(home):
    problems = Problems()
    spool = Spool(home.node / "spool.db", problems)
    link = Link(Credentials(home), spool, problems, SandboxSupport(levels=[SANDBOX_LEVEL_FILES]))
    spool.put(Event(node_started={}))
    handlers = Handlers(
        None, lambda scan: link.report(HarnessReport(scan_id=scan.id, harnesses=HARNESSES)), None, None, None
    )

    async def sample():
        while True:
            link.report_sample(Sample(cpu_percent=1, memory_used=1, memory_size=2))
            await asyncio.sleep(SLOW_SECONDS)

    await asyncio.gather(spool.run(), link.run(handlers, print), link.keep_renewing(Renewal), sample())


async def main(folder):
    homes = []
    for number, code in enumerate(sys.stdin.read().split()):
        homes.append(home := Home(folder / str(number)))
        home.create()
        await asyncio.to_thread(join, home, code)
    await asyncio.gather(*map(run_node, homes))


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # each node would tell of the hub's restart
    asyncio.run(main(Path(sys.argv[1])))
