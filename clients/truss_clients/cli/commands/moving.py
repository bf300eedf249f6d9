"""Moving a chat into Truss, back out to its harness, or on to another harness."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import item_pb2
from truss_api.v1.discovery_pb2 import GetNativeCommandRequest, ListNativeSessionsRequest, NativeSession
from truss_api.v1.session_pb2 import ForkSessionRequest, ImportSessionRequest, Session
from truss_clients.cli.options import HostName, ModelName, SessionId
from truss_clients.cli.printer import Printer
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import exact, literal_line
from truss_clients.queries import get_session
from truss_clients.transcript import Transcript
from truss_clients.watch import follow


async def fork(
    client: Client,
    session_id: SessionId,
    harness: Annotated[str, typer.Option("--harness", "-H", metavar="NAME", help="Default: the same one.")] = "",
    at: Annotated[int | None, typer.Option(min=1, metavar="TURN", help="The number of the last turn to keep.")] = None,
    model: ModelName = "",
    title: Annotated[str, typer.Option(metavar="TEXT", help='Default: its source\'s, with "(fork)".')] = "",
    same_folder: Annotated[bool, typer.Option("--same-folder", help="Get no worktree, even with --at.")] = False,
    as_json: AsJson = False,
) -> None:
    """Continue a conversation in a new session, on any harness.

    A fork that leaves out later turns gets a worktree, with the files as its last turn left them.

    $ trussctl session fork 3fa2 -H claude --at 4
    """
    request = ForkSessionRequest(
        session_id=session_id, harness=harness, at_turn=at or 0, model=model, title=title, same_folder=same_folder
    )
    forked = await client.call(client.sessions.ForkSession, request)
    _print_created(forked.session, as_json)
    if forked.remark:
        screen.note(literal_line(forked.remark))
    if not forked.native:
        screen.note(f"Its first prompt will carry a handoff, which `trussctl session log {forked.session.id}` shows.")


async def import_sessions(
    client: Client,
    native_ids: Annotated[
        list[str] | None, typer.Argument(metavar="CHAT...", help="The harness's own ids, or unique prefixes.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Import every chat that is found.")] = False,
    harness: Annotated[str, typer.Option("--harness", "-H", metavar="NAME", help="Only this harness's chats.")] = "",
    host: HostName = "",
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Find the chats that harnesses have stored, and import them.

    Without CHAT or --all it only lists them. Importing a chat twice adds nothing.

    $ trussctl session import
    $ trussctl session import -H claude 7d41
    """
    if native_ids and everything:
        raise typer.BadParameter("give either chats or --all.")
    if native_ids:
        chats = [_only(await _find_chats(client, host, harness, prefix), prefix) for prefix in native_ids]
    else:
        chats = await _find_chats(client, host, harness)
    if not (native_ids or everything):
        _print_chats(chats, as_json=as_json, quiet=quiet)
        return
    failures = 0
    for chat in chats:
        try:
            _print_created(await _import_chat(client, host, chat), as_json)
        except TrussError as error:
            if len(chats) == 1 or error.reason in (Reason.HUB_UNREACHABLE, Reason.HOST_OFFLINE):
                raise
            screen.note(literal_line(f"{chat.native_id} was not imported: {error.message}"), "bad")
            failures += 1
    if failures:
        raise typer.Exit(1)
    if not chats:
        screen.note("No stored chats were found.")


async def _find_chats(client: Client, host: str, harness: str, prefix: str = "") -> list[NativeSession]:
    request = ListNativeSessionsRequest(host_id=host, harness=harness, native_id=prefix)
    pages = [page async for page in client.pages(client.discovery.ListNativeSessions, request)]
    for problem in dict.fromkeys(problem for page in pages for problem in page.problems):
        screen.note(literal_line(problem), "warning")
    return [chat for page in pages for chat in page.sessions]


def _only(chats: Sequence[NativeSession], prefix: str) -> NativeSession:
    chats = [chat for chat in chats if chat.native_id == prefix] or chats
    if not chats or not prefix:
        raise TrussError(
            Reason.NOT_FOUND, f"No stored chat has the id {prefix!r}. `trussctl session import` lists them."
        )
    if len(chats) > 1:
        raise TrussError(Reason.AMBIGUOUS_ID, f"{len(chats)} chats match {prefix!r}. Give more of the id, or -H NAME.")
    return chats[0]


def _print_chats(chats: Sequence[NativeSession], *, as_json: bool, quiet: bool) -> None:
    print_list(
        chats,
        {
            "CHAT": lambda chat: chat.native_id,
            "HARNESS": lambda chat: chat.harness,
            "ACTIVE": lambda chat: when(chat.activity_time),
            "TITLE": lambda chat: chat.title,
            "FOLDER": lambda chat: chat.folder,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="No stored chats were found.",
    )
    if chats and not (as_json or quiet):
        screen.note("Import one with `trussctl session import CHAT`, or every one with --all.", "dim")


async def _import_chat(client: Client, host: str, chat: NativeSession) -> Session:
    """Returns once its rows have arrived, having repeated the warnings among them."""
    request = ImportSessionRequest(host_id=host, harness=chat.harness, native_id=chat.native_id)
    imported = await client.call(client.sessions.ImportSession, request)
    if imported.existed:
        screen.note(f"{literal_line(chat.native_id)} is in Truss already.", "dim")
        return imported.session
    transcript, printer = Transcript(imported.session), Printer(client, whole=False, live=False)
    async with aclosing(follow(client, transcript, needs_whole_text=lambda _: False)) as stream:
        async for news in stream:
            await printer.show(entry for entry in news.changed if entry.item.notice.level > item_pb2.NOTICE_LEVEL_INFO)
            if not transcript.session.importing:
                break
    return transcript.session


def _print_created(session: Session, as_json: bool) -> None:
    if as_json:
        print_json(session)
    else:
        screen.print(session.id)


async def native(client: Client, session_id: SessionId, as_json: AsJson = False) -> None:
    """Print the command that continues a chat in its harness's own terminal.

    The turns that you take there appear in Truss before its next prompt.

    $ eval "$(trussctl session native 3fa2)"
    """
    session = await get_session(client, session_id)
    if not session.native_id:
        raise TrussError(Reason.UNSUPPORTED, "Its harness has no conversation for it yet. Send it a prompt first.")
    request = GetNativeCommandRequest(
        host_id=session.host_id, harness=session.harness, native_id=session.native_id, folder=session.folder
    )
    response = await client.call(client.discovery.GetNativeCommand, request)
    if as_json:
        print_json(response)
    else:
        screen.print(exact(response.command))
    if session.active_turn_id:
        screen.note(f"It is at work in Truss. Wait, or run `trussctl session close {session.id}` first.", "warning")
    if not session.capabilities.history:
        screen.note(f"Truss cannot read {session.harness}'s chats, so it will not show what you say there.", "warning")
