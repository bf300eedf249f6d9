"""Reading what a person types, or a pipe's lines, and acting on it."""

import asyncio
import itertools
import re
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from truss_mm import AgentError
from truss_mm.agent import COMMANDS, Agent, Answer
from truss_mm.chats import Chat
from truss_mm.config import Config, load_config
from truss_mm.events import Action, Asked, Event
from truss_mm.mentions import attachment, mentioned, with_attachments
from truss_mm.terminal.editor import Editor, Interrupted
from truss_mm.terminal.screen import Screen

TERMINAL_COMMANDS = {
    "help": "List the commands",
    "about": "Show the model, the context in use, the skills and what is allowed",
    **COMMANDS,
    "abort": "Stop the turn, as Ctrl-C does",
    "quit": "Leave, as Ctrl-D does",
}
_ANSWERS: dict[str, Answer] = {
    **dict.fromkeys(("y", "yes"), "allow_once"),
    **dict.fromkeys(("a", "always"), "allow_always"),
    **dict.fromkeys(("n", "no"), "reject_once"),
}


async def converse(config_file: Path | None, chat_id: str | None, *, allow_all: bool) -> int:
    config = load_config(config_file, Path.cwd())
    chat = Chat(chat_id) if chat_id else Chat.create(config.folder)
    repl = Repl(config, chat, allow_all=allow_all)
    try:
        return await repl.run()
    finally:
        await repl.close()
        if chat.empty and not chat_id:
            chat.delete()


class Repl:
    def __init__(self, config: Config, chat: Chat, *, allow_all: bool) -> None:
        self._agent = Agent(config, chat, self)
        self._allow_all = allow_all
        self._screen = Screen()
        self._editor = Editor(self._screen, TERMINAL_COMMANDS, self._busy) if sys.stdin.isatty() else None
        self._turn: asyncio.Task[None] | None = None
        self._answer: asyncio.Future[Answer] | None = None
        self._failed = False

    async def run(self) -> int:
        """Returns the exit status: 1 if a line from a pipe failed."""
        problem = ""
        try:
            await self._agent.engine.models()
        except AgentError as error:
            problem = str(error)
        self._screen.banner(self._agent)
        self._screen.print(problem or "Type /help for the commands.", "yellow" if problem else "dim")
        if self._editor:
            with self._editor.below_output():
                await self._read_typed(self._editor)
            if not self._agent.chat.empty:
                self._screen.print(f"To go on later: mm --resume {self._agent.chat.id}", "dim")
            return 0
        async for line in _piped_lines():
            if not await self._take(line):
                break
            if self._turn:
                await self._turn
        return int(self._failed)

    async def close(self) -> None:
        await self._abort()
        await self._agent.engine.close()

    def show(self, event: Event) -> None:
        self._screen.show(event)

    async def permit(self, action: Action, scope: str) -> Answer:
        if self._allow_all:
            return "allow_once"
        if not self._editor:
            self._screen.print("There is no terminal to ask at. With --yes it would be allowed.", "yellow")
            return "reject_once"
        self._answer = asyncio.Future()
        self._editor.question = f"Allow? [y]es, [n]o, [a]lways allow {scope}, or say what to do instead:"
        try:
            return await self._answer
        finally:
            self._answer, self._editor.question = None, ""

    def _busy(self) -> bool:
        return self._turn is not None and not self._turn.done()

    async def _read_typed(self, editor: Editor) -> None:
        while True:
            try:
                if not await self._take(await editor.read()):
                    return
            except Interrupted:
                await self._abort()
            except EOFError:
                return

    async def _take(self, line: str) -> bool:
        """False to leave."""
        if not (line := line.strip()):
            return True
        self._screen.print(f"> {line}", "cyan")
        match command := line[1:] if re.fullmatch(r"/[a-z]+", line) else "":
            case "quit":
                return False
            case "help":
                self._screen.print("\n".join(f"/{name:<8} {text}" for name, text in TERMINAL_COMMANDS.items()))
                self._screen.print("@path attaches a file or folder. What you type during a turn joins that turn.")
            case "about":
                self._screen.banner(self._agent)
            case "abort" if self._busy():
                await self._abort()
            case "abort":
                self._screen.print("Nothing is running.", "dim")
            case _ if command and command not in COMMANDS:
                self._screen.print(f"There is no command {line}. /help lists them.", "yellow")
            case _ if not self._busy():
                self._turn = asyncio.create_task(self._work(line, command))
            case _ if command:
                self._screen.print(f"{line} is not run during a turn. Wait for it, or /abort.", "yellow")
            case _:
                self._interject(line)
        return True

    def _interject(self, line: str) -> None:
        answer = _ANSWERS.get(line.lower()) if self._answer else None
        if not answer and not self._agent.steer(self._question(line)):
            self._screen.print("mm is compacting. Send that again in a moment.", "yellow")
        if self._answer and not self._answer.done():
            self._answer.set_result(answer or "reject_once")

    async def _work(self, line: str, command: str) -> None:
        try:
            if command:
                self._screen.print(await self._agent.command(command))
            elif await self._agent.ask(self._question(line)) == "max_tokens":
                self._screen.print("The reply was cut short: the model reached its limit of tokens.", "yellow")
        except AgentError as error:
            self._failed = True
            self._screen.print(str(error), "red")

    def _question(self, line: str) -> Asked:
        paths = mentioned(line, self._agent.config.folder)
        for path in paths:
            self._screen.print(attachment(path), "dim")
        return Asked(with_attachments(line, paths))

    async def _abort(self) -> None:
        if self._turn and self._turn.cancel():
            await asyncio.wait([self._turn])
            self._screen.print("Stopped.", "yellow")


async def _piped_lines() -> AsyncIterator[str]:
    """Read on a daemon thread, so that a pipe that stays open cannot hold up a signal."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as stdin:
            for line in itertools.chain(stdin, [None]):
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        yield line
