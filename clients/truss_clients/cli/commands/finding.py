"""Looking through all sessions: their text, and the audit log."""

from datetime import UTC
from typing import Annotated

import typer

from truss_api import limits
from truss_api.enums import word
from truss_api.v1.search_pb2 import Hit, HitKind, SearchItemsRequest
from truss_api.v1.timeline_pb2 import ListTimelineRequest, TimelineEntry
from truss_clients.cli.options import ForTask, InProject, InSession, OnHarness
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.synonyms import command_word
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.queries import filter_for

Limit = Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="At most so many, the newest first.")]

_KINDS = {word(HitKind, kind): kind for kind in HitKind.values() if kind}


async def search(
    client: Client,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="Words to find, as typed. No sign is special.")],
    phrase: Annotated[bool, typer.Option("--phrase", help="The words must stand together.")] = False,
    kind: Annotated[list[str] | None, typer.Option("--kind", metavar="KIND", help=", ".join(_KINDS))] = None,
    project: InProject = "",
    session: InSession = "",
    harness: OnHarness = "",
    task: ForTask = "",
    limit: Limit = 50,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Find text in all transcripts and tool calls.

    $ trussctl search refund_total --project billing --kind tool
    """
    if not {each.lower() for each in kind or ()} <= _KINDS.keys():
        raise typer.BadParameter(f"choose from {', '.join(_KINDS)}.", param_hint="--kind")
    request = SearchItemsRequest(
        text=" ".join(text),
        phrase=phrase,
        kinds=[_KINDS[each.lower()] for each in kind or ()],
        filter=await filter_for(client, project, session, harness, task),
        page_size=min(limit, limits.MAX_PAGE_ROWS),
    )
    hits: list[Hit] = []
    async for page in client.pages(client.search.SearchItems, request):
        hits += page.hits
        if len(hits) >= limit:
            break
    print_list(
        hits[:limit],
        {
            "SESSION": lambda hit: hit.session_id,
            "WHEN": lambda hit: when(hit.time),
            "KIND": lambda hit: word(HitKind, hit.kind) + ", rewound" * bool(hit.rewind_id),
            "TITLE": lambda hit: hit.session_title[:30],
            "TEXT": lambda hit: "".join(span.text for span in hit.snippet),
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="Nothing matches.",
    )


async def timeline(
    client: Client,
    kind: Annotated[list[str] | None, typer.Option("--kind", metavar="KIND", help="Such as approval or tool.")] = None,
    actor: Annotated[str, typer.Option(metavar="NAME", help="Only what this token or host did.")] = "",
    project: InProject = "",
    session: InSession = "",
    task: ForTask = "",
    limit: Limit = 50,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Print the audit log.

    $ trussctl timeline --kind approval --project billing
    """
    request = ListTimelineRequest(
        filter=await filter_for(client, project, session, task=task),
        kinds=map(command_word, kind or ()),
        actor=actor,
        with_detail=as_json,
        page_size=min(limit, limits.MAX_PAGE_ROWS),
    )
    entries: list[TimelineEntry] = []
    async for page in client.pages(client.timeline.ListTimeline, request):
        entries += page.entries
        if len(entries) >= limit:
            break
    print_list(
        entries[:limit],
        {
            "ID": lambda entry: entry.id,
            "TIME": lambda entry: f"{entry.time.ToDatetime(UTC).astimezone():%Y-%m-%d %H:%M:%S}",
            "SESSION": lambda entry: entry.session_id[:8],
            "ACTOR": lambda entry: entry.actor,
            "KIND": lambda entry: entry.kind,
            "WHAT": lambda entry: entry.summary,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="Nothing matches.",
    )
