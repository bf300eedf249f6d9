"""Reading what a session has done, and waiting for the rest."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import aclosing
from typing import Annotated, Literal

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import session_pb2, turn_pb2
from truss_api.v1.call_pb2 import GetCallDetailRequest, ReadCallBodyRequest
from truss_api.v1.item_pb2 import Call, ListCallsRequest
from truss_api.v1.session_pb2 import ExportSessionRequest, GetSessionRequest, Session
from truss_api.v1.task_pb2 import TASK_STATE_PREPARING, TASK_STATE_QUEUED
from truss_clients import watch
from truss_clients.call_lines import CALL_COLUMNS, in_order, prefix_lines
from truss_clients.cli.attending import Attendant, describe_ending
from truss_clients.cli.board import followed
from truss_clients.cli.options import Follow, SessionId, TaskId, Timeout, WorkId
from truss_clients.cli.printer import JsonPrinter, Printer
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal, literal_line
from truss_clients.queries import by_prefix, catch_up, get_session, get_task, get_work
from truss_clients.rewinds import rewinds_of, span_of
from truss_clients.transcript import Transcript

CallId = Annotated[str, typer.Argument(metavar="CALL", help="Its number in `session calls`, or its id.")]


async def log(
    client: Client,
    session_id: SessionId,
    follow: Follow = False,
    rewind: Annotated[str, typer.Option("--rewind", metavar="REWIND", help="What that set aside, in its place.")] = "",
    as_json: AsJson = False,
) -> None:
    """Print a session's whole transcript.

    $ trussctl session log 3fa2 --follow
    """
    session = await get_session(client, session_id)
    if rewind:
        rewind = by_prefix(await rewinds_of(client, session.id), rewind, "rewind", "session rewinds").id
    await _print_transcript(client, session, follow=follow, as_json=as_json, rewind_id=rewind)


async def task_log(client: Client, task_id: TaskId, follow: Follow = False, as_json: AsJson = False) -> None:
    """Print the transcripts of a card's chats, oldest first. --follow follows the last.

    $ trussctl task log 3fa2 --follow
    """
    card = followed(client, await get_task(client, task_id))
    if follow:
        await card.until(lambda: card.task.state not in (TASK_STATE_QUEUED, TASK_STATE_PREPARING))
    request = session_pb2.ListSessionsRequest(task_id=card.task.id, include_archived=True)
    if_none = f"The card has no chat yet. Start it with `trussctl task run {card.task.id[:8]}`."
    await _print_transcripts(client, request, if_none, follow=follow, as_json=as_json)


async def work_log(client: Client, work_id: WorkId, follow: Follow = False, as_json: AsJson = False) -> None:
    """Print the transcripts of a worktree's chats, oldest first. --follow follows the last.

    $ trussctl worktree log 3fa2
    """
    work = await get_work(client, work_id)
    request = session_pb2.ListSessionsRequest(worktree_id=work.id, include_archived=True)
    if_none = f"It has no chat. Start one with `trussctl run --in {work.id[:8]} PROMPT`."
    await _print_transcripts(client, request, if_none, follow=follow, as_json=as_json)


async def _print_transcripts(
    client: Client, request: session_pb2.ListSessionsRequest, if_none: str, *, follow: bool, as_json: bool
) -> None:
    listed = await client.rows(client.sessions.ListSessions, request, lambda page: page.sessions)
    newest_first = [session for session in listed if not session.HasField("reviewing")]
    if not newest_first:
        raise TrussError(Reason.NOT_FOUND, if_none)
    for session in reversed(newest_first):
        screen.note(literal_line(f"Session {session.id}: {session.harness} in {session.folder}"), "dim")
        await _print_transcript(client, session, follow=follow and session is newest_first[0], as_json=as_json)


async def _print_transcript(
    client: Client, session: Session, *, follow: bool, as_json: bool, rewind_id: str = ""
) -> None:
    await catch_up(client, session)
    transcript = Transcript(session, rewind_id)
    printer = JsonPrinter(live=follow) if as_json else Printer(client, whole=True, live=follow)
    mentioned = {rewind_id}
    try:
        async with aclosing(watch.follow(client, transcript)) as stream:
            async for news in stream:
                await printer.show(news.changed)
                for rewind in (each for each in transcript.rewinds.values() if each.id not in mentioned):
                    mentioned.add(rewind.id)
                    if not (rewind.returned or rewind_id):
                        command = f"trussctl session log {session.id[:8]} --rewind {rewind.id[:8]}"
                        screen.note(f"[rewound] {span_of(rewind)}: `{command}`", "dim")
                if not follow:
                    return
    finally:
        printer.finish()


async def wait(
    client: Client,
    session_id: SessionId,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Return when a session is idle, with its queue done.

    $ trussctl session wait "$(trussctl run -H pi --detach 'Fix the tests')"
    """
    found = await client.call(client.sessions.GetSession, GetSessionRequest(session_id=session_id))
    transcript = Transcript(found.session)
    if _is_busy(transcript.session):
        screen.doing = "Waiting for the session"
        attendant = Attendant(client, interactive=False)
        await attendant.load(found.session.id)
        stream = watch.follow(client, transcript, found.cursor, needs_whole_text=lambda _: False, with_host=True)
        try:
            async with aclosing(stream), asyncio.timeout(timeout):
                while _is_busy(transcript.session):
                    await attendant.hear(await anext(stream))
        except TimeoutError:
            raise TrussError(Reason.TIMED_OUT, f"The session is still at work after {timeout:g} s.") from None
    if as_json:
        print_json(transcript.session)
    elif transcript.session.last_turn_state not in (turn_pb2.TURN_STATE_UNSPECIFIED, turn_pb2.TURN_STATE_COMPLETED):
        screen.note(describe_ending(transcript.session.last_turn_state), "warning")


def _is_busy(session: Session) -> bool:
    return session.importing or session.state in (session_pb2.SESSION_STATE_WORKING, session_pb2.SESSION_STATE_WAITING)


async def calls(client: Client, session_id: SessionId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List a session's model calls: its trajectory.

    $ trussctl session calls 3fa2 --json | jq .outputTokens
    """
    rows = await _calls_of(client, session_id)
    numbers = {call.id: number for number, call in enumerate(rows, 1)}

    def result(call: Call) -> str:
        retry = f"retry of {numbers[call.retry_of]}: " if call.retry_of in numbers else ""
        return retry + "side call: " * call.side + (call.error or call.stop_reason)

    columns: dict[str, Callable[[Call], object]] = {
        "#": lambda call: call.id if quiet else numbers[call.id],
        **CALL_COLUMNS,
        "RESULT": result,
    }
    print_list(
        rows,
        columns,
        as_json=as_json,
        quiet=quiet,
        if_empty="Its harness has reported no model calls. With `session set --tap`, Truss records them itself.",
    )


async def _calls_of(client: Client, session_id: str) -> list[Call]:
    request = ListCallsRequest(session_id=session_id)
    return in_order(await client.rows(client.items.ListCalls, request, lambda page: page.calls))


async def _id_of_call(client: Client, session_id: str, given: str) -> str:
    rows = await _calls_of(client, session_id)
    numbered = {str(number): call for number, call in enumerate(rows, 1)}
    return (numbered.get(given) or by_prefix(rows, given, "call", "session calls")).id


async def call_body(
    client: Client,
    session_id: SessionId,
    call_id: CallId,
    response: Annotated[bool, typer.Option("--response", help="Its response, in place of its request.")] = False,
) -> None:
    """Print the body of a tapped call.

    $ trussctl session call 3fa2 7 | jq .messages
    """
    call_id = await _id_of_call(client, session_id, call_id)
    request = ReadCallBodyRequest(session_id=session_id, call_id=call_id, response=response)
    _write_out(b"".join(piece.data for piece in await client.pieces(client.calls.ReadCallBody, request)))


async def changes(
    client: Client,
    session_id: SessionId,
    call_id: CallId,
    as_json: AsJson = False,
) -> None:
    """Say what a tapped call's request changed since the last, and where its cached prefix broke.

    $ trussctl session call-changes 3fa2 7
    """
    call_id = await _id_of_call(client, session_id, call_id)
    detail = await client.call(client.calls.GetCallDetail, GetCallDetailRequest(session_id=session_id, call_id=call_id))
    if as_json:
        print_json(detail.change)
        return
    for line in prefix_lines(detail):
        screen.print(*line)


async def export(
    client: Client,
    session_id: SessionId,
    form: Annotated[
        Literal["markdown", "md", "jsonl", "har", "otlp"], typer.Option("--format", case_sensitive=False)
    ] = "markdown",
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write a session to stdout as Markdown or JSON Lines, or its calls as HAR or OTLP.

    $ trussctl session export 3fa2 --format markdown > chat.md
    """
    name = {"md": "markdown"}.get(form, form)
    chosen = "jsonl" if as_json and name == "markdown" else name
    request = ExportSessionRequest(
        session_id=session_id, format=session_pb2.ExportFormat.Value(f"EXPORT_FORMAT_{chosen.upper()}")
    )
    _write_out(b"".join(piece.data for piece in await client.pieces(client.sessions.ExportSession, request)))


def _write_out(data: bytes) -> None:
    if sys.stdout.isatty():
        screen.stream(literal(data.decode(errors="replace")))
    else:
        screen.pour(data)
