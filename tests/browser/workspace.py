"""One browser on a hub, as a person uses it."""

import os
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from truss_api.v1.token_pb2 import ROLE_OPERATOR

WEB = Path(__file__).parents[2] / "web"
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
PATIENCE_MS = int(os.environ.get("TRUSS_TEST_PATIENCE_MS", "30000"))
# What Chromium itself logs while the hub is down.
HUB_AWAY = ("net::ERR_CONNECTION", "net::ERR_INCOMPLETE_CHUNKED_ENCODING", "net::ERR_EMPTY_RESPONSE", "net::ERR_SOCKET")

expect.set_options(timeout=PATIENCE_MS)


class Workspace:
    """Has its own storage. Records every console error (a CSP violation is one) and uncaught exception."""

    def __init__(self, browser, stack, role=ROLE_OPERATOR, phone=False, host="127.0.0.1", **options):
        self.stack = stack
        self.url = stack.api.GetStatus().web_url.rstrip("/").replace("127.0.0.1", host)
        options = {"color_scheme": "dark", "reduced_motion": "reduce", **(PHONE if phone else DESKTOP), **options}
        self.context = browser.new_context(**options)
        self.context.set_default_timeout(PATIENCE_MS)
        self._errors = []
        self._expected = []
        self.context.on("console", lambda message: message.type == "error" and self._errors.append(message.text))
        self.context.on("weberror", lambda failure: self._errors.append(failure.error.stack or str(failure.error)))
        self._page = self.context.new_page()
        # The first address that is loaded carries it, which saves loading the page twice.
        self._sign_in = f"#code={stack.api.CreateLoginCode(role=role).code}" if role else ""

    @property
    def page(self):
        if self._sign_in:
            self._load("")
            self._page.locator(".workspace").wait_for()
        return self._page

    def _load(self, path):
        self._page.goto(f"{self.url}/{path}{self._sign_in}")
        self._sign_in = ""

    def open(self, name, **params):
        """Loads a panel's URL and gives that panel."""
        self._load(f"{name}?{urlencode(params)}")
        expect(self.panel(name)).to_be_visible()
        return self.panel(name)

    def panel(self, name):
        """The panels of that kind that are on screen."""
        return self.page.locator(f".panel[data-panel={name}]:not([inert])")

    def tab(self, title):
        return self.page.locator(".dv-tab", has_text=title)

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    def command(self, title):
        """Runs the palette's first entry that has this text, once there is one that applies."""
        self.page.keyboard.press("Alt+K")
        self.dialog.get_by_role("combobox").fill(title)
        self.dialog.get_by_role("option", name=title, disabled=False).first.click()
        expect(self.page.locator(".palette")).to_be_hidden()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def submit(self, action, **fields):
        """Fills the open dialog's fields, by label, and waits for it to close."""
        for label, text in fields.items():
            self.dialog.get_by_label(label.replace("_", " "), exact=True).fill(text)
        self.dialog.get_by_role("button", name=action, exact=True).click()
        expect(self.dialog).to_be_hidden()

    def expect_errors(self, *texts):
        """Errors that have one of these texts do not fail the test."""
        self._expected += texts

    def unexpected_errors(self):
        return [error for error in self._errors if not any(text in error for text in self._expected)]

    def check_accessibility(self):
        """Fails on any serious or critical violation that axe finds in the page as it is now."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate((WEB / "node_modules/axe-core/axe.min.js").read_text())
        violations = self.page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
        serious = [
            f"{violation['id']}: {node['html'][:200]}: {node['failureSummary']}"
            for violation in violations
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
        assert not serious, "\n".join(serious)
