"""The key help."""

from textual.app import ComposeResult

from truss_clients.lines import Line
from truss_clients.tui.chat import slash
from truss_clients.tui.parts import Pager
from truss_clients.tui.view import View

_KEYS = {
    "Anywhere": {
        "F2 to F7, Alt-1 to Alt-6": "chats, inbox, todos, board, hosts, search",
        "Ctrl-P": "find a command or a chat",
        "Ctrl-N": "new chat",
        "Ctrl-L": "the next chat that waits for you",
        "Tab, Shift-Tab": "move between lists and panes",
        "Ctrl-Q": "leave; agents go on working",
    },
    "In a chat": {
        "Enter, Ctrl-S": "send or queue; steer the running turn",
        "Ctrl-J, Ctrl-G": "new line; write in $EDITOR",
        "Up, Down": "earlier prompts",
        "@, /, Tab": "complete a file or a command",
        "Ctrl-C": "stop the turn",
        "PageUp, PageDown": "scroll",
        "Ctrl-R": "unfold tools and thoughts; a click unfolds one",
        "Ctrl-T": "model calls, context and cost",
        "F8": "review its worktree, or move it to one",
        "Ctrl-O": "the list of chats; there, s opens one beside",
        "Escape": "between an approval and the composer",
    },
    "In a worktree's review": {
        "Enter": "the next step",
        "r, s, m": "commit and check; sync; merge",
        "p, t": "push, or open its pull request; answer a thread",
        "b, c, o": "send it back; its chat; all else",
    },
    "On the board": {"Space, t": "choose those that are ready; merge them together"},
    "In other views": {"Up, Down, j, k, Enter": "choose and open; the last line has the rest"},
}


class KeyHelp(View):
    def compose(self) -> ComposeResult:
        yield Pager()

    async def load(self) -> None:
        commands = {f"/{name}": command.meaning for name, command in slash.COMMANDS.items()}
        commands["//NAME"] = "The harness's own command of the same name"
        shown: list[Line] = []
        for heading, keys in (*_KEYS.items(), ("Commands", commands)):
            shown.append((heading, "strong"))
            shown += [(f"  {key:<26}{meaning}", "plain") for key, meaning in keys.items()]
        self.query_one(Pager).show(shown)
