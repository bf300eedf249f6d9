"""The operator's slash commands. Any other goes to the harness, and so does one that starts with two slashes."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import level_word
from truss_api.v1 import item_pb2, project_pb2, session_pb2, turn_pb2
from truss_api.v1.cost_pb2 import ListBudgetsRequest, SetBudgetRequest
from truss_api.v1.session_pb2 import ApprovalMode
from truss_api.v1.work_service_pb2 import MoveToWorktreeRequest
from truss_clients.queries import get_session, openings_of
from truss_clients.sandbox_words import MEANINGS, reached_hosts
from truss_clients.tui.chat.pane import ChatPane, Slash
from truss_clients.tui.chat.previews import Previews
from truss_clients.tui.chat.restoring import offer_restore
from truss_clients.tui.chat.rewinding import offer_rewind, offer_rewound
from truss_clients.tui.choosing import choose_harness, choose_session, choose_setting
from truss_clients.tui.dialogs import Confirm, Pick, ask_text
from truss_clients.tui.review.worktree import WorkReview
from truss_clients.tui.view import Page

COMMANDS: dict[str, Slash] = {}


def _command(function: Callable[[ChatPane, str], Awaitable[object]]) -> Slash:
    COMMANDS[function.__name__.strip("_")] = slash = Slash(function.__doc__ or "", function)
    return slash


async def _update(chat: ChatPane, **fields: Any) -> None:
    request = session_pb2.UpdateSessionRequest(session_id=chat.session_id, **fields)
    await chat.client.call(chat.client.sessions.UpdateSession, request)


async def _choose_setting(chat: ChatPane, name: str, value: str) -> None:
    if chosen := value or await choose_setting(chat, chat.session, name):
        await _update(chat, settings={name: chosen})


@_command
async def _new(chat: ChatPane, _: str) -> None:
    """Start a new chat"""
    chat.truss.action_new_chat()


@_command
async def _split(chat: ChatPane, _: str) -> None:
    """Open another chat beside this one"""
    if other := await choose_session(chat, "Open beside"):
        await chat.truss.open_chat(other.id, beside=True)


@_command
async def _close(chat: ChatPane, _: str) -> None:
    """Close this pane; the chat goes on"""
    chat.truss.close_chat(chat)


@_command
async def _stop(chat: ChatPane, _: str) -> None:
    """Stop the running turn"""
    await chat.client.call(chat.client.turns.CancelTurn, turn_pb2.CancelTurnRequest(session_id=chat.session_id))


@_command
async def _model(chat: ChatPane, value: str) -> None:
    """Switch the model"""
    await _choose_setting(chat, "model", value)


@_command
async def _mode(chat: ChatPane, value: str) -> None:
    """Switch the harness's mode"""
    await _choose_setting(chat, "mode", value)


@_command
async def _approve(chat: ChatPane, value: str) -> None:
    """Ask about permissions, allow all, or allow none"""
    modes = {word(ApprovalMode, mode): mode for mode in ApprovalMode.values() if mode}
    if mode := modes.get(value.lower()) or await chat.ask(Pick("Permissions", modes.items())):
        await _update(chat, approval_mode=mode)


@_command
async def _sandbox(chat: ChatPane, value: str) -> None:
    """Change what the agent can touch"""
    levels = {level_word(level): level for level in MEANINGS}
    choices = [(f"{name}: {MEANINGS[level]}", level) for name, level in levels.items()]
    if level := levels.get(value.lower()) or await chat.ask(Pick("Sandbox", choices)):
        await _update(chat, sandbox=level)


@_command
async def _openings(chat: ChatPane, _: str) -> None:
    """Show what its sandbox lets through, and the hosts that it tried"""
    session = await get_session(chat.client, chat.session_id)
    facts = {
        "It may also": ", ".join(await openings_of(chat.client, session.id)),
        "It reached": reached_hosts(session, allowed=True),
        "It was denied": reached_hosts(session, allowed=False),
    }
    chat.say(" ".join(f"{start} {rest}." for start, rest in facts.items() if rest) or "Its sandbox has no openings.")


@_command
async def _budget(chat: ChatPane, value: str) -> None:
    """Raise the budget that holds this chat"""
    costs, held = chat.client.costs, ListBudgetsRequest(stopping_session_id=chat.session_id)
    if not (budgets := (await chat.client.call(costs.ListBudgets, held)).budgets):
        raise TrussError(Reason.NOT_FOUND, "No budget holds this chat. `trussctl budget` sets them.")
    if typed := value or await chat.ask(ask_text(chat.session.held_by, "The new budget, in US dollars")):
        try:
            budgets[0].limit_usd = float(typed.removeprefix("$"))
        except ValueError:
            raise TrussError(Reason.INVALID, "Give an amount of dollars, as in /budget 25") from None
        await chat.client.call(costs.SetBudget, SetBudgetRequest(budget=budgets[0]))


@_command
async def _trust(chat: ChatPane, _: str) -> None:
    """Load this project's own settings and hooks, or ignore them"""
    choices = [
        ("Trust: load them", project_pb2.TRUST_TRUSTED),
        ("Do not trust: ignore them", project_pb2.TRUST_UNTRUSTED),
    ]
    if trust := await chat.ask(Pick("This project's settings can run commands as you", choices)):
        request = project_pb2.TrustProjectRequest(project_id=chat.session.project_id, trust=trust)
        await chat.client.call(chat.client.projects.TrustProject, request)
        chat.say("That holds for all its chats, from their next prompt.")


@_command
async def _queue(chat: ChatPane, _: str) -> None:
    """Edit, steer with or remove a queued prompt"""
    if not chat.queued:
        raise TrussError(Reason.NOT_FOUND, "No prompt is queued.")
    client, ask = chat.client, chat.ask
    if not (turn := await ask(Pick("Queued prompts", [(each.prompt.text[:200], each) for each in chat.queued]))):
        return
    deed = await ask(
        Pick("What to do with it", [(each, each) for each in ("Take it back to edit", "Steer now", "Remove")])
    )
    if deed == "Steer now":
        await client.call(client.turns.EditPrompt, turn_pb2.EditPromptRequest(turn_id=turn.id, steer=True))
    elif deed:
        await client.call(client.turns.EditPrompt, turn_pb2.EditPromptRequest(turn_id=turn.id))  # unless it has begun
        await client.call(
            client.turns.CancelTurn, turn_pb2.CancelTurnRequest(session_id=turn.session_id, turn_id=turn.id)
        )
        if deed != "Remove":
            chat.composer.fill(await client.text(turn.session_id, turn.prompt))


@_command
async def _attach(chat: ChatPane, path: str) -> None:
    """Send a file of this machine with the next prompt"""
    if not (file := Path(path).expanduser()).is_file():
        raise TrussError(Reason.NOT_FOUND, f"There is no file {path!r}. Write /attach PATH.")
    chat.attachments.append(file)
    chat.draw_status()


@_command
async def _trajectory(chat: ChatPane, _: str) -> None:
    """Show the model calls, context and cost"""
    chat.action_trajectory()


@_command
async def _tap(chat: ChatPane, _: str) -> None:
    """Record model requests, or stop"""
    await _update(chat, tap=(tap := not chat.session.tap))
    chat.say(f"The tap is {'on' if tap else 'off'} from the next turn.")


@_command
async def _copy(chat: ChatPane, _: str) -> None:
    """Copy the last reply"""
    if replies := chat.said_by(item_pb2.SPEAKER_AGENT):
        chat.app.copy_to_clipboard(replies[-1])
        chat.say("It was handed to the terminal's clipboard.")


@_command
async def _restore(chat: ChatPane, _: str) -> None:
    """Take back changes to the files"""
    await offer_restore(chat)


@_command
async def _rewind(chat: ChatPane, number: str) -> None:
    """Edit an earlier prompt, or try it again"""
    await offer_rewind(chat, number)


@_command
async def _rewound(chat: ChatPane, rewind_id: str) -> None:
    """Read what was rewound, or return to it"""
    await offer_rewound(chat, rewind_id)


@_command
async def _worktree(chat: ChatPane, _: str) -> None:
    """Review and merge its worktree, or move it to one"""
    if chat.session.worktree_id:
        chat.app.push_screen(Page(WorkReview(chat.session_id)))
    elif await chat.ask(Confirm("Move this chat to a worktree?", "Its own changes leave the checkout with it.")):
        await chat.client.call(chat.client.work.MoveToWorktree, MoveToWorktreeRequest(session_id=chat.session_id))


@_command
async def _preview(chat: ChatPane, _: str) -> None:
    """Start its dev server, read the log, and get a link"""
    chat.app.push_screen(Page(Previews(chat.session_id)))


@_command
async def _rename(chat: ChatPane, title: str) -> None:
    """Rename the chat"""
    if chosen := title or await chat.ask(ask_text("Rename the chat", "Title", chat.session.title)):
        await _update(chat, title=chosen)


@_command
async def _fork(chat: ChatPane, turn: str) -> None:
    """Go on in a copy, on any harness. With a turn's number, from there"""
    if turn and not (turn.isdecimal() and 0 < int(turn) < 2**31):
        raise TrussError(Reason.INVALID, "Give the number of the last turn to keep, or nothing: /fork 3")
    if harness := await choose_harness(chat, "Fork onto", chat.session.host_id):
        request = session_pb2.ForkSessionRequest(session_id=chat.session_id, harness=harness.name)
        request.at_turn = int(turn or 0)
        forked = await chat.client.call(chat.client.sessions.ForkSession, request)
        await chat.truss.open_chat(forked.session.id, beside=True)


@_command
async def _archive(chat: ChatPane, rest: str) -> None:
    """Stop the chat and put it away"""
    await _update(chat, archived=True)
    await _close.run(chat, rest)


@_command
async def _help(chat: ChatPane, _: str) -> None:
    """Show the keys"""
    chat.truss.action_help()


@_command
async def _quit(chat: ChatPane, _: str) -> None:
    """Leave; agents go on working"""
    chat.app.exit()
