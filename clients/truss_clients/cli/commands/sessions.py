"""Listing sessions and changing them."""

import posixpath
from collections.abc import Sequence
from typing import Annotated

import typer

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import session_pb2, turn_pb2
from truss_api.v1.session_pb2 import ApprovalMode, Session, SessionState, UpdateSessionRequest
from truss_api.v1.work_pb2 import Work
from truss_clients.cli.options import (
    Approve,
    LevelWord,
    ModelName,
    SessionId,
    approval_mode,
    parse_pairs,
    sandbox_level,
)
from truss_clients.cli.report import AsJson, Quiet, print_fields, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.host_words import host_state
from truss_clients.lines import when
from truss_clients.queries import all_work, get_session, hosts_by_id, openings_of
from truss_clients.sandbox_words import chat_level, reached_hosts
from truss_clients.work_lines import standing

SessionIds = Annotated[list[str], typer.Argument(metavar="SESSION...", help="Ids, or unique prefixes of them.")]
_BAD_ENDINGS = (turn_pb2.TURN_STATE_FAILED, turn_pb2.TURN_STATE_INTERRUPTED)
_CHOICES_SHOWN = 8
_ROWS_SHOWN = 100


# It takes flags only: any other kind of option makes typer import pydantic, which is half again the start-up time.
async def list_sessions(
    client: Client,
    everything: Annotated[bool, typer.Option("--all", "-a", help="Include older and archived sessions.")] = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List sessions, newest first. The table stops at 100; `--json` and `-q` do not.

    $ trussctl session list -q
    """
    request = session_pb2.ListSessionsRequest(include_archived=everything)
    if everything or as_json or quiet:
        sessions, more = await client.rows(client.sessions.ListSessions, request, lambda page: page.sessions), False
    else:
        request.page_size = _ROWS_SHOWN
        newest = await client.call(client.sessions.ListSessions, request)
        sessions, more = list(newest.sessions), bool(newest.next_page_token)
    worktrees = await _worktrees_of(client, sessions)
    print_list(
        sessions,
        {
            "ID": lambda session: session.id,
            "STATE": _state,
            "HARNESS": lambda session: session.harness,
            "ACTIVE": lambda session: when(session.activity_time),
            "FOLDER": lambda session: posixpath.basename(session.folder),
            **({"WORKTREE": lambda session: worktrees.get(session.worktree_id, Work()).branch} if worktrees else {}),
            "TITLE": lambda session: session.title,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty=f"There are no sessions{'' if everything else ' outside the archive'}. "
        "Start one with `trussctl run -H NAME PROMPT`.",
    )
    if more:
        screen.note(f"These are the newest {len(sessions)}: add --all to see the rest.", "dim")


async def _worktrees_of(client: Client, sessions: Sequence[Session]) -> dict[str, Work]:
    """By id. Empty for an agent, which may not list them."""
    wanted = {session.worktree_id for session in sessions} - {""}
    try:
        return {work.id: work for work in await all_work(client) if work.id in wanted} if wanted else {}
    except TrussError as error:
        if error.reason != Reason.FORBIDDEN:
            raise
        return {}


def _state(session: Session) -> str:
    if session.archived:
        return "archived"
    if session.importing:
        return "importing"
    state = word(SessionState, session.state)
    if session.state == session_pb2.SESSION_STATE_IDLE and session.last_turn_state in _BAD_ENDINGS:
        return f"{state} ({word(turn_pb2.TurnState, session.last_turn_state)})"
    return f"{state} +{session.queued_turns}" if session.queued_turns else state


async def show(client: Client, session_id: SessionId, as_json: AsJson = False) -> None:
    """Show a session's state and settings.

    $ trussctl session show 3fa2
    """
    session = await get_session(client, session_id)
    if as_json:
        print_json(session)
        return
    host = (await hosts_by_id(client)).get(session.host_id)
    work = (await _worktrees_of(client, [session])).get(session.worktree_id)
    context = session.context
    fields = {
        "id": session.id,
        "title": session.title,
        "state": _state(session),
        "harness": session.harness,
        "host": host and (host.name if host.online else f"{host.name} ({host_state(host)})"),
        "folder": session.folder,
        "worktree": f"{work.id}: {work.branch}, into {work.target}. {standing(work)}" if work else session.worktree_id,
        "approve": word(ApprovalMode, session.approval_mode),
        "sandbox": chat_level(session),
        "may also": ", ".join(await openings_of(client, session.id)),
        "reached": reached_hosts(session, allowed=True),
        "denied": reached_hosts(session, allowed=False),
        "model": session.model,
    }
    for setting in session.settings:
        choices = [choice.value for choice in setting.choices]
        offer = ", ".join(choices) if len(choices) <= _CHOICES_SHOWN else f"{len(choices)} choices, which --json lists"
        fields[setting.id] = f"{setting.value} (of {offer})" if offer else setting.value
    used = f"{'about ' if context.estimated else ''}{context.used:,}{f' of {context.size:,}' if context.size else ''}"
    print_fields(
        fields
        | {
            "context": session.HasField("context") and f"{used} tokens",
            "cost": session.HasField("cost_usd") and f"${session.cost_usd:.4f}",
            "commands": " ".join(f"/{command.name}" for command in session.commands),
            "can": ", ".join(field.name.replace("_", " ") for field, _ in session.capabilities.ListFields()),
            "forked from": session.forked_from,
            "created": when(session.create_time),
            "active": when(session.activity_time),
        }
    )


async def set_settings(
    client: Client,
    session_id: SessionId,
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="SETTING=VALUE...", help="Others that `session show` lists.")
    ] = None,
    model: ModelName = "",
    mode: Annotated[str, typer.Option("--mode", metavar="MODE", help="One of the harness's own modes.")] = "",
    approve: Approve = None,
    sandbox: Annotated[LevelWord | None, typer.Option(case_sensitive=False, help="What its agent can touch.")] = None,
    tap: Annotated[bool | None, typer.Option("--tap/--no-tap", help="The model tap, from the next turn.")] = None,
) -> None:
    """Switch a session's model, mode, approval mode, sandbox or another setting.

    $ trussctl session set 3fa2 --model sonnet --approve all
    """
    values = dict(parse_pairs(settings, "SETTING=VALUE"))
    values |= {name: value for name, value in (("model", model), ("mode", mode)) if value}
    if not values and not approve and not sandbox and tap is None:
        raise typer.BadParameter("give --model, --mode, --approve, --sandbox, --tap or SETTING=VALUE.")
    request = UpdateSessionRequest(
        session_id=session_id, settings=values, approval_mode=approval_mode(approve), tap=tap
    )
    request.sandbox = sandbox_level(sandbox)
    await client.call(client.sessions.UpdateSession, request)


async def cancel(client: Client, session_id: SessionId) -> None:
    """Stop the turn at work; queued prompts go on.

    $ trussctl session cancel 3fa2
    """
    response = await client.call(client.turns.CancelTurn, turn_pb2.CancelTurnRequest(session_id=session_id))
    if not response.HasField("turn"):
        screen.note("No turn was at work.")


async def close(client: Client, session_ids: SessionIds) -> None:
    """Cancel a session's turns and end its processes.

    The transcript stays, and a new prompt reopens it.

    $ trussctl session close 3fa2
    """
    for session_id in session_ids:
        await client.call(client.sessions.CloseSession, session_pb2.CloseSessionRequest(session_id=session_id))


async def rename(client: Client, session_id: SessionId, title: Annotated[str, typer.Argument(metavar="TITLE")]) -> None:
    """Give a session another title.

    $ trussctl session rename 3fa2 "Flaky login test"
    """
    await client.call(client.sessions.UpdateSession, UpdateSessionRequest(session_id=session_id, title=title))


async def archive(
    client: Client,
    session_ids: SessionIds,
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back to the list.")] = False,
) -> None:
    """Close a session and hide it from the list. Queued prompts are not sent, and stay in its transcript.

    $ trussctl session archive 3fa2
    """
    for session_id in session_ids:
        session = await get_session(client, session_id)
        await client.call(client.sessions.UpdateSession, UpdateSessionRequest(session_id=session.id, archived=not undo))
        if session.active_turn_id and not undo:
            screen.note(f"Its turn was stopped; `trussctl session send {session.id[:8]} PROMPT` goes on.", "warning")
        if session.queued_turns and not undo:
            screen.note(f"Its queue was not sent; `trussctl session log {session.id[:8]}` has it.", "warning")


async def delete(client: Client, session_ids: SessionIds) -> None:
    """Close a session and remove its transcript for good.

    Its files, and the harness's own record of the chat, stay.

    $ trussctl session delete 3fa2
    """
    for session_id in session_ids:
        await client.call(client.sessions.DeleteSession, session_pb2.DeleteSessionRequest(session_id=session_id))
