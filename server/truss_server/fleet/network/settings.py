"""The operator's choices."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path

from truss_api.channel import LOOPBACK, Target
from truss_api.errors import Reason, TrussError
from truss_api.v1.network_pb2 import NetworkSettings, UpdateNetworkRequest
from truss_server.core.store.transaction import Reader, Transaction

ALL = "all"
# No common dev server has its port here, and no system hands these out for outgoing connections.
PREVIEW_PORTS = "14100-14999"


async def read(db: Reader) -> NetworkSettings:
    return NetworkSettings.FromString(await db.value("SELECT data FROM network"))


async def change(tx: Transaction, request: UpdateNetworkRequest) -> NetworkSettings:
    settings = await read(tx)
    if request.HasField("listen"):
        wanted = dict.fromkeys(map(_address, request.listen.values))
        settings.listen[:] = [ALL] if ALL in wanted else [each for each in wanted if each != LOOPBACK]
    if request.HasField("insecure"):
        settings.insecure = request.insecure
    if request.HasField("public_url"):
        settings.public_url = _url(request.public_url)
    if request.HasField("public_grpc_url"):
        settings.public_grpc_url = _url(request.public_grpc_url)
    if request.HasField("preview_url"):
        settings.preview_url = _wildcard(request.preview_url)
    if request.HasField("preview_ports"):
        settings.preview_ports = _port_range(request.preview_ports)
    if request.HasField("certificate_file") or request.HasField("key_file"):
        settings.certificate_file, settings.key_file = request.certificate_file, request.key_file
        _check_files(request.certificate_file, request.key_file)
    await save(tx, settings)
    return settings


async def save(tx: Transaction, settings: NetworkSettings) -> None:
    await tx.execute("UPDATE network SET data = ?", settings.SerializeToString())


def _address(text: str) -> str:
    try:
        address = None if text.strip().lower() == ALL else ipaddress.ip_address(text.strip().strip("[]"))
    except ValueError:
        raise TrussError(Reason.INVALID, f"{text[:80]!r} is not an IP address of this machine, or `all`.") from None
    return ALL if address is None or address.is_unspecified else str(address)


def _url(text: str) -> str:
    url = text.strip().rstrip("/").lower()
    try:
        if url and "://" not in url:
            raise TrussError(Reason.INVALID, "")
        return url and Target.parse(url).origin
    except TrussError:
        why = f"{text[:200]!r} is not a URL such as https://truss.example.com. It can have a port, but no path."
        raise TrussError(Reason.INVALID, why) from None


def _wildcard(text: str) -> str:
    scheme, star, domain = text.strip().partition("://*.")
    with suppress(TrussError):
        url = _url(f"{scheme}://{domain}") if star else ""
        if not text.strip() or re.fullmatch(r"https?://([a-z0-9-]+\.)+[a-z][a-z0-9-]*(:\d+)?", url):
            return url.replace("://", "://*.")
    why = f"{text[:200]!r} is not a wildcard such as https://*.preview.example.com. It can have a port, but no path."
    raise TrussError(Reason.INVALID, why)


def _port_range(text: str) -> str:
    if not text.strip():
        return ""
    given = re.fullmatch(r"\s*([0-9]{1,5})\s*-\s*([0-9]{1,5})\s*", text)
    if not given or not 1024 <= int(given[1]) <= int(given[2]) <= 65535:
        why = f"{text[:80]!r} is not a range of ports such as {PREVIEW_PORTS}, from 1024 to 65535."
        raise TrussError(Reason.INVALID, why)
    return f"{int(given[1])}-{int(given[2])}"


def _check_files(*files: str) -> None:
    if any(files):
        from truss_server.fleet.network.certificate import load

        if not all(Path(file).is_absolute() for file in files):
            raise TrussError(Reason.INVALID, "Give both the certificate and its key, by their absolute paths.")
        load(*map(Path, files))
