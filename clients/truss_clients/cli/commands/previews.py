"""preview."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

import typer

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import preview_pb2 as pb
from truss_clients.cli.commands.terminals import print_output
from truss_clients.cli.options import HostName, Timeout
from truss_clients.cli.report import AsJson, Quiet, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal, literal_line
from truss_clients.previews import Preview, previews_in, standing, state_word
from truss_clients.queries import folder_on_host, hosts_by_id

_WORK = "The id of a worktree, its card or any chat; or a folder, such as `.`."
Work = Annotated[str, typer.Argument(metavar="WORK", help=_WORK)]
Name = Annotated[str, typer.Argument(metavar="[NAME]", help="As in truss.toml, or a port that an agent opened.")]

_LINES_AFTER_FAILURE = 20
_ACTIVE = (pb.PREVIEW_STATE_STARTING, pb.PREVIEW_STATE_RUNNING)


@dataclass(frozen=True)
class LinkOptions:
    path: Annotated[str, typer.Option(metavar="PATH", help="Where the link lands. Default: /.")] = ""
    by_port: Annotated[bool, typer.Option("--by-port", help="Link by a port, not by a name, as Safari needs.")] = False
    timeout: Timeout = 300
    host: HostName = ""


async def start(client: Client, work: Work, name: Name = "", *, options: LinkOptions) -> None:
    """Start a dev server, wait until it answers, and print a link to its page.

    The link works once, in a browser or in curl with a cookie jar. One that runs already just gives a new link.

    $ curl -L -b jar -c jar "$(trussctl preview start 3fa2)"
    """
    await _start(client, work, name, options, restart=False)


async def restart(client: Client, work: Work, name: Name = "", *, options: LinkOptions) -> None:
    """Run a dev server's command afresh, on the same port, and print a link to its page.

    $ trussctl preview restart 3fa2 api
    """
    await _start(client, work, name, options, restart=True)


async def list_previews(
    client: Client,
    work: Annotated[str, typer.Argument(metavar="[WORK]", help=_WORK)] = "",
    host: HostName = "",
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List the previews that have been started or offered; or all of one worktree or checkout.

    $ trussctl preview list
    """
    listed = await previews_in(client, _place(work, host) if work else None)
    hosts = {} if as_json or quiet else await hosts_by_id(client)
    print_list(
        listed.previews,
        {
            "ID": lambda each: each.id,
            "NAME": lambda each: each.name,
            "STATE": lambda each: state_word(each) if hosts[each.host_id].online else "host offline",
            "PORT": lambda each: each.port or "",
            "HOST": lambda each: hosts[each.host_id].name,
            "WORK": lambda each: each.worktree_id[:8] or each.folder,
            "ABOUT": lambda each: each.why or each.command,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="No preview is declared there." if work else "None has been started. See `trussctl preview start`.",
    )
    if listed.problem:
        screen.note(literal_line(listed.problem), "warning")


async def log(
    client: Client,
    work: Work,
    name: Name = "",
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing until it ends.")] = False,
    host: HostName = "",
) -> None:
    """Print a dev server's log, as plain lines.

    $ trussctl preview log 3fa2 --follow
    """
    preview = Preview(client, (await _started(client, work, name, host))[0])
    if preview.row.kind == pb.PREVIEW_KIND_OFFERED:
        raise TrussError(Reason.UNSUPPORTED, "An agent started that server itself, so Truss has no log of it.")
    await preview.until(lambda: not follow or bool(preview.row.terminal_id) or preview.row.state not in _ACTIVE)
    if preview.row.terminal_id:
        await print_output(client, preview.row.host_id, preview.row.terminal_id, follow=follow)
        await preview.refresh()
    if preview.row.state != pb.PREVIEW_STATE_RUNNING:
        screen.note(standing(preview.row))


async def problems(client: Client, work: Work, name: Name = "", host: HostName = "", as_json: AsJson = False) -> None:
    """List the console errors and failed requests that a preview's pages have had since it started.

    $ trussctl preview problems 3fa2
    """
    print_list(
        await Preview(client, (await _started(client, work, name, host))[0]).problems(),
        {
            "WHEN": lambda each: when(each.time),
            "KIND": lambda each: word(pb.PageProblemKind, each.kind),
            "TIMES": lambda each: each.count,
            "PAGE": lambda each: each.page,
            "TEXT": lambda each: each.text.partition("\n")[0],
        },
        as_json=as_json,
        quiet=False,
        if_empty="Its pages have reported none.",
    )


async def stop(client: Client, work: Work, name: Name = "", host: HostName = "") -> None:
    """Stop a dev server. With no name, stop all that are declared there, or else those that its agents opened.

    $ trussctl preview stop 3fa2
    """
    rows = await _started(client, work, name, host, needed=False)
    rows = [each for each in rows if each.kind == pb.PREVIEW_KIND_DECLARED] or rows
    wanted = [Preview(client, each) for each in rows if each.state in _ACTIVE or each.dormant]
    await asyncio.gather(*(preview.stop() for preview in wanted))
    names = ", ".join(preview.row.name for preview in wanted)
    screen.note(literal_line(f"Stopped {names}.") if wanted else "Nothing was running.")


async def _start(client: Client, work: str, name: str, options: LinkOptions, *, restart: bool) -> None:
    place = _place(work, options.host)
    preview = await Preview.start(client, place, name, restart=restart, on_news=lambda news: screen.note(news, "dim"))
    try:
        await preview.wait(options.timeout)
    except TrussError as error:
        if error.reason is Reason.PREVIEW_UNAVAILABLE and (text := await preview.log(_LINES_AFTER_FAILURE)):
            screen.note(literal(text), "dim")
        raise
    screen.print(await preview.link(options.path, by_port=options.by_port))


async def _started(client: Client, work: str, name: str, host: str, *, needed: bool = True) -> list[pb.Preview]:
    """That of the name, or else all, if they have ever been started."""
    known = (await previews_in(client, _place(work, host))).previews
    if name and all(each.name != name for each in known):
        others = f" It has {', '.join(each.name for each in known)}." if known else ""
        raise TrussError(Reason.NOT_FOUND, f"There is no preview {name!r} here.{others}")
    started = [each for each in known if name in ("", each.name) and each.HasField("start_time")]
    if needed and not started:
        command = " ".join(filter(None, ("trussctl preview start", work, name)))
        raise TrussError(Reason.NOT_FOUND, f"{name or 'A preview'} has not been started there. Run `{command}`.")
    return started


def _place(work: str, host: str) -> pb.PreviewPlace:
    if not work:
        raise typer.BadParameter("give an id or a folder.", param_hint="WORK")
    if "/" in work or work.startswith((".", "~")):
        return pb.PreviewPlace(host_id=host, folder=folder_on_host(work))
    if host:
        raise typer.BadParameter("it goes with a folder. A worktree or a chat has its own host.", param_hint="--host")
    return pb.PreviewPlace(work_id=work)
