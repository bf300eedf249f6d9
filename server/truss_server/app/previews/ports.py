"""Which of the hub's ports is which preview's, on routes that have one name for them all."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction


@dataclass(frozen=True)
class Holder:
    preview_id: str
    # It is reached through `tailscale serve`, which takes its port on the tailnet's address for itself.
    on_tailscale: bool


class Ports:
    """A browser keeps storage by origin, so a port goes to a second preview only once every port has had one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Those that were given out longest ago come first.
        self.holders: dict[int, Holder] = {}
        # Those that `tailscale serve` has been told to offer.
        self.served: set[int] = set()

    async def read(self) -> None:
        async with self._database.read() as db:
            rows = await db.rows("SELECT * FROM preview_ports ORDER BY give_time")
        self.holders = {row["port"]: Holder(row["preview_id"], bool(row["on_tailscale"])) for row in rows}
        self.served = {row["port"] for row in rows if row["served"]}

    def candidates(self, holder: Holder, allowed: range, in_use: Container[str]) -> Iterator[int]:
        """The best first: its own, new ones, and last those of previews that are not `in_use`."""
        given = [(port, each) for port, each in self.holders.items() if port in allowed]
        yield from (port for port, each in reversed(given) if each == holder)
        yield from (port for port in allowed if port not in self.holders)
        yield from (port for port, each in given if each != holder and each.preview_id not in in_use)

    async def give(self, port: int, holder: Holder) -> None:
        async def save(tx: Transaction) -> None:
            await tx.execute(
                "REPLACE INTO preview_ports VALUES (?, ?, ?, ?, ?)",
                *(port, holder.preview_id, holder.on_tailscale, port in self.served, tx.now.timestamp()),
            )

        await self._database.write(save)
        self.holders.pop(port, None)
        self.holders[port] = holder

    async def note_served(self, port: int, served: bool) -> None:
        sql = "UPDATE preview_ports SET served = ? WHERE port = ?"
        await self._database.write(lambda tx: tx.execute(sql, served, port))
        self.served = self.served | {port} if served else self.served - {port}
