"""The preview pane, as a person uses it."""

import re

from playwright.sync_api import expect

from tests.browser.test_worktree_screen import Screen


class Pane:
    def __init__(self, ui, box):
        self.ui, self.box = ui, box
        self.page = box.frame_locator("iframe")
        self.address = box.get_by_role("textbox", name="Address", exact=True)
        self.note = box.get_by_role("form", name="A note on this element")
        self.log = box.get_by_role("log", name="Log")
        self.problems = box.get_by_role("list", name="Problems").get_by_role("listitem")

    @classmethod
    def beside(cls, ui, chat):
        """Opens a chat in a worktree, and then its Preview tab."""
        screen = Screen(ui, chat)
        pane = cls(ui, screen.view("Preview"))
        pane.chat = screen
        return pane

    def button(self, name):
        return self.box.get_by_role("button", name=name, exact=isinstance(name, str))

    def in_page(self, script):
        return self.page.locator("html").evaluate(script)

    def go(self, address):
        self.address.fill(address)
        self.address.press("Enter")

    def choose(self, item):
        self.button(re.compile("^Preview ")).click()
        self.ui.page.get_by_role("menuitem", name=item).click()

    def point(self):
        self.button("Point at something").click()
        expect(self.page.locator("truss-outline")).to_be_attached()

    def send(self, note):
        self.note.get_by_role("textbox").fill(note)
        self.button("Send to the agent").click()
        expect(self.note).to_be_hidden()
