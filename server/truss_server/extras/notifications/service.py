import asyncio
import hashlib
from dataclasses import dataclass
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import notification_pb2 as pb
from truss_api.v1.feed_pb2 import Occasion
from truss_api.v1.token_pb2 import Token
from truss_server.core.names import one_line
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.extras.notifications import senders
from truss_server.extras.notifications.notifier import TARGETS, Notifier, live_targets, push_key


@dataclass
class NotificationService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["NotificationService"]
    notifier: Notifier

    async def ListTargets(self, request: pb.ListTargetsRequest, caller: Token) -> pb.ListTargetsResponse:
        await self.database.write(live_targets)
        async with self.database.read() as db:
            targets, token = await TARGETS.page(db, request)
        return pb.ListTargetsResponse(targets=map(_without_address, targets), next_page_token=token)

    async def AddTarget(self, request: pb.AddTargetRequest, caller: Token) -> pb.AddTargetResponse:
        given = request.target
        limits.check_size("The target", given.ByteSize(), 8 * limits.KIB)
        if not given.occasions or not all(each and each in Occasion.values() for each in given.occasions):
            raise TrussError(Reason.INVALID, "Choose what it is for: approvals, finished work or failures.")
        target = pb.Target(occasions=sorted(set(given.occasions)), link_base=given.link_base.rstrip("/"))
        if given.HasField("push"):
            _check_endpoint(given.push.endpoint)
            target.push.CopyFrom(given.push)
            target.name, target.token_id = f"Web Push to {caller.name}", caller.id
        else:
            target.apprise_url = given.apprise_url.strip()
            target.name = await asyncio.to_thread(senders.service_of, target.apprise_url)
        target.name = one_line(given.name) or target.name
        target.id = hashlib.sha256((target.apprise_url or target.push.endpoint).encode()).hexdigest()[:16]

        async def add(tx: Transaction) -> pb.AddTargetResponse:
            await TARGETS.save(tx, target)
            return pb.AddTargetResponse(target=_without_address(target))

        return await self.once(
            request, caller, pb.AddTargetResponse, add, pb.AddTargetRequest(target=_without_address(target))
        )

    async def RemoveTarget(self, request: pb.RemoveTargetRequest, caller: Token) -> pb.RemoveTargetResponse:
        async def remove(tx: Transaction) -> pb.RemoveTargetResponse:
            await tx.execute("DELETE FROM targets WHERE id = ?", (await TARGETS.find(tx, request.target_id)).id)
            return pb.RemoveTargetResponse()

        return await self.once(request, caller, pb.RemoveTargetResponse, remove)

    async def TestTarget(self, request: pb.TestTargetRequest, caller: Token) -> pb.TestTargetResponse:
        async with self.database.read() as db:
            target = await TARGETS.find(db, request.target_id)
        test = senders.Notification("test", "Truss", "It works.", "/inbox")
        if failure := await self.notifier.deliver(target, test):
            raise TrussError(Reason.NOT_DELIVERED, failure)
        return pb.TestTargetResponse()

    async def GetPushKey(self, request: pb.GetPushKeyRequest, caller: Token) -> pb.GetPushKeyResponse:
        key = serialization.load_pem_private_key(await self.database.write(push_key), None).public_key()
        point = key.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
        return pb.GetPushKeyResponse(key=point)


def _without_address(target: pb.Target) -> pb.Target:
    shown = pb.Target()
    shown.CopyFrom(target)
    shown.ClearField("address")
    return shown


def _check_endpoint(endpoint: str) -> None:
    try:
        parts = urlsplit(endpoint)
    except ValueError:
        parts = urlsplit("")
    if not parts.hostname or (parts.scheme != "https" and (parts.scheme, parts.hostname) != ("http", "127.0.0.1")):
        raise TrussError(Reason.INVALID, "A push subscription's endpoint is an https address.")
