"""Finding text in every transcript."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from truss_api.v1.search_pb2 import Hit, SearchItemsRequest
from truss_clients.tui.drawing import FAINT, label, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.view import View

_HITS = 100


class Search(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="search")
        self._field, self.hits = Input(placeholder="Search all chats", compact=True), RowList[Hit]()

    def compose(self) -> ComposeResult:
        yield self._field
        yield self.hits

    async def load(self) -> None:
        request, hits = SearchItemsRequest(text=self._field.value.strip(), page_size=_HITS), list[Hit]()
        while request.text and not hits:
            page = await self.client.call(self.client.search.SearchItems, request)
            hits, request.page_token = list(page.hits), page.next_page_token
            if not request.page_token:
                break
        rows = []
        for hit in hits:
            snippet = Text().join(label(span.text, "bold underline yellow" * span.matched) for span in hit.snippet)
            rows.append(
                (
                    f"{hit.session_id}/{hit.item_id}",
                    row((f"{hit.session_title[:24]}{' (rewound)' * bool(hit.rewind_id)}:", FAINT), snippet),
                    hit,
                )
            )
        self.hits.show(rows, "Nothing matches." if request.text else "")

    def on_input_changed(self) -> None:
        self.reload()

    def on_input_submitted(self) -> None:
        self.hits.action_select()

    def action_move(self, step: int) -> None:
        self.hits.action_cursor_down() if step > 0 else self.hits.action_cursor_up()

    def on_option_list_option_selected(self) -> None:
        if hit := self.hits.current:
            self.attempt(lambda: self.truss.open_chat(hit.session_id, item_id=hit.item_id))
