"""The command palette: views, the open chat's commands, and every chat by its title."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from truss_clients.literal import one_line
from truss_clients.tui.chat import slash

if TYPE_CHECKING:
    from truss_clients.tui.app import TrussApp

_MOST = 50


class Commands(Provider):
    """Textual's own matcher would read a title as markup."""

    async def discover(self) -> Hits:
        for _, (title, run) in zip(range(_MOST), self._all(), strict=False):
            yield DiscoveryHit(Content(title), run, text=title)

    async def search(self, query: str) -> Hits:
        words = query.casefold().split()
        fitting = ((title, run) for title, run in self._all() if all(word in title.casefold() for word in words))
        for rank, (title, run) in zip(range(_MOST), fitting, strict=False):
            yield Hit(1 - rank / _MOST, Content(title), run, text=title)

    def _all(self) -> Iterator[tuple[str, Callable[[], object]]]:
        app = cast("TrussApp", self.app)
        yield "New chat", app.action_new_chat
        for name in app.views:
            yield f"Show {name}", partial(app.action_show, name)
        yield "Switch between light and dark", app.action_toggle_dark
        yield "Keys", app.action_help
        yield "Quit", app.exit
        if pane := app.chats.pane:
            for name, command in slash.COMMANDS.items():
                if name not in ("new", "help", "quit", "attach"):
                    yield f"{command.meaning} (/{name})", partial(pane.attempt, partial(command.run, pane, ""))
        for session in sorted(app.store.sessions.values(), key=lambda each: -each.activity_time.seconds):
            yield one_line(f"Chat: {session.title or session.id}"), partial(app.open_chat, session.id)
