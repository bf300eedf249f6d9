"""run and session send."""

from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from truss_api.errors import Reason, TrussError
from truss_api.sandbox import level_word
from truss_api.v1.session_pb2 import CreateSessionRequest, DeleteSessionRequest, Session
from truss_api.v1.turn_pb2 import TURN_STATE_QUEUED, SendPromptResponse
from truss_api.v1.work_pb2 import WORK_STATE_PREPARING, Work
from truss_clients.cli.attending import attend_turn, warn_if_offline
from truss_clients.cli.confinement import tell_denied_hosts, tell_sandbox
from truss_clients.cli.options import (
    Approve,
    Branch,
    Folder,
    HostName,
    ModelName,
    OwnWorktree,
    PromptText,
    Sandbox,
    SessionId,
    StackOn,
    Target,
    UsualHarness,
    approval_mode,
    sandbox_level,
    usual_harness,
)
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.literal import literal_line
from truss_clients.new_chat import repository_for, ticket_for, worktree_choice
from truss_clients.queries import folder_on_host, get_session, get_work, project_id
from truss_clients.stacks import stack_line

Attach = Annotated[
    list[Path] | None, typer.Option("--attach", "-a", metavar="FILE", help="Send a file or image along.")
]
Issues = Annotated[
    list[str] | None,
    typer.Option("--issue", metavar="NUMBER_OR_URL", help="Send an issue or a pull request along, quoted."),
]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Print the session's id and return.")]
Steer = Annotated[bool, typer.Option("--steer", help="Join the running turn, if there is one, instead of queueing.")]


async def run(
    client: Client,
    prompt: Annotated[
        str,
        typer.Argument(
            metavar="PROMPT",
            help="What to say; `-` reads it from stdin. With --issue it may be left out.",
            show_default=False,
        ),
    ] = "",
    harness: UsualHarness = "",
    folder: Folder = ".",
    model: ModelName = "",
    host: HostName = "",
    worktree: OwnWorktree = False,
    branch: Branch = "",
    start_point: Annotated[
        str,
        typer.Option(
            "--from", metavar="REF", help="A branch, a commit, or a pull request by number or URL. Default: the target."
        ),
    ] = "",
    below: StackOn = "",
    target: Target = "",
    project: Annotated[str, typer.Option(metavar="PROJECT", help="Make the worktree of this, in place of DIR.")] = "",
    share: Annotated[str, typer.Option("--in", metavar="WORK", help="Work in a worktree that is there.")] = "",
    approve: Approve = None,
    sandbox: Sandbox = None,
    tap: Annotated[bool, typer.Option("--tap", help="Record each model request and response.")] = False,
    manager: Annotated[bool, typer.Option("--manager", help="It may dispatch cards and start other agents.")] = False,
    title: Annotated[str, typer.Option(metavar="TEXT", help="Default: the start of the prompt.")] = "",
    attach: Attach = None,
    issues: Issues = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Start a session and run its first turn.

    The agent's text goes to stdout and all else to stderr. The exit status is 1 unless the turn completes. Ctrl-C
    cancels the turn, and a second one detaches. --branch, --from, --on, --target and --project each imply --worktree.
    With that, a folder that --host does not have is taken from the hub's machine, and the work travels between the two.

    $ trussctl run -w "Round refunds once"
    $ trussctl run -H pi "Why does the build fail?"
    $ trussctl run -w --issue 471
    $ trussctl run --from 482 "Review this"
    $ git diff | trussctl run -H claude --approve none -
    """
    if not (prompt or issues or attach):
        raise typer.BadParameter("say what the agent should do.", param_hint="PROMPT")
    if share and (branch or start_point or target or project or host):
        raise typer.BadParameter("a worktree that is there has its own branch, target and host.", param_hint="--in")
    if below and (share or start_point or project):
        raise typer.BadParameter("it gives the project and the start of a new worktree.", param_hint="--on")
    if issues and not prompt:
        prompt = "Resolve the attached issue." if len(issues) == 1 else "Resolve the attached issues."
    draft = Draft.read(prompt, attach or (), issues or ())
    choice = worktree_choice(
        draft.text,
        worktree=worktree,
        branch=branch,
        start_point=start_point,
        target=target,
        share=share,
        stack_on=below,
        project_id=project and await project_id(client, project),
    )
    request = CreateSessionRequest(
        harness=harness,
        host_id=host,
        folder=folder_on_host(folder),
        model=model,
        title=title,
        tap=tap,
        manager=manager,
        approval_mode=approval_mode(approve),
        sandbox=sandbox_level(sandbox),
        worktree=choice,
    )
    request.harness = harness or usual_harness(await repository_for(client, request))
    if issues and (first := await ticket_for(client, request, issues[0])) and request.HasField("worktree"):
        request.worktree.prompt = first.title

    async def sending() -> tuple[Session, SendPromptResponse]:
        session = (await client.call(client.sessions.CreateSession, request)).session
        try:
            whole = draft.with_pull(await get_work(client, session.worktree_id)) if start_point else draft
            sent = await whole.send(client, session.id)
        except TrussError as error:
            if error.reason not in (Reason.HUB_UNREACHABLE, Reason.TIMED_OUT):  # then it may have been taken
                with suppress(TrussError):
                    await client.call(client.sessions.DeleteSession, DeleteSessionRequest(session_id=session.id))
            raise
        if not detach:
            screen.note(literal_line(f"Session {session.id}: {session.harness} in {session.folder}"), "dim")
        await tell_sandbox(client, session.project_id, session.sandbox)
        if session.worktree_id:
            work = await get_work(client, session.worktree_id)
            waits = ". The prompt waits while it is prepared." if work.state == WORK_STATE_PREPARING else ""
            screen.note(literal_line(f"Worktree {work.id}: branch {work.branch}, into {work.target}{waits}"), "dim")
            if below:
                screen.note(await _stack_words(client, work), "dim")
            if work.foreign:
                screen.note(literal_line(_foreign_words(work, session)), "dim")
        return session, sent

    session = await see_through(client, sending(), detach=detach, as_json=as_json)
    if session.worktree_id:
        _tell_what_is_next(await get_work(client, session.worktree_id))


async def _stack_words(client: Client, work: Work) -> str:
    lower = await get_work(client, work.stack.below_id)
    lacking = f" It gets that one's uncommitted work after `trussctl worktree check {lower.id[:8]}`."
    return f"It stands on {stack_line(work.stack)}.{lacking if lower.status.uncommitted else ''}"


def _foreign_words(work: Work, session: Session) -> str:
    level = f" Its sandbox is {level_word(session.chosen_sandbox)}." if session.chosen_sandbox else ""
    return f"{work.pull.label} is somebody else's: its settings and hooks are ignored.{level}"


def _tell_what_is_next(work: Work) -> None:
    if work.reason:  # such as that its set-up failed, or that its target could not be fetched
        screen.note(literal_line(work.reason), "warning")
    short = work.id[:8]
    screen.note(f"Review it with `trussctl worktree diff {short}`, then `trussctl worktree merge {short}`.", "dim")


async def send(
    client: Client,
    session_id: SessionId,
    prompt: PromptText,
    steer: Steer = False,
    attach: Attach = None,
    issues: Issues = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Send a prompt to a session, and follow its turn as `run` does.

    If the session is at work, the prompt waits in its queue.

    $ trussctl session send 3fa2 "Now add a test" --attach screenshot.png
    """
    draft = Draft.read(prompt, attach or (), issues or ())

    async def sending() -> tuple[Session, SendPromptResponse]:
        session = await get_session(client, session_id)
        sent = await draft.send(client, session.id, steer=steer)
        if sent.turn.state == TURN_STATE_QUEUED and not steer:
            screen.note(f"Queued as {sent.turn.id}; it starts when the turns before it have ended.", "dim")
        return session, sent

    await see_through(client, sending(), detach=detach, as_json=as_json)


async def see_through(
    client: Client, sending: Coroutine[Any, Any, tuple[Session, SendPromptResponse]], *, detach: bool, as_json: bool
) -> Session:
    if not detach:
        session = await attend_turn(client, sending, as_json=as_json)
        await tell_denied_hosts(client, session)
        return session
    session, sent = await sending
    if as_json:
        print_json(sent.turn)
    else:
        screen.print(session.id)
    await warn_if_offline(client, session)
    return session
