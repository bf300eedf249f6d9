"""Announces new entries. Each target has its own thread, so one that fails delays nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from truss_api.errors import Reason, TrussError
from truss_api.v1.feed_pb2 import Entry
from truss_api.v1.notification_pb2 import Target
from truss_server.core.auth.tokens import TOKENS
from truss_server.core.loops import Loops, Rounds
from truss_server.core.store.database import Database
from truss_server.core.store.table import Table
from truss_server.core.store.transaction import Transaction
from truss_server.extras.feed.rows import FEED
from truss_server.extras.notifications import senders
from truss_server.extras.notifications.senders import Notification
from truss_server.fleet.network.routes import Endpoints

# Time for a client that has the chat in view to mark its entry read.
GRACE = timedelta(seconds=2)
# More at once than this go as one summary.
_MOST_SINGLY = 3
_MOST_WAITING = 20

TARGETS = Table[Target]("targets", "target", Target.FromString, lambda _: {}, lambda _: [])


async def push_key(tx: Transaction) -> bytes:
    """The private key in PEM, made when first needed."""
    if not (pem := await tx.value("SELECT pem FROM push_key")):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        pem = ec.generate_private_key(ec.SECP256R1()).private_bytes(*form)
        await tx.execute("INSERT INTO push_key VALUES (?)", pem)
    return bytes(pem)


class Notifier:
    def __init__(self, database: Database, loops: Loops, endpoints: Endpoints) -> None:
        self._database = database
        self._loops = loops
        self._endpoints = endpoints
        self.entry_due = asyncio.Event()

    async def keep_announcing(self) -> Rounds:
        waiting: dict[str, set[asyncio.Task[str]]] = {}
        while True:
            self.entry_due.clear()
            entries, targets, more = await self._database.write_patiently(_take_due)
            for target in targets:
                under_way = waiting.setdefault(target.id, set())
                for notification in _words([entry for entry in entries if entry.occasion in target.occasions]):
                    if len(under_way) < _MOST_WAITING:
                        under_way.add(sending := self._loops.start(self.deliver(target, notification)))
                        sending.add_done_callback(under_way.discard)
            yield
            await (asyncio.sleep(GRACE.total_seconds() / 4) if more else self.entry_due.wait())

    async def deliver(self, target: Target, notification: Notification) -> str:
        """Returns why it failed, having noted that on the target."""
        failure = None
        thread = ThreadPoolExecutor(1, "notify")
        loop = asyncio.get_running_loop()
        try:
            if target.HasField("push"):
                await loop.run_in_executor(
                    thread, senders.by_push, target, notification, await self._database.write(push_key)
                )
            else:
                await loop.run_in_executor(
                    thread, senders.by_apprise, target, notification, target.link_base or self._endpoints.web_url
                )
        except TrussError as error:
            failure = error
        except Exception as error:
            failure = TrussError(Reason.NOT_DELIVERED, f"Sending failed with {type(error).__name__}.")
        finally:
            thread.shutdown(wait=False)

        async def note(tx: Transaction) -> None:
            if isinstance(failure, senders.SubscriptionGone):
                await tx.execute("DELETE FROM targets WHERE id = ?", target.id)
            elif known := await TARGETS.get(tx, target.id):
                known.failure = failure.message if failure else ""
                known.attempt_time.FromDatetime(tx.now)
                await TARGETS.save(tx, known)

        await self._database.write_patiently(note)
        return failure.message if failure else ""


async def live_targets(tx: Transaction) -> list[Target]:
    """A device whose token was revoked hears no more."""
    for target in await TARGETS.select(tx):
        if target.token_id and not await TOKENS.get(tx, target.token_id):
            await tx.execute("DELETE FROM targets WHERE id = ?", target.id)
    return await TARGETS.select(tx)


async def _take_due(tx: Transaction) -> tuple[list[Entry], list[Target], bool]:
    ripe = "due AND time <= ?", (tx.now - GRACE).timestamp()
    entries = [entry for entry in await FEED.select(tx, *ripe) if not (entry.read or entry.resolved or entry.dismissed)]
    await tx.execute(f"UPDATE feed SET due = 0 WHERE {ripe[0]}", ripe[1])
    for entry in entries:
        entry.announce_time.FromDatetime(tx.now)
        await FEED.save(tx, entry)
    return entries, await live_targets(tx), bool(await tx.value("SELECT 1 FROM feed WHERE due"))


def _words(entries: list[Entry]) -> list[Notification]:
    if len(entries) > _MOST_SINGLY:
        return [Notification("many", "Truss", f"{len(entries)} things need you.", "/inbox")]
    return [Notification(entry.id, entry.source or "Truss", entry.title, entry.link) for entry in entries]
