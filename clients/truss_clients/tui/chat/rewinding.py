"""Editing an earlier prompt, trying one again, and reading and returning to what was rewound."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from truss_api.errors import Reason, TrussError
from truss_api.v1 import rewind_pb2 as pb
from truss_api.v1.turn_pb2 import TURN_STATE_QUEUED, Turn
from truss_api.wording import plural
from truss_clients.change_lines import change_line
from truss_clients.restores import obstacle_line
from truss_clients.rewinds import Rewinding, read_rewound, rewinds_of, span_of, turns_of
from truss_clients.tui.chat.log import ChatLog
from truss_clients.tui.chat.pane import ChatPane, Editing
from truss_clients.tui.chat.restoring import ask_whose, some_lines
from truss_clients.tui.choosing import choose_harness, choose_setting
from truss_clients.tui.dialogs import Pick
from truss_clients.tui.drawing import FAINT, row
from truss_clients.tui.view import Page, View
from truss_clients.watch import complete

_EDIT, _AGAIN, _MODEL, _HARNESS, _ONLY = _DEEDS = (
    "Edit and rewind",
    "Try again",
    "Try again on another model",
    "Try again on another harness",
    "Rewind, and send nothing",
)


async def offer_rewind(chat: ChatPane, number: str) -> None:
    """Escape at any question changes nothing."""
    if not (turn := await _choose_turn(chat, number)):
        return
    deed = await chat.ask(Pick(f"Go back to before turn {turn.number}", [(each, each) for each in _DEEDS]))
    rewinding = Rewinding(chat.client, chat.session, pb.RewindPoint(turn_id=turn.id))
    if deed == _EDIT:
        text = await chat.client.text(turn.session_id, turn.prompt)
        chat.begin_edit(Editing(f"turn {turn.number}", partial(_send_edit, chat, turn)), text)
        return
    if deed == _MODEL:
        rewinding.model = await choose_setting(chat, chat.session, "model") or ""
    elif deed == _HARNESS and (harness := await choose_harness(chat, "Try again on", chat.session.host_id)):
        rewinding.harness = harness.name
    is_chosen = deed in (_AGAIN, _ONLY) or rewinding.model or rewinding.harness
    if is_chosen and await _confirm(chat, rewinding):
        response = await rewinding.rewind(None if deed == _ONLY else pb.RewindSessionRequest.Prompt())
        _tell(chat, response.effect)


async def offer_rewound(chat: ChatPane, rewind_id: str) -> None:
    if not (rewinds := await rewinds_of(chat.client, chat.session_id)):
        raise TrussError(Reason.NOT_FOUND, "Nothing of this chat is rewound. /rewind goes back to an earlier prompt.")
    named = next((each for each in rewinds if rewind_id and each.id.startswith(rewind_id)), None)
    choices = [(f"{span_of(each)}: {each.title}", each) for each in rewinds[::-1]]
    if rewind := named or await chat.ask(Pick("Read", choices)):
        chat.app.push_screen(Page(Rewound(chat, rewind)))


class Rewound(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "return", "Return to it"),
        Binding("ctrl+r", "details", "Unfold"),
    ]

    def __init__(self, chat: ChatPane, rewind: pb.Rewind) -> None:
        super().__init__()
        self._chat, self._rewind = chat, rewind
        self.chat_log = ChatLog(lambda: chat.session.folder)

    def compose(self) -> ComposeResult:
        yield Static(row((f"Rewound: {span_of(self._rewind)}", "bold"), (" ".join(self._rewind.remarks), FAINT)))
        yield self.chat_log

    async def load(self) -> None:
        transcript = await read_rewound(self.client, self._chat.session, self._rewind.id)
        entries = await complete(self.client, transcript, lambda item: not item.HasField("tool_call"))
        self.chat_log.put(entries, transcript.entries)

    def action_details(self) -> None:
        self.chat_log.toggle_details()

    def action_return(self) -> None:
        async def go_back() -> None:
            rewinding = Rewinding(chat.client, chat.session, rewind_id=self._rewind.id)
            if await _confirm(chat, rewinding):
                _tell(chat, (await rewinding.go_back()).effect)

        chat = self._chat
        self.screen.dismiss()
        chat.attempt(go_back)


async def _choose_turn(chat: ChatPane, number: str) -> Turn | None:
    turns = [turn for turn in await turns_of(chat.client, chat.session_id) if turn.state != TURN_STATE_QUEUED]
    if found := [turn for turn in turns if str(turn.number) == number]:
        return found[0]
    if number or not turns:
        raise TrussError(Reason.NOT_FOUND, f"This chat has no turn {number or 'yet'}.")
    choices = [(f"{turn.number}  {turn.prompt.text[:200] or '(begun by the agent)'}", turn) for turn in turns[::-1]]
    return await chat.ask(Pick("Go back to before", choices))


async def _send_edit(chat: ChatPane, turn: Turn, text: str, attach: list[Path]) -> bool:
    rewinding = Rewinding(chat.client, chat.session, pb.RewindPoint(turn_id=turn.id))
    if is_wanted := await _confirm(chat, rewinding):
        _tell(chat, (await rewinding.rewind(await rewinding.prompt_of(text, attach))).effect)
    return is_wanted


async def _confirm(chat: ChatPane, rewinding: Rewinding) -> bool:
    """Shows the plan, and settles what becomes of the files."""
    plan = await rewinding.plan()
    if plan.files.unsure:
        if (own := await ask_whose(chat, plan.files.unsure)) is None:
            return False
        rewinding.answer(own)
        plan = await rewinding.plan()
    files, verb = plan.files, "Return" if rewinding.rewind_id else "Rewind"
    lines = [
        f"{verb}? That sets {plural(plan.turn_count, 'turn')} aside, for /rewound to bring back.",
        some_lines([change_line(change) for change in files.files], files.file_count),
        some_lines([f"takes back the commit “{subject}”" for subject in plan.commits], len(plan.commits)),
        some_lines([f"stays: {obstacle_line(clash)}" for clash in files.clashes], len(files.clashes)),
        *plan.remarks,
    ]
    choices = [(verb, False)]
    if files.file_count or plan.commits:
        choices = [(f"{verb}, files too", False), (f"{verb}, and keep the files as they are", True)]
    if (keep := await chat.ask(Pick("\n".join(filter(None, lines)), choices))) is None:
        return False
    rewinding.files.keep = keep
    rewinding.files.kept_paths.extend(clash.path for clash in files.clashes)
    return True


def _tell(chat: ChatPane, effect: pb.RewindEffect) -> None:
    if effect.remarks:
        chat.say("\n".join(effect.remarks))
