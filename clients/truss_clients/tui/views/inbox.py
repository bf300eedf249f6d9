"""The feed: what needs the person."""

from typing import Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from truss_api.enums import word
from truss_api.v1 import feed_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.approval_pb2 import APPROVAL_STATE_OPEN, GetApprovalRequest
from truss_clients.lines import when
from truss_clients.tui.chat.approval import ApprovalCard
from truss_clients.tui.choosing import choose_session
from truss_clients.tui.drawing import FAINT, Prose, label, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.view import Page, View
from truss_clients.tui.views.review import Review

_VIEWS = {
    pb.FEED_VIEW_UNSPECIFIED: "Open",
    pb.FEED_VIEW_UNREAD: "Unread",
    pb.FEED_VIEW_SAVED: "Saved",
    pb.FEED_VIEW_ALL: "All",
}
_TONES: dict[int, str] = {pb.ENTRY_KIND_APPROVAL: "yellow", pb.ENTRY_KIND_ERROR: "red", pb.ENTRY_KIND_WARNING: "yellow"}
_SHOWN = 200


class Inbox(View):
    TOPICS = (watch_pb2.TOPIC_FEED,)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "dismiss", "Dismiss"),
        Binding("u", "flip('read')", "Read"),
        Binding("b", "flip('saved')", "Save"),
        Binding("g", "share", "Share to agent"),
        Binding("v", "next_view", "View"),
        Binding("escape", "list", "Back to the list", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="inbox")
        self.entries, self._text = RowList[pb.Entry](), Static()
        self.card: ApprovalCard | None = None
        self._view = pb.FEED_VIEW_UNSPECIFIED

    def compose(self) -> ComposeResult:
        yield self.entries
        yield VerticalScroll(self._text, classes="detail")

    async def load(self) -> None:
        request = pb.ListFeedRequest(page_size=_SHOWN, filter=pb.FeedFilter(view=self._view))
        page = await self.client.call(self.client.feed.ListFeed, request)
        rows = [(each.id, _line(each), each) for each in page.entries]
        more = f", the first {_SHOWN}" * bool(page.next_page_token)
        self.entries.show(
            [
                label(f"{_VIEWS[self._view]}{more}" if rows else f"{_VIEWS[self._view]}: nothing needs you.", FAINT),
                *rows,
            ]
        )
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        self.attempt(self._show_detail, only="detail")

    def on_option_list_option_selected(self) -> None:
        if not (entry := self.entries.current):
            return
        self._change(read=True)
        if self.card:
            self.card.focus()
        elif entry.task_id and (entry.kind == pb.ENTRY_KIND_TASK or not (entry.session_id or entry.todo_id)):
            self.app.push_screen(Page(Review(entry.task_id)))
        elif entry.todo_id:
            self.truss.action_show("todos")
        elif entry.session_id:
            self.attempt(lambda: self.truss.open_chat(entry.session_id))

    def action_list(self) -> None:
        self.entries.focus()

    def action_dismiss(self) -> None:
        if (entry := self.entries.current) and entry.approval_id and not entry.resolved:
            self.say("Its agent waits for an answer. Allow or deny it, and it leaves the inbox.")
        else:
            self._change(dismissed=True)

    def action_flip(self, name: str) -> None:
        self._change(**{name: not getattr(self.entries.current, name, False)})

    def action_next_view(self) -> None:
        self._view = list(_VIEWS)[(self._view + 1) % len(_VIEWS)]
        self.reload()

    def action_share(self) -> None:
        async def share() -> None:
            if (entry := self.entries.current) and (session := await choose_session(self, "Share it with")):
                request = pb.ShareWithAgentRequest(session_id=session.id, entry_id=entry.id)
                await self.client.call(self.client.feed.ShareWithAgent, request)
                await self.truss.open_chat(session.id)

        self.attempt(share)

    def _change(self, **fields: Any) -> None:
        if (entry := self.entries.current) and self.truss.is_operator:
            request = pb.UpdateFeedRequest(filter=pb.FeedFilter(view=pb.FEED_VIEW_ALL, entry_ids=[entry.id]), **fields)
            self.attempt(lambda: self.client.call(self.client.feed.UpdateFeed, request))

    async def _show_detail(self) -> None:
        entry = self.entries.current or pb.Entry()
        approval_id = "" if entry.resolved else entry.approval_id
        self._text.update(
            Group(row((entry.title, "bold"), (entry.source, FAINT)), Prose("" if approval_id else entry.text))
        )
        if self.card and self.card.approval.id != approval_id:
            card, self.card = self.card, None
            if card.has_focus:
                self.entries.focus()
            card.remove()
        if approval_id and not self.card:
            request = GetApprovalRequest(approval_id=approval_id)
            approval = (await self.client.call(self.client.approvals.GetApproval, request)).approval
            if approval.state == APPROVAL_STATE_OPEN:
                self.card = ApprovalCard(approval)
                self.mount(self.card)


def _line(entry: pb.Entry) -> Text:
    kind = (word(pb.EntryKind, entry.kind).ljust(8), _TONES.get(entry.kind, FAINT))
    marks = (" " if entry.read else "●", "magenta"), kind, ("★" * entry.saved, "yellow")
    return row(*marks, entry.title, (f"{entry.source} · {when(entry.time)}", FAINT))
