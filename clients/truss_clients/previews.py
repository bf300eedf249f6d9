"""A project's dev servers: starting one, waiting for it, and reading its log."""

from __future__ import annotations

from typing import Self

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.preview_links import link_to
from truss_clients.waiting import Followed, Listener


def state_word(preview: pb.Preview) -> str:
    return word(pb.PreviewState, preview.state)


def standing(preview: pb.Preview) -> str:
    """One harmless line."""
    verb = "has" if preview.state == pb.PREVIEW_STATE_EXITED else "is"
    return literal_line(f"{preview.name} {verb} {state_word(preview)}. {preview.why}".rstrip())


async def previews_in(client: Client, place: pb.PreviewPlace | None) -> pb.ListPreviewsResponse:
    """Those of a place, or else all that have been started or offered. Without those that serve a folder's files."""
    listed = pb.ListPreviewsResponse()
    async for page in client.pages(client.previews.ListPreviews, pb.ListPreviewsRequest(place=place)):
        listed.previews.extend(each for each in page.previews if each.kind != pb.PREVIEW_KIND_FILES)
        listed.problem = page.problem
    return listed


class Preview(Followed):
    """`row` is as it was last read."""

    def __init__(self, client: Client, row: pb.Preview, on_news: Listener | None = None) -> None:
        super().__init__(client, on_news)
        self.row = row

    @classmethod
    async def start(
        cls,
        client: Client,
        place: pb.PreviewPlace,
        name: str = "",
        *,
        restart: bool = False,
        on_news: Listener | None = None,
    ) -> Self:
        """It does not wait. One that runs already is left as it is, unless it is to `restart`."""
        request = pb.StartPreviewRequest(place=place, name=name, restart=restart)
        return cls(client, (await client.call(client.previews.StartPreview, request)).preview, on_news)

    async def refresh(self) -> None:
        request = pb.GetPreviewRequest(preview_id=self.row.id)
        self.row = (await self._client.call(self._client.previews.GetPreview, request)).preview

    async def describe(self) -> str:
        return standing(self.row)

    async def wait(self, timeout: float | None = None) -> Self:
        """Until it answers. Raises PREVIEW_UNAVAILABLE if it exits or is stopped first."""
        await self.until(lambda: self.row.state != pb.PREVIEW_STATE_STARTING, timeout)
        if self.row.state != pb.PREVIEW_STATE_RUNNING:
            raise TrussError(Reason.PREVIEW_UNAVAILABLE, standing(self.row))
        return self

    async def link(self, path: str = "", *, by_port: bool = False) -> str:
        """It signs one browser or cookie jar in, once."""
        return await link_to(self._client, self.row.id, path, by_port=by_port)

    async def log(self, lines: int = 0) -> str:
        """As plain text: its last lines, or else all that is kept."""
        request = pb.ReadPreviewLogRequest(preview_id=self.row.id, lines=lines)
        return (await self._client.call(self._client.previews.ReadPreviewLog, request)).text

    async def problems(self) -> list[pb.PageProblem]:
        """Its pages' console errors and failed requests, oldest first."""
        request = pb.ListPageProblemsRequest(preview_id=self.row.id)
        return await self._client.rows(self._client.previews.ListPageProblems, request, lambda page: page.problems)

    async def stop(self) -> None:
        request = pb.StopPreviewRequest(preview_id=self.row.id)
        self.row = (await self._client.call(self._client.previews.StopPreview, request)).preview
