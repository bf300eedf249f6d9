"""session attach."""

import asyncio
import signal
import sys
from contextlib import aclosing, suppress
from typing import Annotated

import typer

from truss_api import limits
from truss_api.errors import TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1.turn_pb2 import TURN_STATE_QUEUED, CancelTurnRequest
from truss_clients.cli.asking import can_ask, read_line
from truss_clients.cli.attending import Attendant
from truss_clients.cli.options import SessionId
from truss_clients.cli.printer import Printer
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.literal import literal_line
from truss_clients.transcript import Transcript
from truss_clients.watch import follow, open_at_end

_STEER = "/steer "


async def attach(
    client: Client,
    session_id: SessionId,
    tail: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many items to show first.")] = 20,
) -> None:
    """Chat with a session a line at a time, and answer its approvals in place.

    A line that ends in a backslash goes on. One that starts with `/steer` joins the running turn. Ctrl-C cancels the
    turn; a second one, or Ctrl-D, detaches. From a pipe, each line is a prompt, and it returns when all are done.

    $ trussctl session attach 3fa2
    """
    transcript, page = await open_at_end(client, session_id, tail)
    chat, task = _LineChat(client, transcript), asyncio.current_task()
    assert task
    printer, attendant = Printer(client, whole=True, live=True), Attendant(client, interactive=True, on_ask=chat.pause)
    await attendant.load(transcript.session.id)
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, lambda: chat.interrupt() or task.cancel())
    screen.note(
        literal_line(f"Attached to {transcript.session.title or transcript.session.id}. Ctrl-D detaches."), "dim"
    )

    async def show() -> None:
        async with aclosing(follow(client, transcript, page.cursor, with_host=True)) as stream:
            async for news in stream:
                # The attendant shows those that are open.
                await printer.show(e for e in news.changed if not (e.is_open and e.item.HasField("approval")))
                await attendant.hear(news)
                chat.heard(asking=attendant.is_asking)

    showing = asyncio.create_task(show())
    showing.add_done_callback(lambda _: chat.over.set())
    try:
        with suppress(asyncio.CancelledError):
            await chat.over.wait()
        if showing.done():
            showing.result()
    finally:
        showing.cancel()
        await chat.pause()
        await attendant.close_dialog()
        printer.finish()


class _LineChat:
    """Takes the keyboard whenever no approval has it."""

    def __init__(self, client: Client, transcript: Transcript) -> None:
        self.over = asyncio.Event()
        self._client = client
        self._transcript = transcript
        self._reading: asyncio.Task[None] | None = None
        self._news = asyncio.Event()
        self._cancelling: tuple[str, asyncio.Task[object] | None] = "", None

    def heard(self, *, asking: bool) -> None:
        self._news.set()
        if not (asking or self._reading):
            self._reading = asyncio.create_task(self._read_keyboard() if can_ask() else self._read_pipe())
            self._reading.add_done_callback(lambda task: None if task.cancelled() else self.over.set())
        if not self._transcript.session.active_turn_id:
            screen.end_line()

    async def pause(self) -> None:
        if reading := self._reading:
            self._reading = None
            reading.cancel()
            await asyncio.wait([reading])

    def interrupt(self) -> bool:
        """False if there is nothing left to cancel."""
        session = self._transcript.session
        if session.active_turn_id in ("", self._cancelling[0]):
            return False
        screen.note("Cancelling the turn. Press Ctrl-C again to detach.", "warning")
        request = CancelTurnRequest(session_id=session.id, turn_id=session.active_turn_id)
        self._cancelling = (
            request.turn_id,
            asyncio.create_task(self._client.call(self._client.turns.CancelTurn, request)),
        )
        return True

    async def _read_keyboard(self) -> None:
        with suppress(EOFError):
            while True:
                text = await read_line("")
                while text.endswith("\\"):
                    text = f"{text[:-1]}\n{await read_line('')}"
                await asyncio.shield(self._send(text))

    async def _read_pipe(self) -> None:
        turns = self._transcript.turns
        while line := await asyncio.to_thread(sys.stdin.buffer.readline, limits.PROMPT + 1):
            turn_id = await self._send(line.decode("utf-8-sig", "replace").strip())
            while turn_id and (turn_id not in turns or turns[turn_id].state in UNFINISHED_TURN_STATES):
                self._news.clear()
                await self._news.wait()

    async def _send(self, text: str) -> str:
        if not text:
            return ""
        try:
            draft = Draft.of(text.removeprefix(_STEER))
            turn = (await draft.send(self._client, self._transcript.session.id, steer=text.startswith(_STEER))).turn
        except TrussError as error:
            screen.note(f"Not sent. {literal_line(error.message)}", "bad")
            return ""
        if turn.state == TURN_STATE_QUEUED:
            screen.note("Queued; it starts when the turns before it have ended.", "dim")
        return turn.id
