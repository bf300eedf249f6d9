"""Taking a chat back to before one of its prompts, and returning to what that set aside."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

import typer

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import rewind_pb2 as pb
from truss_api.v1.checkpoint_pb2 import GetRestorePlanResponse
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import SendPromptResponse, TurnState
from truss_api.wording import plural
from truss_clients.change_lines import change_line
from truss_clients.cli import doubts
from truss_clients.cli.asking import can_ask
from truss_clients.cli.commands.prompts import Attach, Detach, see_through
from truss_clients.cli.doubts import DryRun, Kept, Own, SureOnly
from truss_clients.cli.options import ModelName, SessionId
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.lines import when
from truss_clients.literal import literal, literal_line
from truss_clients.queries import by_prefix, get_session
from truss_clients.rewinds import Rewinding, effect_lines, prompt_sent, rewinds_of, span_of, turns_of

T = TypeVar("T")

_MOST_TURNS = 2**32 - 1


@dataclass(frozen=True)
class FileOptions:
    keep_files: Annotated[bool, typer.Option("--keep-files", help="Leave the files and commits as they are.")] = False
    kept: Kept = None
    own: Own = None
    sure_only: SureOnly = False
    dry_run: DryRun = False

    def apply_to(self, rewinding: Rewinding) -> None:
        if self.own and self.sure_only:
            raise typer.BadParameter("give --own or --sure-only, not both.")
        if self.keep_files and (self.kept or self.own or self.sure_only):
            raise typer.BadParameter("--keep-files leaves every file, so it needs no --keep, --own or --sure-only.")
        rewinding.files = pb.RewindFiles(keep=self.keep_files, kept_paths=self.kept)
        if self.own or self.sure_only:
            rewinding.answer(self.own or ())


async def rewind(
    client: Client,
    session_id: SessionId,
    turn: Annotated[
        int, typer.Argument(metavar="TURN", min=1, max=_MOST_TURNS, help="Its number in `trussctl session turns`.")
    ],
    prompt: Annotated[
        str | None, typer.Argument(metavar="PROMPT", help="What to say in its place; `-` reads it from stdin.")
    ] = None,
    *,
    again: Annotated[bool, typer.Option("--again", help="Send that turn's prompt again.")] = False,
    harness: Annotated[str, typer.Option("--harness", "-H", metavar="NAME", help="Go on with this harness.")] = "",
    model: ModelName = "",
    attach: Attach = None,
    drop: Annotated[bool, typer.Option("--drop-attachments", help="Leave out that turn's attachments.")] = False,
    files: FileOptions,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Put a chat and its changes to the files back to before a turn, and run a new prompt as `send` does.

    A turn at work is stopped. In a worktree the chat's commits go too, unless they were pushed. Nothing is deleted:
    `session return` brings it all back. With no prompt it prints the rewind's id.

    $ trussctl session rewind 3fa2 4 "Use a queue instead"
    $ trussctl session rewind 3fa2 4 --again -m opus
    $ trussctl session rewind 3fa2 4 --keep-files
    """
    if again and prompt is not None:
        raise typer.BadParameter("give a prompt or --again, not both.")
    sends = again or prompt is not None
    if (attach or drop) and not sends:
        raise typer.BadParameter("attachments go with a prompt: give one, or --again.")
    text = Draft.read(prompt).text if prompt == "-" else prompt
    session = await get_session(client, session_id)
    rewinding = Rewinding(client, session, pb.RewindPoint(number=turn), harness=harness, model=model)
    files.apply_to(rewinding)
    if files.dry_run:
        await _show_plan(rewinding, as_json=as_json)
        return

    wanted = await rewinding.prompt_of(text, attach or ())
    if drop:
        wanted.dropped_attachments.extend(each.digest for each in (await rewinding.plan()).turn.attachments)
    response = await _once_clear(rewinding, lambda: rewinding.rewind(wanted if sends else None))
    _tell(session, f"Rewound {span_of(response.rewind)}.", response.effect, response.rewind)

    async def sent() -> tuple[Session, SendPromptResponse]:
        return session, prompt_sent(response)

    if sends:
        await see_through(client, sent(), detach=detach, as_json=as_json)
    elif as_json:
        print_json(response.rewind)
    else:
        screen.print(response.rewind.id)


async def return_to(
    client: Client,
    session_id: SessionId,
    rewind_id: Annotated[
        str, typer.Argument(metavar="REWIND", help="One from `trussctl session rewinds`. Default: the last.")
    ] = "",
    *,
    files: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Bring back the turns that a rewind set aside, with their files and commits.

    What was said since is set aside in its turn, and the id of that new rewind is printed.

    $ trussctl session return 3fa2
    """
    session = await get_session(client, session_id)
    if not (rewinds := await rewinds_of(client, session.id)):
        raise TrussError(Reason.NOT_FOUND, "Nothing of this chat is rewound.")
    chosen = by_prefix(rewinds, rewind_id, "rewind", "session rewinds") if rewind_id else rewinds[-1]
    rewinding = Rewinding(client, session, rewind_id=chosen.id)
    files.apply_to(rewinding)
    if files.dry_run:
        await _show_plan(rewinding, as_json=as_json)
        return
    response = await _once_clear(rewinding, rewinding.go_back)
    _tell(session, f"Returned to {span_of(chosen)}.", response.effect, response.rewind)
    if as_json:
        print_json(response)
    elif response.rewind.id:
        screen.print(response.rewind.id)


async def list_rewinds(client: Client, session_id: SessionId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List what has been rewound in a chat. `session log --rewind ID` prints one.

    $ trussctl session rewinds 3fa2
    """
    print_list(
        await rewinds_of(client, session_id),
        {
            "ID": lambda each: each.id,
            "WHEN": lambda each: when(each.create_time),
            "HOLDS": span_of,
            "PROMPT": lambda each: each.title,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="Nothing of it is rewound.",
    )


async def list_turns(client: Client, session_id: SessionId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List a chat's turns, with the numbers that `rewind` and `fork` take.

    $ trussctl session turns 3fa2
    """
    print_list(
        await turns_of(client, session_id),
        {
            "TURN": lambda each: each.id if quiet else each.number,
            "WHEN": lambda each: when(each.create_time),
            "STATE": lambda each: word(TurnState, each.state),
            "PROMPT": lambda each: each.prompt.text.strip().partition("\n")[0][:200],
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="It has no turns.",
    )


async def _once_clear(rewinding: Rewinding, run: Callable[[], Awaitable[T]]) -> T:
    """A refusal changes nothing, so the plan is read only after one."""
    try:
        return await run()
    except TrussError as error:
        if error.reason not in (Reason.FILE_CHANGED, Reason.WORK_AT_RISK):
            raise
    plan = (await rewinding.plan()).files
    if plan.unsure and not (plan.clashes or rewinding.files.HasField("answer")) and can_ask():
        rewinding.answer(await doubts.ask_whose(plan.unsure, "rewound"))
        plan = (await rewinding.plan()).files
    _refuse_unless_clear(rewinding, plan)
    return await run()


def _refuse_unless_clear(rewinding: Rewinding, plan: GetRestorePlanResponse) -> None:
    answered = rewinding.files.HasField("answer")
    doubts.refuse_unless_clear(plan, "rewound", "`--keep-files` leaves them all", answered=answered)


async def _show_plan(rewinding: Rewinding, *, as_json: bool) -> None:
    plan = await rewinding.plan()
    if as_json:
        print_json(plan)
    else:
        screen.print(f"{plural(plan.turn_count, 'turn')} would be set aside.")
        for change in plan.files.files:
            screen.print(change_line(change))
        for subject in plan.commits:
            screen.print(f"The commit “{literal_line(subject)}” would be taken back.")
        for remark in plan.remarks:
            screen.note(literal(remark), "warning")
    _refuse_unless_clear(rewinding, plan.files)


def _tell(session: Session, deed: str, effect: pb.RewindEffect, made: pb.Rewind) -> None:
    undo = f" Undo with `trussctl session return {session.id[:8]} {made.id[:8]}`." if made.id else ""
    screen.note(deed + undo, "dim")
    for line in effect_lines(effect):
        screen.note(*line)
