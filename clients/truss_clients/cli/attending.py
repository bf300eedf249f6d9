"""Staying with a session while it works: its approvals, its host, the hub's problems, and Ctrl-C."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

import typer

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import turn_pb2
from truss_api.v1.approval_pb2 import APPROVAL_STATE_OPEN, Approval
from truss_api.v1.host_pb2 import HOST_STATE_JOINED, HOST_STATE_REMOVED, Host
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import CancelTurnRequest, SendPromptResponse, Turn, TurnState
from truss_clients.cli.asking import ask, can_ask
from truss_clients.cli.printer import JsonPrinter, Printer
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.host_words import absence
from truss_clients.literal import literal_line
from truss_clients.queries import approvals_of, hosts_by_id
from truss_clients.tool_lines import card
from truss_clients.transcript import Transcript
from truss_clients.watch import News, follow

# A node needs a moment to find a hub that has restarted, which is not worth a warning.
OFFLINE_GRACE_SECONDS = 3
INTERRUPTED_STATUS = 130


def _warn_offline(host: Host) -> None:
    name = literal_line(host.name)
    advice = {
        HOST_STATE_JOINED: "The session goes on when it returns.",
        HOST_STATE_REMOVED: "The session can be read and exported.",
    }.get(host.state, f"The session goes on once it joins with a code from `trussctl host rotate {name}`.")
    screen.note(f"Host {name} {absence(host)}. {advice}", "warning")


async def warn_if_offline(client: Client, session: Session) -> None:
    host = (await hosts_by_id(client)).get(session.host_id)
    if host and not host.online:
        _warn_offline(host)


class Attendant:
    """Says on stderr whatever keeps a session waiting. If `interactive`, it asks for approvals, one at a time."""

    def __init__(
        self, client: Client, *, interactive: bool, on_ask: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """`on_ask` is to give up the keyboard."""
        self._on_ask = on_ask
        self._client = client
        self._interactive = interactive
        self._approvals: dict[str, Approval] = {}
        self._presented: set[str] = set()
        self._dialog: tuple[str, asyncio.Task[None]] | None = None
        self._problems: Sequence[str] = ()
        self._offline_warning: asyncio.TimerHandle | None = None

    @property
    def is_asking(self) -> bool:
        return self._dialog is not None

    async def load(self, session_id: str) -> None:
        """Learns of the approvals that were opened before the news begins."""
        self._learn(await approvals_of(self._client, session_id))

    async def hear(self, news: News) -> None:
        self._mind_host(news.host)
        for problem in news.problems:
            if problem not in self._problems:
                screen.note(f"The hub reports: {literal_line(problem)}", "bad")
        self._problems = news.problems
        items = [*(entry.item for entry in news.changed), *news.dropped]
        self._learn(item.approval for item in items if item.HasField("approval"))
        if self._dialog and self._dialog[0] not in self._approvals:
            await self.close_dialog()
        for approval in self._approvals.values():
            if not self._dialog and approval.id not in self._presented:
                self._presented.add(approval.id)
                if self._interactive and can_ask():
                    if self._on_ask:
                        await self._on_ask()
                    self._dialog = approval.id, asyncio.create_task(self._ask(approval))
                else:
                    await self._describe(approval)

    async def close_dialog(self) -> None:
        if self._dialog:
            (_, task), self._dialog = self._dialog, None
            task.cancel()
            await asyncio.wait([task])

    def _learn(self, approvals: Iterable[Approval]) -> None:
        for approval in approvals:
            if approval.state == APPROVAL_STATE_OPEN:
                self._approvals[approval.id] = approval
            else:
                self._approvals.pop(approval.id, None)

    async def _ask(self, approval: Approval) -> None:
        try:
            await ask(self._client, approval)
        except (EOFError, TrussError) as error:
            reason = literal_line(str(error)) or "The input has ended."
            screen.note(f"{reason} `trussctl approval show {approval.id}` says how to answer.", "warning")

    async def _describe(self, approval: Approval) -> None:
        for line in await card(self._client, approval):
            screen.note(*line)

    def _mind_host(self, host: Host | None) -> None:
        loop = asyncio.get_running_loop()
        if host and not host.online and not self._offline_warning:
            self._offline_warning = loop.call_later(OFFLINE_GRACE_SECONDS, _warn_offline, host)
        elif host and host.online and self._offline_warning:
            if self._offline_warning.when() <= loop.time():
                screen.note(f"Host {literal_line(host.name)} is back.", "dim")
            self._offline_warning.cancel()
            self._offline_warning = None


async def attend_turn(
    client: Client, sending: Coroutine[Any, Any, tuple[Session, SendPromptResponse]], *, as_json: bool
) -> Session:
    """Sends a prompt and prints its turn. Raises unless that completes."""
    async with _interrupts() as interrupted:
        session, sent = await sending
        transcript = Transcript(session)
        transcript.turns[sent.turn.id] = sent.turn
        attendant = Attendant(client, interactive=True)
        printer = JsonPrinter(live=True) if as_json else Printer(client, whole=False, live=True)

        async def cancel_when_interrupted() -> None:
            await interrupted.wait()
            await attendant.close_dialog()
            screen.note("Cancelling the turn. Press Ctrl-C again to detach without waiting.", "warning")
            request = CancelTurnRequest(session_id=session.id, turn_id=transcript.working_turn_id(sent.turn.id))
            try:
                await client.call(client.turns.CancelTurn, request)
            except TrussError as error:
                screen.note(f"The turn was not cancelled: {literal_line(error.message)}", "bad")

        canceller = asyncio.create_task(cancel_when_interrupted())
        try:
            turn = await _print_turn(client, transcript, sent, attendant, printer)
        except asyncio.CancelledError:
            screen.note(f"Detached. `trussctl session log {session.id} --follow` shows the rest.")
            raise
        finally:
            canceller.cancel()
            await attendant.close_dialog()
            printer.finish()
    if turn.state != turn_pb2.TURN_STATE_COMPLETED:
        raise TrussError(Reason.INTERNAL, describe_ending(turn.state, turn.error))
    return session


async def _print_turn(
    client: Client,
    transcript: Transcript,
    sent: SendPromptResponse,
    attendant: Attendant,
    printer: Printer | JsonPrinter,
) -> Turn:
    await attendant.load(transcript.session.id)
    stream = follow(client, transcript, sent.cursor, needs_whole_text=printer.needs_whole_text, with_host=True)
    async with aclosing(stream):
        while True:
            news = await anext(stream)
            turn_id = transcript.working_turn_id(sent.turn.id)
            await printer.show(entry for entry in news.changed if entry.item.turn_id == turn_id)
            turn = transcript.turns.get(turn_id)
            if turn and turn.state not in UNFINISHED_TURN_STATES:
                return turn
            await attendant.hear(news)


def describe_ending(state: int, error: str = "") -> str:
    ending = "failed" if state == turn_pb2.TURN_STATE_FAILED else f"was {word(TurnState, state)}"
    cause = error.partition("\n")[0][:300]
    return f"The turn {ending}: {cause}" if cause else f"The turn {ending}."


@asynccontextmanager
async def _interrupts() -> AsyncIterator[asyncio.Event]:
    """The first Ctrl-C sets the event. The second ends the command."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    interrupted = asyncio.Event()
    loop.add_signal_handler(signal.SIGINT, lambda: task.cancel() if interrupted.is_set() else interrupted.set())
    try:
        yield interrupted
    except asyncio.CancelledError:
        raise typer.Exit(INTERRUPTED_STATUS) from None
    finally:
        loop.remove_signal_handler(signal.SIGINT)
