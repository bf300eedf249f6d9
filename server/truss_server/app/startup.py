"""Starting and stopping the hub, in order."""

import logging
import os
import socket
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from truss_api.channel import LOOPBACK, Target
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.home import Home, LineFile
from truss_api.v1.host_pb2 import HOST_STATE_JOINED, Host
from truss_api.v1.network_pb2 import UpdateNetworkRequest
from truss_api.v1.token_pb2 import ROLE_NODE, ROLE_OPERATOR, Token
from truss_server.app.hub import Hub, system_clock
from truss_server.app.network.listeners import STOP_SECONDS, cause_of, listen
from truss_server.app.services import descriptors, server_factory
from truss_server.app.web.bridge import Bridge
from truss_server.app.web.server import Web
from truss_server.board.board import settle
from truss_server.board.leases import keep_reconciled
from truss_server.board.upgrade import SQL_FUNCTIONS
from truss_server.chat.calls import exchanges
from truss_server.chat.grants.rows import remove_expired
from truss_server.chat.turns import holds
from truss_server.core.auth import tokens
from truss_server.core.auth.tokens import LOCAL_NODE_ID, LOCAL_OPERATOR_ID
from truss_server.core.loops import Rounds, every
from truss_server.core.store.database import Clock, Write
from truss_server.core.store.transaction import Transaction
from truss_server.core.store.upkeep import prune
from truss_server.extras.cost.limiting import advance_held
from truss_server.extras.feed import rows as feed
from truss_server.extras.metrics import Metrics
from truss_server.extras.pools.runners import keep_runners
from truss_server.extras.schedules import rules as schedules
from truss_server.extras.search.indexing import keep_indexed
from truss_server.extras.storage.erasing import erase_deleted
from truss_server.fleet.harnesses.keys import move_keys_out
from truss_server.fleet.hosts.links import record_heard
from truss_server.fleet.hosts.rows import HOSTS, find_host, mark_offline
from truss_server.fleet.network import settings

UPKEEP_SECONDS = 60
SCHEDULE_SECONDS = 5
ERASE_SECONDS = 5
HOLD_SECONDS = 5

log = logging.getLogger(__name__)


@asynccontextmanager
async def running_hub(
    home: Home,
    web_port: int,
    grpc_port: int,
    more_hosts: Collection[str] = (),
    clock: Clock = system_clock,
    network: UpdateNetworkRequest | None = None,
) -> AsyncIterator[Hub]:
    """The caller holds the home's lock."""
    tap_life = _tap_life()
    hub = Hub(home, clock)
    hub.endpoints.more_hosts = frozenset(name.lower() for name in more_hosts)
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(web_port, "--port"))
        hub.endpoints.web_port = listener.getsockname()[1]
        move_keys_out(hub.database.path, home)
        await stack.enter_async_context(hub.database.open(SQL_FUNCTIONS))
        await hub.database.write(_reconcile_hosts)
        await _hand_out_tokens(hub, home)
        if network and network.ListFields():
            await hub.database.write(lambda tx: settings.change(tx, network))

        new_server = server_factory(hub)
        server = new_server()
        if grpc_port:
            _listen(grpc_port, "--grpc-port").close()  # gRPC would not say why it cannot bind
        hub.endpoints.grpc_port = server.add_insecure_port(f"{LOOPBACK}:{grpc_port}")
        sandbox = stack.enter_context(_listen_as_before(home.sandbox_port, web_port and web_port + 2))
        hub.endpoints.sandbox_url = os.environ.get("TRUSS_SANDBOX_URL", "")
        hub.endpoints.sandbox_port = sandbox.getsockname()[1]
        stack.push_async_callback(hub.previews.listeners.close)
        await hub.previews.listeners.start(_listen_as_before(home.preview_port, web_port and web_port + 3))
        channel = await stack.enter_async_context(Target.parse(hub.endpoints.grpc_address).open())
        metrics = Metrics(hub.database, hub.keyring, hub.links, hub.problems)
        web = Web(Bridge(channel, descriptors(hub)), metrics, hub.endpoints)
        await stack.enter_async_context(web.serving(listener, sandbox))
        stack.push_async_callback(hub.listeners.close)
        await hub.listeners.start(web, new_server, hub.previews.listeners.refresh)
        await server.start()
        # Stopped before the web servers, which ends the streams that they would wait for.
        stack.push_async_callback(server.stop, STOP_SECONDS)
        stack.push_async_callback(_record_last_sightings, hub)
        stack.callback(hub.loops.cancel)
        for purpose, loop in _loops(hub, tap_life).items():
            hub.loops.keep(purpose, loop)

        home.sandbox_port.write(str(hub.endpoints.sandbox_port))
        home.preview_port.write(str(hub.endpoints.preview_port))
        home.web_url.write(hub.endpoints.web_url)
        home.grpc_address.write(hub.endpoints.grpc_address)
        log.info("The hub is at %s (gRPC: %s)", hub.endpoints.web_url, hub.endpoints.grpc_address)
        yield hub


def _listen(port: int, flag: str) -> socket.socket:
    try:
        return listen(LOOPBACK, port)
    except OSError as error:
        raise TrussError(
            Reason.PORT_TAKEN,
            f"Cannot listen on port {port}: {cause_of(error)}. Choose another with {flag} (0 picks a free one).",
        ) from error


def _listen_as_before(last_used: LineFile, usual: int) -> socket.socket:
    """On the port last used, which open pages still allow in their frames; or else on any."""
    last = last_used.read() or ""
    with suppress(TrussError, OverflowError):
        return _listen(int(last) if last.isdecimal() else usual, "")
    return _listen(0, "")


async def _reconcile_hosts(tx: Transaction) -> None:
    if not await HOSTS.select(tx, "local"):
        name = os.environ.get("TRUSS_HOST_NAME") or socket.gethostname().partition(".")[0] or "local"
        await HOSTS.save(tx, Host(id=new_id(), name=name, local=True, state=HOST_STATE_JOINED))
    for host in await HOSTS.select(tx, "online"):
        await mark_offline(tx, host)


async def _hand_out_tokens(hub: Hub, home: Home) -> None:
    """Gives this machine's `trussctl` and node their tokens, unless their files hold good ones."""
    async with hub.database.read() as db:
        await tokens.fill_keyring(db, hub.keyring)
        local = await find_host(db, "")

    async def hand_out(file: LineFile, token: Token) -> None:
        key = hub.keyring.look_up(file.read() or "")
        if key is None or key.token.id != token.id:
            file.write(await hub.database.write(lambda tx: tokens.issue(tx, token)))

    await hand_out(home.operator_token, Token(id=LOCAL_OPERATOR_ID, name="trussctl", role=ROLE_OPERATOR))
    await hand_out(
        home.node_token, Token(id=LOCAL_NODE_ID, name=f"node on {local.name}", role=ROLE_NODE, host_id=local.id)
    )


async def _record_sightings(hub: Hub, tx: Transaction) -> None:
    await tokens.record_uses(tx, hub.keyring)
    await record_heard(tx, hub.links)


async def _record_last_sightings(hub: Hub) -> None:
    with suppress(TrussError):  # a full disk must not keep the hub from stopping
        await hub.database.write(partial(_record_sightings, hub))


def _tap_life() -> timedelta:
    days = os.environ.get("TRUSS_TAP_DAYS", "").strip() or "14"
    if not (days.isdecimal() and len(days) < 6):
        raise TrussError(Reason.INVALID, f"TRUSS_TAP_DAYS must be a whole number of days, not {days!r}.")
    return timedelta(days=int(days))


def _loops(hub: Hub, tap_life: timedelta) -> dict[str, Callable[[], Rounds]]:
    """By their purposes. Each piece of upkeep is a loop of its own, so one that fails holds up no other."""
    database = hub.database

    def upkeep(write: Write[object]) -> Callable[[], Rounds]:
        return partial(every, UPKEEP_SECONDS, partial(database.write_patiently, write))

    return {
        "follow this machine's addresses": hub.listeners.keep_up,
        "follow previews": partial(hub.previews.known.keep_up, hub.previews.listeners.refresh),
        "close the ports of previews that have gone": partial(every, UPKEEP_SECONDS, hub.previews.listeners.refresh),
        "watch cards' leases": partial(keep_reconciled, database),
        "index chats for search": partial(keep_indexed, database),
        "send notifications": hub.notifier.keep_announcing,
        "tend the pools": partial(keep_runners, database, hub.loops, hub.endpoints),
        "sync with kanban boards": hub.kanban.keep_synced,
        "start and time second opinions": hub.opinions.keep_tending,
        "run schedules": partial(every, SCHEDULE_SECONDS, partial(schedules.run_each_due, database)),
        "erase deleted chats": partial(every, ERASE_SECONDS, partial(erase_deleted, database)),
        "note when hosts and devices were last heard": upkeep(partial(_record_sightings, hub)),
        "forget old requests and codes": upkeep(prune),
        "remove expired grants": upkeep(remove_expired),
        "remove old inbox entries": upkeep(feed.remove_old),
        "remove old tapped calls": upkeep(lambda tx: exchanges.prune(tx, tap_life)),
        "send prompts that a budget held": upkeep(advance_held),
        "send prompts that nobody edits any more": partial(
            every, HOLD_SECONDS, partial(database.write_patiently, holds.end_lapsed)
        ),
        "start queued cards": upkeep(settle),
    }
