"""A chat's model calls, with its context and cost."""

from __future__ import annotations

from rich.cells import set_cell_size
from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from truss_api.enums import word
from truss_api.exchanges.usage import prompt_tokens
from truss_api.v1 import watch_pb2
from truss_api.v1.call_pb2 import GetCallDetailRequest, PartKind
from truss_api.v1.common_pb2 import ContextUse
from truss_api.v1.item_pb2 import Call, ListCallsRequest
from truss_api.v1.session_pb2 import Session
from truss_api.wording import plural
from truss_clients.call_lines import CALL_COLUMNS, in_order, prefix_lines
from truss_clients.gauges import gauge
from truss_clients.lines import Line, without_traceback
from truss_clients.literal import literal, literal_line
from truss_clients.queries import get_session
from truss_clients.tui.drawing import FAINT, label, row
from truss_clients.tui.parts import Pager, RowList
from truss_clients.tui.view import Page, View

_WIDTHS = {"MODEL": 14, "IN": 7, "CACHED": 8, "OUT": 6, "COST": 8, "TIME": 6}
_FIGURES_COLUMNS = 6 + sum(_WIDTHS.values()) + len(_WIDTHS)
_SHARES = ("system", "tools", "rules", "memory", "conversation")
_MOST_CALLS = 2000


class Trajectory(View):
    TOPICS = (watch_pb2.TOPIC_SESSIONS,)

    def __init__(self, session_id: str) -> None:
        super().__init__()
        self._session_id = session_id
        self._summary, self.calls, self.detail = Static(classes="summary"), RowList[Call](), Pager()

    @classmethod
    def screen_for(cls, session: Session) -> Page:
        return Page(cls(session.id))

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self.calls
        yield self.detail

    def on_resize(self) -> None:
        self.reload()

    async def load(self) -> None:
        client, request = self.client, ListCallsRequest(session_id=self._session_id)
        session = await get_session(client, self._session_id)
        calls = in_order(await client.rows(client.items.ListCalls, request, lambda page: page.calls))
        headings = _figures("#", {name: name for name in _WIDTHS})
        self._summary.update(Group(*_summary(session, calls), label(f"{headings} ▒ to first token", FAINT)))
        room = max(self.size.width - _FIGURES_COLUMNS - 3, 4)
        longest = max((call.duration_ms for call in calls), default=0) or 1
        rows = []
        for number, call in list(enumerate(calls, 1))[-_MOST_CALLS:]:
            whole, waited = max(room * call.duration_ms // longest, 1), room * call.first_token_ms // longest
            bar = ("▒" * waited + "█" * (whole - waited)) * call.HasField("duration_ms")
            figures = _figures(str(number), {name: cell(call) for name, cell in CALL_COLUMNS.items()})
            ending = (
                (f"✗ {without_traceback(call.error)}", "red")
                if call.error
                else (bar, FAINT if call.side else "magenta")
            )
            rows.append((call.id, row(figures, ending), call))
        at_end = self.calls.highlighted in (None, self.calls.option_count - 1)
        self.calls.show(rows, "Its harness has reported no model calls. /tap has Truss record them.")
        if calls and at_end:
            self.calls.choose(calls[-1].id)

    def on_option_list_option_highlighted(self) -> None:
        self.attempt(self._show_detail, only="detail")

    async def _show_detail(self) -> None:
        if not (call := self.calls.current):
            return
        shown: list[Line] = [
            (literal_line(f"{call.model} {call.error or call.stop_reason}"), "bad" if call.error else "strong")
        ]
        if not call.exchange_id:
            self.detail.show([*shown, ("/tap records each request and response too.", "dim")])
            return
        request = GetCallDetailRequest(session_id=self._session_id, call_id=call.id)
        detail = await self.client.call(self.client.calls.GetCallDetail, request)
        shown += prefix_lines(detail)
        for heading, parts in (("Reply", detail.reply), ("Request", detail.request)):
            for part in parts:
                shown.append((literal_line(f"{heading}: {word(PartKind, part.kind)} {part.name}"), "strong"))
                shown += [(f"  {line}", "plain") for line in literal(part.text).splitlines()]
        self.detail.show(shown)


def _figures(number: str, cells: dict[str, str]) -> str:
    fitted = (
        set_cell_size(literal_line(text), _WIDTHS[name]) if name == "MODEL" else text.rjust(_WIDTHS[name])
        for name, text in cells.items()
    )
    return " ".join((number.rjust(4), *fitted))


def _context(session: Session, calls: list[Call]) -> ContextUse:
    """As its harness says; or else its last request, against the model's published window."""
    own = (call for call in reversed(calls) if call.HasField("input_tokens") and not (call.side or call.subagent_id))
    if session.context.size or not (last := next(own, None)):
        return session.context
    return ContextUse(used=prompt_tokens(last), size=last.context_window)


def _summary(session: Session, calls: list[Call]) -> list[Text]:
    context, cost = _context(session, calls), f"{'~' * session.cost_estimated}${session.cost_usd:.4f}"
    spent = f"{plural(len(calls), 'call')} · {cost if session.HasField('cost_usd') else 'cost not reported'}"
    used = f"{'~' * context.estimated}{context.used:,} of {context.size:,} tokens"
    summary = [
        row((session.title or "New chat", "bold"), (spent, FAINT)),
        row("Context", gauge(context.used, context.size), (used, FAINT))
        if context.size
        else label("Context not reported", FAINT),
    ]
    if shares := next((call.shares for call in reversed(calls) if call.HasField("shares") and not call.side), None):
        summary.append(label(" · ".join(f"{name} ~{getattr(shares, name):,}" for name in _SHARES), FAINT))
    return [*summary, Text()]
