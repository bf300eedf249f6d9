"""The inbox."""

from typing import Annotated, Literal

import typer

from truss_api.enums import value_of, word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import feed_pb2 as pb
from truss_clients.cli.options import InProject, SessionId
from truss_clients.cli.report import AsJson, Quiet, print_fields, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal
from truss_clients.queries import filter_for

EntryId = Annotated[str, typer.Argument(metavar="ENTRY", help="Its id, or a unique prefix of it.")]
EntryIds = Annotated[list[str] | None, typer.Argument(metavar="ENTRY...")]
Everything = Annotated[bool, typer.Option("--all", "-a", help="Every open entry.")]
Undo = Annotated[bool, typer.Option("--undo")]
Kind = Literal["approval", "finished", "task", "error", "warning", "report", "todo"]


async def list_feed(
    client: Client,
    view: Annotated[
        Literal["unread", "saved", "all"] | None, typer.Option(help="Default: those that are open.")
    ] = None,
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False)] = None,
    sort: Annotated[Literal["newest", "oldest"] | None, typer.Option(help="Default: the most urgent first.")] = None,
    project: InProject = "",
    limit: Annotated[int, typer.Option(min=1, metavar="N")] = 100,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List what needs you.

    $ trussctl feed list --view unread
    """
    wanted = pb.FeedFilter(view=value_of(pb.FeedView, view), kind=value_of(pb.EntryKind, kind))
    wanted.project_id = (await filter_for(client, project)).project_id
    request = pb.ListFeedRequest(filter=wanted, order=value_of(pb.FeedOrder, sort), page_size=min(limit + 1, 1000))
    entries: list[pb.Entry] = []
    async for page in client.pages(client.feed.ListFeed, request):
        entries += page.entries
        if len(entries) > limit:
            screen.note(f"There are more than {limit}: raise --limit to see them.", "dim")
            break
    print_list(
        entries[:limit],
        {
            "ID": lambda entry: entry.id,
            "KIND": lambda entry: word(pb.EntryKind, entry.kind),
            "STATE": _state,
            "WHEN": lambda entry: when(entry.time),
            "FROM": lambda entry: entry.source,
            "TITLE": lambda entry: entry.title,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="Nothing needs you.",
    )


async def show(client: Client, entry_id: EntryId, as_json: AsJson = False) -> None:
    """Show an entry whole.

    $ trussctl feed show 9b1e
    """
    request = pb.ListFeedRequest(filter=pb.FeedFilter(view=pb.FEED_VIEW_ALL, entry_ids=[entry_id]))
    (entry,) = (await client.call(client.feed.ListFeed, request)).entries
    if as_json:
        print_json(entry)
        return
    about = {"session": entry.session_id, "approval": entry.approval_id, "task": entry.task_id, "todo": entry.todo_id}
    print_fields(
        {"title": entry.title, "from": entry.source, "when": when(entry.time), "state": _state(entry), **about}
    )
    screen.print(literal(f"\n{entry.text}".rstrip()))


async def read(client: Client, entry_ids: EntryIds = None, everything: Everything = False, undo: Undo = False) -> None:
    """Mark entries as read.

    $ trussctl feed read --all
    """
    await _update(client, entry_ids, everything, pb.UpdateFeedRequest(read=not undo))


async def save(client: Client, entry_ids: EntryIds = None, undo: Undo = False) -> None:
    """Keep entries for later.

    $ trussctl feed save 9b1e
    """
    await _update(client, entry_ids, False, pb.UpdateFeedRequest(saved=not undo))


async def dismiss(
    client: Client, entry_ids: EntryIds = None, everything: Everything = False, undo: Undo = False
) -> None:
    """Take entries out of the inbox. An open approval stays until it is answered.

    $ trussctl feed dismiss 9b1e
    """
    await _update(client, entry_ids, everything, pb.UpdateFeedRequest(dismissed=not undo))


async def share(
    client: Client, entry_id: EntryId, session_id: SessionId, note: Annotated[str, typer.Option(metavar="TEXT")] = ""
) -> None:
    """Put an entry into a chat.

    $ trussctl feed share 9b1e 3fa2 --note "Fix what it found"
    """
    request = pb.ShareWithAgentRequest(session_id=session_id, entry_id=entry_id, note=note)
    await client.call(client.feed.ShareWithAgent, request)


async def post(
    client: Client,
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    text: Annotated[str, typer.Argument(metavar="TEXT")] = "",
) -> None:
    """Post a report, as from a script.

    $ trussctl feed post "The nightly build passed"
    """
    screen.print((await client.call(client.feed.PostReport, pb.PostReportRequest(title=title, text=text))).entry.id)


def _state(entry: pb.Entry) -> str:
    marks = {"resolved": entry.resolved, "dismissed": entry.dismissed, "unread": not entry.read, "saved": entry.saved}
    return ", ".join(mark for mark, applies in marks.items() if applies) or "read"


async def _update(client: Client, entry_ids: list[str] | None, everything: bool, request: pb.UpdateFeedRequest) -> None:
    if bool(entry_ids) == everything:
        raise TrussError(Reason.INVALID, "Name the entries, or else give --all.")
    if entry_ids:
        request.filter.CopyFrom(pb.FeedFilter(view=pb.FEED_VIEW_ALL, entry_ids=entry_ids))
    while (updated := await client.call(client.feed.UpdateFeed, request)).more:
        pass
    if updated.waiting:
        screen.note("An open approval stays, since its agent waits. `trussctl approval list` has it.", "warning")
