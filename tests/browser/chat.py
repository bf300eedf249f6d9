"""A chat panel, as a person uses it."""

import re

from playwright.sync_api import expect

from tests.support import fake_agent

GAP_BELOW = "log => log.scrollHeight - log.clientHeight - log.scrollTop"


class ChatPage:
    def __init__(self, ui, session_id, **params):
        self.ui = ui
        self.id = session_id
        self.panel = ui.open("chat", session=session_id, **params)
        self.page = ui.page
        self.log = self.panel.get_by_role("log")
        self.field = self.panel.get_by_role("textbox", name="Message", exact=True)
        self.card = self.panel.locator(".approval")
        self.replies = self.panel.locator(".chat-reply")

    @classmethod
    def on_fake_agent(cls, ui, folder, **fields):
        return cls(ui, ui.stack.api.CreateSession(harness="fake", folder=str(folder), **fields).session.id)

    def send(self, text, key="Enter"):
        self.field.fill(text)
        self.field.press(key)

    def play(self, *steps):
        """Has the fake agent take these steps."""
        return self.ui.stack.api.SendPrompt(session_id=self.id, text=fake_agent.script(*steps)).turn

    def button(self, name, exact=True):
        return self.panel.get_by_role("button", name=name, exact=exact)

    def row(self, text):
        """The rows that show this text, other than prompts."""
        return self.log.locator(".chat-row", has_text=text, has_not=self.page.locator(".chat-prompt"))

    def choose(self, chip, choice):
        self.button(re.compile(f"^{chip}")).click()
        self.page.get_by_role("menuitemradio", name=choice).click()

    def prompts(self):
        return [turn.prompt.text for turn in self.ui.stack.api.ListTurns(session_id=self.id).turns]

    def expect_idle(self):
        expect(self.button("Stop")).to_be_hidden()

    def wait_at_end(self):
        self.page.wait_for_function(f"log => ({GAP_BELOW})(log) <= 3", arg=self.log.element_handle())
