"""HostPreviewService."""

import asyncio
import contextlib

from truss_agent.features.previews.declaring import Declarations, declared_in
from truss_agent.features.previews.dev_server import DISTRUSTED
from truss_agent.features.previews.place import Place
from truss_agent.features.previews.previews import Previews
from truss_agent.features.previews.served import Offered, Served, show_site
from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1.preview_pb2 import PREVIEW_KIND_DECLARED, PREVIEW_STATE_STOPPED
from truss_link import previews_pb2 as pb

# For a new worktree's folder to be begun. An agent's tool gives up soon after.
_FOLDER_SECONDS = 30


class HostPreviewService:
    def __init__(self, previews: Previews) -> None:
        self._previews = previews

    async def FindPreviews(self, request: pb.FindPreviewsRequest) -> pb.FindPreviewsResponse:
        place = self._previews.place(request.site)
        try:
            declared = await self._declared_in(request.site)
        except TrussError as error:
            declared = Declarations(pending=error.message)
        await self._offered_in(place)
        started = {served.row.id: served.row for served in self._previews.served_in(place)}
        response = pb.FindPreviewsResponse(problem=valid_text(declared.pending))
        for name, table in declared.tables.items():
            row = place.new_row(PREVIEW_KIND_DECLARED, name)
            row.state, row.command, row.project_id = PREVIEW_STATE_STOPPED, table.command, request.site.project_id
            response.previews.append(started.pop(row.id, row))
        response.previews.extend(started.values())
        return response

    async def RunPreview(self, request: pb.RunPreviewRequest) -> pb.RunPreviewResponse:
        site, name = request.site, request.name
        if request.files:
            enterable_folder(site.folder)
            files = self._previews.files(self._previews.place(site))
            show_site(files.row, site)
            files.place.changed()
            return pb.RunPreviewResponse(preview=files.row)
        if name.isdecimal():
            return pb.RunPreviewResponse(preview=(await self._offer_named(request)).row)
        declared = await self._declared_in(site)
        place = self._previews.place(site)
        if not (name := name or next(iter(declared.tables), "")) and await self._offered_in(place):
            return pb.RunPreviewResponse(preview=(await self._offer_named(request)).row)
        declared.require(name)
        if site.distrusted:
            raise TrussError(Reason.FORBIDDEN, DISTRUSTED)
        if place.leaving:
            raise TrussError(Reason.BUSY, "Its folder is being removed, or its node is stopping.")
        if request.only_again and all(each.row.name != name for each in self._previews.servers_in(place)):
            why = f"With the sandbox off, the user must be the first to start {name}."
            raise TrussError(Reason.FORBIDDEN, f"{why} Ask them to open its preview.")
        server = self._previews.server(place, name)
        if request.restart or not server.is_active:
            self._previews.follow(site)
            was_dormant = server.row.dormant
            server.start()
            if was_dormant:
                self._previews.wake(place)
        place.use()
        return pb.RunPreviewResponse(preview=server.row)

    async def EndPreview(self, request: pb.EndPreviewRequest) -> pb.EndPreviewResponse:
        served = self._previews.find(request.preview_id)
        await self._previews.stop(served)
        return pb.EndPreviewResponse(preview=served.row)

    async def _declared_in(self, site: pb.PreviewSite) -> Declarations:
        worktrees = self._previews.kit.worktrees
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FOLDER_SECONDS):
                while site.preparing and not worktrees.record(site.worktree_id):
                    await asyncio.sleep(0.05)
        return await declared_in(site, worktrees)

    async def _offered_in(self, place: Place) -> list[Served]:
        await asyncio.gather(*(lookout.look(asked=True) for lookout in place.lookouts))
        return [served for served in self._previews.served_in(place) if isinstance(served, Offered)]

    async def _offer_named(self, request: pb.RunPreviewRequest) -> Served:
        """With no name, the only one. A declared preview can be named by its port too."""
        place, name = self._previews.place(request.site), request.name
        offered = await self._offered_in(place)
        named = [each for each in self._previews.served_in(place) if each.row.port and str(each.row.port) == name]
        if not (found := named if name else offered):
            advice = "Only a port that its agents' own processes have opened can be shown, or a declared preview."
            raise TrussError(Reason.NOT_FOUND, f"No agent's server listens on port {name[:8]} here. {advice}")
        if len(found) > 1 and not name:
            ports = ", ".join(served.row.name for served in offered)
            raise TrussError(Reason.AMBIGUOUS_ID, f"Its agents listen on several ports ({ports}). Name one.")
        if request.restart:
            raise TrussError(Reason.UNSUPPORTED, "Truss restarts only a preview that truss.toml declares, by its name.")
        return found[0]
