"""The terminal UI under Textual's Pilot, on a real hub."""

import asyncio
import contextlib
import time

from tests.browser.workspace import PATIENCE_MS
from truss_api.channel import Target
from truss_clients.endpoint import Endpoint
from truss_clients.tui.app import TrussApp


class Tui:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.press = app, pilot, pilot.press

    @property
    def screen(self):
        """The text that a person sees."""
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def pane(self):
        return self.app.chats.pane

    async def until(self, condition, what=""):
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not (result := condition()):
            assert time.monotonic() < deadline, f"waited for {what}:\n{self.screen}"
            await asyncio.sleep(0.03)
        return result

    async def shows(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts), texts)

    async def send(self, text, key="enter"):
        self.pane.composer.fill(text)
        await self.press(key)

    async def answer(self, key):
        def ready():
            return self.app.focused and self.app.focused.has_class("armed")

        await self.until(ready, "a card to take keys")
        await self.press(key)

    async def click(self, text):
        await self.shows(text)
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y))


@contextlib.asynccontextmanager
async def open_tui(stack, session_id="", size=(80, 24)):
    home = stack.home
    app = TrussApp(Endpoint(Target.parse(home.grpc_address.read()), home.operator_token.read(), home), session_id)
    async with app.run_test(size=size, notifications=True) as pilot:
        yield Tui(app, pilot)
