"""The hub's database."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.limits import describe_size
from truss_api.v1 import storage_pb2 as pb
from truss_clients.cli.options import parse_duration
from truss_clients.cli.report import AsJson, print_fields, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client

_LONG_SECONDS = 3600


async def stats(client: Client, as_json: AsJson = False) -> None:
    """Say how large the database is, and what fills it.

    $ trussctl db stats
    """
    found = await client.call(client.storage.GetStorageStats, pb.GetStorageStatsRequest(), _LONG_SECONDS)
    if as_json:
        print_json(found)
        return
    whole = {
        "file": found.path,
        "on disk": f"{describe_size(found.bytes)}, {describe_size(found.free_bytes)} of it free",
    }
    print_fields(whole | {part.name: f"{part.rows:,} in {describe_size(part.bytes)}" for part in found.parts})


async def backup(client: Client, file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Copy the database to a new file, while the hub goes on working.

    To go back to it: `trussctl down`, delete hub/truss.db* in TRUSS_HOME, and put the copy there as truss.db.

    $ trussctl db backup ~/truss-backup.db
    """
    if os.path.lexists(file):
        raise TrussError(Reason.FILE_EXISTS, f"{file} exists already. Name a new file.")
    if not file.parent.is_dir():
        raise TrussError(Reason.FOLDER_NOT_FOUND, f"There is no folder {file.parent}.")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".truss-") as folder:
        draft = Path(folder, "backup")

        async def fetch() -> None:
            draft.touch(0o600)
            with draft.open("wb") as copy:
                async for piece in client.storage.ExportDatabase(pb.ExportDatabaseRequest(), metadata=client.metadata):
                    copy.write(piece.data)
                    screen.doing = f"Copied {describe_size(copy.tell())}"
                copy.flush()
                os.fsync(copy.fileno())

        await client.retrying(fetch)
        draft.rename(file)
    screen.note(f"Saved {describe_size(file.stat().st_size)}.")


async def prune(
    client: Client,
    archived: Annotated[str, typer.Option(metavar="AGE", help="Delete archived sessions idle for this long.")] = "",
    tapped: Annotated[str, typer.Option(metavar="AGE", help="Drop tapped bodies this old; figures stay.")] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove what is old, and give the free space back to the disk. With no age it removes nothing.

    $ trussctl db prune --archived 90d --tapped 2d
    """
    request = pb.PruneStorageRequest(dry_run=dry_run)
    if archived:
        request.archived_age.FromTimedelta(parse_duration(archived, "--archived"))
    if tapped:
        request.tapped_age.FromTimedelta(parse_duration(tapped, "--tapped"))
    done = await client.call(client.storage.PruneStorage, request, _LONG_SECONDS)
    if as_json:
        print_json(done)
        return
    counts = f"{done.sessions:,} sessions and the bodies of {done.tapped_calls:,} tapped calls"
    screen.print(
        f"Would remove {counts}." if dry_run else f"Removed {counts}, and freed {describe_size(done.freed_bytes)}."
    )
