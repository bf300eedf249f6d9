"""One open chat: its log, its approvals, its queue and its composer."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from truss_api.errors import Reason, TrussError
from truss_api.v1 import item_pb2, session_pb2, turn_pb2
from truss_api.v1.approval_pb2 import APPROVAL_STATE_OPEN, Approval
from truss_api.v1.file_pb2 import FindFilesRequest
from truss_api.v1.forge_pb2 import FindTicketsRequest
from truss_api.v1.item_pb2 import GetItemRequest, Item, ListItemsRequest
from truss_api.v1.session_pb2 import Session, UpdateSessionRequest
from truss_api.wording import plural
from truss_clients.draft import Draft
from truss_clients.host_words import absence
from truss_clients.lines import short_path
from truss_clients.queries import approvals_of, catch_up
from truss_clients.rewinds import rewinds_of
from truss_clients.sandbox_words import chat_level, is_unconfined
from truss_clients.transcript import Entry, Transcript
from truss_clients.tui.chat.approval import ApprovalCard
from truss_clients.tui.chat.composer import Composer
from truss_clients.tui.chat.log import ChatLog
from truss_clients.tui.chat.status import session_mark, usage
from truss_clients.tui.chat.trajectory import Trajectory
from truss_clients.tui.drawing import FAINT, row
from truss_clients.tui.parts import Part
from truss_clients.tui.work_status import NEXT_STEPS, work_state
from truss_clients.watch import complete, follow, open_at_end

PAGE_ITEMS = 40
_OFFERED_FILES = 8
_SHOWN_QUEUE = 3
_TYPING_SECONDS = 0.25


def _is_spoken(item: Item) -> bool:
    return not item.HasField("tool_call")


class Slash(NamedTuple):
    meaning: str
    # Takes the chat and the rest of the line.
    run: Callable[["ChatPane", str], Awaitable[object]]


class Editing(NamedTuple):
    """While the composer holds an earlier prompt."""

    # Such as "turn 3".
    name: str
    # Takes the new text and attachments. False if the person thought better of it.
    send: Callable[[str, list[Path]], Awaitable[bool]]
    # What the composer held before.
    draft: str = ""


class ChatPane(Part):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "stop", "Stop", priority=True),
        Binding("f8", "worktree", "Worktree", show=False),
        Binding("ctrl+t", "trajectory", "Calls"),
        Binding("ctrl+r", "details", "Unfold"),
        Binding("pageup", "page(-1)", "Scroll back", show=False, priority=True),
        Binding("pagedown", "page(1)", "Scroll on", show=False, priority=True),
        Binding("escape", "switch", "Between the approval and the composer", show=False),
    ]

    def __init__(self, session_id: str, commands: Mapping[str, Slash], item_id: str = "") -> None:
        super().__init__()
        self._commands = commands
        self.session_id = session_id
        self.transcript = Transcript(Session(id=session_id))
        self.attachments: list[Path] = []
        # The labels of the issues and pull requests that were picked. Each goes with a prompt that names it.
        self._tickets: set[str] = set()
        self.chat_log = ChatLog(lambda: self.session.folder)
        self.chat_log.can_focus = False
        self.composer = Composer(self._offers, lambda: self.said_by(item_pb2.SPEAKER_USER))
        self.card: ApprovalCard | None = None
        self.editing: Editing | None = None
        self._heading, self._status = Static(classes="heading"), Static(classes="status")
        self._drawn: tuple[Text, Text] | None = None
        self._wanted_item = item_id
        self._approvals: dict[str, Approval] = {}
        # For the page before those that are held, and the position at which those start.
        self._older, self._first = "", 0
        self._paging, self._sending = asyncio.Lock(), asyncio.Lock()

    @property
    def session(self) -> Session:
        return self.transcript.session

    @property
    def queued(self) -> list[turn_pb2.Turn]:
        turns = (each for each in self.transcript.turns.values() if each.state == turn_pb2.TURN_STATE_QUEUED)
        return sorted(turns, key=lambda each: each.number)

    def said_by(self, speaker: int) -> list[str]:
        entries = (
            e for e in self.transcript.entries.values() if e.item.message.speaker == speaker and not e.item.parent_id
        )
        return [entry.text for entry in sorted(entries, key=lambda entry: entry.item.position)]

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.chat_log
        yield self._status
        yield self.composer

    def on_mount(self) -> None:
        self.composer.fill(self.truss.drafts.get(self.session_id, ""))
        self.attempt(self._follow)

    def on_text_area_changed(self) -> None:
        self.truss.drafts[self.session_id] = self.composer.field.text

    def on_click(self, _: events.Click) -> None:
        if not self.has_focus_within:
            self.take_focus()

    def take_focus(self) -> None:
        (self.card if self.card and not self.composer.field.text else self.composer.field).focus()

    def on_chat_log_near_top(self) -> None:
        if self._older and not self._paging.locked():
            self.attempt(self._load_older)

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        name, _, rest = event.text.strip().partition(" ")
        if name.startswith("/") and name[1:].lower() in self._commands:
            self.run_command(name[1:].lower(), rest.strip())
        elif event.text.strip() or self.attachments:
            text = event.text[1:] if event.text.startswith("//") and name[2:] in self._commands else event.text
            if editing := self.editing:
                self.truss.attempt(lambda: self._send_edit(editing, text))
                return
            # The window's own work, so that it is sent even if this pane closes while the hub is away.
            self.truss.attempt(lambda: self._send(text, steer=event.steer))

    def on_composer_completed(self, event: Composer.Completed) -> None:
        if event.word.startswith(("#", "!")):
            self._tickets.add(event.word)

    def run_command(self, name: str, rest: str = "") -> None:
        self.attempt(lambda: self._commands[name].run(self, rest))

    def action_stop(self) -> None:
        if self.composer.field.selected_text:
            self.composer.field.action_copy()
        elif self.session.active_turn_id:
            self.run_command("stop")
        else:
            self.say("No turn is running. Ctrl-Q leaves.")

    def action_trajectory(self) -> None:
        self.app.push_screen(Trajectory.screen_for(self.session))

    def action_worktree(self) -> None:
        self.run_command("worktree")

    def action_details(self) -> None:
        self.chat_log.toggle_details()

    def action_page(self, direction: int) -> None:
        if self.card and self.card.has_focus:
            raise SkipAction
        self.chat_log.scroll_relative(y=direction * max(self.chat_log.size.height - 2, 1), animate=False)
        if direction < 0 and not self.chat_log.scroll_y:
            self.on_chat_log_near_top()

    def begin_edit(self, editing: Editing, text: str) -> None:
        self.editing = editing._replace(draft=self.editing.draft if self.editing else self.composer.field.text)
        self.composer.fill(text)
        self.composer.field.focus()
        self.draw_status()

    def action_switch(self) -> None:
        if self.editing:
            self._end_edit(self.editing)
            return
        (self.card if self.card and not self.card.has_focus else self.composer.field).focus()

    def draw_status(self) -> None:
        session, host = self.session, self.store.hosts.get(self.session.host_id)
        away = f"{host.name} {absence(host)}" if host and not host.online else ""
        work = self.store.worktrees.get(session.worktree_id)
        home = host.home_folder if host else ""
        folder = f"{work.branch} → {work.target}" if work else short_path(session.folder, home=home)
        heading = row(session_mark(session), (session.title or "New chat", "bold"), (away, "red"), (folder, FAINT))
        if work:
            step = (f"F8: {NEXT_STEPS.get(work.next_step, 'review')}", "cyan")
            heading = Text("\n", no_wrap=True, overflow="ellipsis").join([heading, row(" ", work_state(work), step)])
        waits = (
            "Escape reaches the approval" if self.card else session.held_by and f"{session.held_by} /budget raises it."
        )
        busy = session.state == session_pb2.SESSION_STATE_WORKING
        keys = "Enter queues, Ctrl-S steers" if session.capabilities.steer else "Enter queues"
        doing = f"working; {keys}" if busy else ""
        rewound = sum(each.turn_count for each in self.transcript.rewinds.values() if not each.returned)
        queued = self.queued[:_SHOWN_QUEUE]
        status = [row((f"queued {n}:", "cyan"), turn.prompt.text[:200]) for n, turn in enumerate(queued, 1)]
        if self.editing:
            status.append(row((f"editing {self.editing.name}:", "cyan"), "Enter rewinds to it, Escape gives up"))
        status += [row(("attached:", "cyan"), path.name) for path in self.attachments]
        status.append(
            row(
                ("" if self.card and self.card.has_focus else waits, "yellow"),
                ("rewinding" if session.rewinding else doing, "green"),
                (f"/rewound has {plural(rewound, 'turn')}" if rewound else "", FAINT),
                (f"sandbox {chat_level(session)}", "bold red" if is_unconfined(session) else FAINT),
                (usage(session), FAINT),
            )
        )
        drawn = (heading, Text("\n", no_wrap=True, overflow="ellipsis").join(status))
        if drawn != self._drawn:
            self._drawn = drawn
            self._heading.update(drawn[0])
            self._status.update(drawn[1])

    def on_descendant_focus(self) -> None:
        self.draw_status()

    async def _follow(self) -> None:
        client = self.client
        self.transcript, page = await open_at_end(client, self.session_id, PAGE_ITEMS)
        self._older, self._first = page.next_page_token, page.items[0].position if page.next_page_token else 0
        self._approvals = {each.id: each for each in await approvals_of(client, self.session_id)}
        self.attempt(lambda: catch_up(client, self.session))
        self.transcript.rewinds = {each.id: each for each in await rewinds_of(client, self.session_id)}
        if self._wanted_item and self.transcript.rewinds:
            request = GetItemRequest(session_id=self.session_id, item_id=self._wanted_item)
            if rewind_id := (await client.call(client.items.GetItem, request)).item.rewind_id:
                self._wanted_item = ""
                self.run_command("rewound", rewind_id)
        self.chat_log.reveal(self._wanted_item)
        while self._wanted_item and self._wanted_item not in self.transcript.entries and self._older:
            await self._load_older(1000, up_to=self._wanted_item)
        try:
            async with aclosing(follow(client, self.transcript, page.cursor, needs_whole_text=_is_spoken)) as stream:
                async for news in stream:
                    self.chat_log.drop(item.id for item in news.dropped)
                    for item in news.dropped:
                        self._approvals.pop(item.approval.id, None)
                    await self._hear(list(news.changed))
        except TrussError as error:
            if error.reason is not Reason.NOT_FOUND:
                raise
            self.say(error.message)
            self.truss.close_chat(self)

    async def _hear(self, changed: list[Entry]) -> None:
        self.chat_log.put((entry for entry in changed if entry.item.position >= self._first), self.transcript.entries)
        for approval in (entry.item.approval for entry in changed if entry.item.HasField("approval")):
            if approval.state == APPROVAL_STATE_OPEN:
                self._approvals[approval.id] = approval
            else:
                self._approvals.pop(approval.id, None)
        await self._show_approval()
        self.draw_status()
        if self.session.unread and self.truss.is_operator and self.truss.is_reading_chats:
            request = UpdateSessionRequest(session_id=self.session_id, unread=False)
            self.attempt(lambda: self.client.call(self.client.sessions.UpdateSession, request), only="read")

    async def _show_approval(self) -> None:
        had_focus = self.has_focus_within
        if self.card and self.card.approval.id not in self._approvals:
            card, self.card = self.card, None
            if card.has_focus:
                self.composer.field.focus()
            await card.remove()
        if not self.card and (approval := next(iter(self._approvals.values()), None)):
            self.card = ApprovalCard(approval)
            await self.mount(self.card, before=self._status)
            if had_focus:
                self.take_focus()

    async def _load_older(self, count: int = PAGE_ITEMS, up_to: str = "") -> None:
        async with self._paging:
            request = ListItemsRequest(
                session_id=self.session_id, page_size=count, page_token=self._older, from_end=True
            )
            page = await self.client.call(self.client.items.ListItems, request)
            self._older, self._first = page.next_page_token, page.items[0].position if page.next_page_token else 0
            for item in page.items:
                self.transcript.put(item)
            if not up_to:
                await self._hear(await complete(self.client, self.transcript, _is_spoken))

    async def _send(self, text: str, *, steer: bool) -> None:
        attachments, self.attachments = self.attachments, []
        try:
            async with self._sending:
                tickets = sorted(self._tickets.intersection(re.findall(r"[#!]\d+", text)))
                await Draft.of(text, attachments, tickets).send(self.client, self.session_id, steer=steer)
                self._tickets.difference_update(tickets)
        except (TrussError, OSError):
            self.truss.drafts[self.session_id] = kept = f"{text}\n{self.composer.field.text}".strip()
            self.attachments = attachments
            if self.is_attached:
                self.composer.fill(kept)
            raise
        if self.is_attached:
            self.chat_log.scroll_end(animate=False)

    async def _send_edit(self, editing: Editing, text: str) -> None:
        """What was typed stays in the composer until it has been taken."""
        self.composer.fill(text)
        if self._sending.locked():
            return
        async with self._sending:
            if await editing.send(text, self.attachments) and self.is_attached:
                self.attachments = []
                self._end_edit(editing)
                self.chat_log.scroll_end(animate=False)

    def _end_edit(self, editing: Editing) -> None:
        self.editing = None
        self.composer.fill(editing.draft)
        self.draw_status()

    async def _offers(self, typed: str) -> list[tuple[str, str]]:
        if typed.startswith("/"):
            commands = {each.name: each.description for each in self.session.commands}
            commands |= {name: command.meaning for name, command in self._commands.items()}
            return [(f"/{name}", meaning) for name, meaning in sorted(commands.items()) if name.startswith(typed[1:])]
        if typed.startswith("#"):
            return await self._offer_tickets(typed[1:])
        request = FindFilesRequest(host_id=self.session.host_id, root=self.session.folder, query=typed[1:])
        request.page_size = _OFFERED_FILES
        with suppress(TrussError):
            return [(f"@{path}", "") for path in (await self.client.call(self.client.files.FindFiles, request)).paths]
        return []

    async def _offer_tickets(self, query: str) -> list[tuple[str, str]]:
        await asyncio.sleep(_TYPING_SECONDS)  # the next key calls this off, which spares the forge a request
        request = FindTicketsRequest(host_id=self.session.host_id, folder=self.session.folder, query=query)
        with suppress(TrussError):
            found = await self.client.call(self.client.tickets.FindTickets, request)
            return [(each.label, each.title) for each in found.tickets[:_OFFERED_FILES]]
        return []
