"""Tells nodes what operators have defined, and has them look for harnesses again."""

import asyncio

from truss_server.core.store.database import Database
from truss_server.fleet.forges.rows import all_forges
from truss_server.fleet.harnesses.rows import definitions
from truss_server.fleet.hosts.links import Link, Links


async def scan(database: Database, link: Link) -> None:
    """Returns once the node's report is stored."""
    async with link.scan_order, database.read() as db:
        report = link.scan(await definitions(db), await all_forges(db))
    await report


async def scan_all(database: Database, links: Links) -> None:
    """A host that leaves or is slow is not waited for: it scans again whenever it links."""
    await asyncio.gather(*(scan(database, link) for link in links.all()), return_exceptions=True)
