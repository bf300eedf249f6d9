"""Takes one browser connection's requests to a dev server, and brings its answers back."""

import asyncio
from contextlib import suppress

import h11

from truss_api.errors import Reason, TrussError
from truss_server.app.previews import addresses
from truss_server.app.previews.browser import HEAD_BYTES, Browser, read_headers, written
from truss_server.app.previews.html import PageEditor, is_page
from truss_server.app.previews.passage import Passage, Visit
from truss_server.fleet.hosts.links import Link
from truss_server.fleet.hosts.tunnels import Tunnel

_HEADS = (h11.Response, h11.InformationalResponse)


class Forwarder:
    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._link: Link | None = None
        self._tunnel: Tunnel | None = None
        self._preview_id = ""
        self._app = h11.Connection(h11.CLIENT)
        self._editor: PageEditor | None = None
        # The last request was sent whole, and its answer read whole.
        self._settled = True

    async def forward(self, link: Link, visit: Visit, passage: Passage) -> None:
        """Raises TrussError if the app gave no answer, and OSError if the browser's connection must be cut."""
        tunnel, reused = await self._connection(link, passage.preview.id)
        self._settled = False
        headers = addresses.toward_app(passage, wants_html=visit.wants_page or "text/html" in visit.header("accept"))
        head = self._app.send(h11.Request(method=visit.method, target=passage.target, headers=written(headers)))
        uploading = None
        if visit.header("transfer-encoding") or int(visit.header("content-length") or 0):
            uploading = asyncio.create_task(self._upload(tunnel, head))
        else:
            await self._upload(tunnel, head)
        try:
            await self._answer(tunnel, visit, passage)
        except (h11.RemoteProtocolError, ConnectionError) as error:
            # A kept connection may end just as it is used again. Browsers know that sign, and ask anew.
            if self._browser.http.our_state is not h11.SEND_RESPONSE or (reused and not tunnel.closed):
                raise ConnectionResetError from error
            raise _no_answer(link, passage, tunnel) from error
        finally:
            if uploading:
                uploading.cancel()
                await asyncio.wait([uploading])
        if self._app.their_state is h11.SWITCHED_PROTOCOL:
            await self._splice(tunnel)
        else:
            self._settled = self._app.our_state in (h11.DONE, h11.MUST_CLOSE)

    def close(self) -> None:
        link, tunnel, self._tunnel = self._link, self._tunnel, None
        if link and tunnel:
            link.return_tunnel(tunnel, reusable=self._settled)

    async def _connection(self, link: Link, preview_id: str) -> tuple[Tunnel, bool]:
        """And whether it has carried a request before."""
        if self._tunnel and (self._link is not link or self._tunnel.closed or not self._settled):
            self.close()
        if self._tunnel is None:
            self._link, self._tunnel = link, await link.take_tunnel()
        elif self._preview_id == preview_id and self._tunnel.is_quiet and self._app_is_waiting():
            self._app.start_next_cycle()
            return self._tunnel, True
        self._preview_id = preview_id
        self._app = h11.Connection(h11.CLIENT, max_incomplete_event_size=HEAD_BYTES)
        self._tunnel.connect(preview_id)
        return self._tunnel, False

    def _app_is_waiting(self) -> bool:
        return self._app.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE} and not self._app.trailing_data[0]

    async def _upload(self, tunnel: Tunnel, head: bytes) -> None:
        """A failure closes the tunnel, which the reader of the answer then finds."""
        try:
            await tunnel.write(head)
            while isinstance(event := await self._browser.next_event(), h11.Data):
                await tunnel.write(self._app.send(event))
            if ending := self._app.send(h11.EndOfMessage()):
                await tunnel.write(ending)
        except (OSError, h11.ProtocolError):
            tunnel.close()

    async def _answer(self, tunnel: Tunnel, visit: Visit, passage: Passage) -> None:
        """All that came in one piece is sent on in one."""
        events: list[h11.Event] = []
        while self._app.their_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            event = self._app.next_event()
            if event is h11.NEED_DATA:
                if events:
                    await self._browser.send(events)
                    events.clear()
                self._app.receive_data(await tunnel.read())
            elif isinstance(event, _HEADS):
                events += self._head(event, visit, passage)
            elif isinstance(event, h11.Data):
                events.append(h11.Data(self._editor.feed(event.data)) if self._editor else event)
            elif isinstance(event, h11.EndOfMessage):
                events += [h11.Data(self._editor.finish() if self._editor else b""), h11.EndOfMessage()]
        await self._browser.send(events)

    def _head(self, head: h11.Response | h11.InformationalResponse, visit: Visit, passage: Passage) -> list[h11.Event]:
        if isinstance(head, h11.InformationalResponse) and self._browser.http.their_http_version != b"1.1":
            return []
        headers = addresses.toward_browser(passage, head.status_code, read_headers(head))
        self._editor = None
        if visit.method != "HEAD" and is_page(head.status_code, headers):
            self._editor = PageEditor(passage, with_script=visit.wants_page)
            headers = [each for each in headers if each[0] != "content-length"]
        return [type(head)(status_code=head.status_code, reason=head.reason, headers=written(headers))]

    async def _splice(self, tunnel: Tunnel) -> None:
        """A WebSocket's bytes, until either end hangs up."""

        async def send() -> None:
            with suppress(OSError):
                data = self._browser.http.trailing_data[0] or await self._browser.read()
                while data:
                    await tunnel.write(data)
                    data = await self._browser.read()
            tunnel.close()

        sending = asyncio.create_task(send())
        try:
            data = self._app.trailing_data[0] or await tunnel.read()
            while data:
                await self._browser.write(data)
                data = await tunnel.read()
        finally:
            sending.cancel()


def _no_answer(link: Link, passage: Passage, tunnel: Tunnel) -> TrussError:
    if tunnel.closed:
        return TrussError(Reason.HOST_OFFLINE, f"The link to {link.host.name} was lost. Reload once it is back.")
    why = "hung up, or did not answer in plain HTTP. Its log may say why."
    return TrussError(Reason.PREVIEW_UNAVAILABLE, f"The preview {passage.preview.name} {why}")
