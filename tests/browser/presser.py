"""Presses controls twice, and sees that the page asks for each change once."""

import os
import random
import re

from google.protobuf import descriptor_pool, message_factory
from playwright.sync_api import Error, expect

from tests.browser.hand import Hand

SEED = int(os.environ.get("TRUSS_TEST_SEED", "16"))
PRESSABLE = "button:enabled:visible, [role=menuitem], [role=option]:visible, [type=checkbox]:enabled:visible"
NAME = "one => (one.ariaLabel ?? one.textContent).replace(/\\d+/g, '')"
# Gives their names, and keeps those very elements, since the page may redraw by itself before one is pressed.
GATHER = f"all => (window.gathered = all).map({NAME})"
IS_GONE = "one => !one.isConnected || one.disabled"
HEARS_OR_IS_GONE = f"one => one.ariaDisabled !== 'true' || ({IS_GONE})(one)"
# Resolves once nothing has been drawn for some frames, or after many if something never rests.
DRAWN = """() => new Promise(done => {
    let still = 0, frames = 0;
    const observer = new MutationObserver(() => { still = 0; });
    observer.observe(document.body, {subtree: true, childList: true});
    const frame = () => ++still > 6 || ++frames > 60 ? done(observer.disconnect()) : requestAnimationFrame(frame);
    frame();
})"""
REACHABLE = """one => {
    one.scrollIntoView({block: "nearest"});
    const {x, y, width, height} = one.getBoundingClientRect();
    return one.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


def marks_a_chat_read(method, request):
    """The page does that by itself, whenever a chat in view has news."""
    if method == "UpdateSession":
        return request.HasField("unread") and not request.unread
    return method == "UpdateFeed" and bool(request.filter.session_id)


class Changes:
    """The page's requests that change something."""

    def __init__(self, page):
        self.methods = []
        self._page = page
        self._open = set()
        page.on("request", self._begun)
        # A response begins before the hub has its answer.
        for end in ("requestfinished", "requestfailed"):
            page.on(end, lambda request: self._open.discard(request))

    def _begun(self, request):
        service, method = request.url.split("/")[-2:]
        if service.startswith("truss_api."):
            described = descriptor_pool.Default().FindServiceByName(service).methods_by_name[method]
            if "request_id" not in described.input_type.fields_by_name:
                if method in ("GetGitStatus", "ReadGitDiff"):  # a change shows only once these are read again
                    self._open.add(request)
                return
            message = message_factory.GetMessageClass(described.input_type).FromString(request.post_data_buffer[5:])
            if not marks_a_chat_read(method, message):
                self.methods.append(method)
                self._open.add(request)

    def take(self):
        """Those since the last time, once they are answered and the page shows it."""
        self._page.evaluate(DRAWN)
        while self._open:
            self._page.evaluate(DRAWN)
        taken, self.methods = self.methods, []
        return taken


class Presser:
    def __init__(self, ui):
        self.changed = []
        self._ui, self._chance = ui, random.Random(SEED)
        self._hand, self._changes = Hand(ui.page), Changes(ui.page)

    def press_all(self, screen, spared="(?!)", renew=None, **params):
        """But for the controls whose names start as the pattern `spared` says.

        Where a change uses the screen's subject up, `renew` makes another and gives its params.
        """
        pressed, changes_before = set(), None
        while True:
            used_up = renew and changes_before != len(self.changed)
            if used_up:
                params, changes_before = renew(), len(self.changed)
            if used_up or not pressed or not self._ui.panel(screen).count():
                self._ui.open(screen, **params).locator(PRESSABLE).first.wait_for()
                expect(self._ui.panel(screen).get_by_text(re.compile("^Loading"))).to_have_count(0)
            self._changes.take()
            controls = self._ui.panel(screen).locator(PRESSABLE).evaluate_all(GATHER)
            left = [
                (index, name)
                for index, name in enumerate(controls)
                if name not in pressed and not re.match(spared, name)
            ]
            if not left:
                return
            index, name = self._chance.choice(left)
            control = self._ui.page.evaluate_handle("index => window.gathered[index]", index).as_element()
            if self._press_twice(control, f"{screen}: {name}"):
                pressed.add(name)
                self._go_through_what_opened(f"{screen}: {name}")

    def _go_through_what_opened(self, name):
        page = self._ui.page
        if count := (items := page.locator("[role=menu] [role^=menuitem]")).count():
            self._press_twice(items.nth(self._chance.randrange(count)).element_handle(), f"{name}, in its menu")
        if (action := page.locator("[role=dialog] [type=submit]:enabled")).count():
            for field in page.locator("[role=dialog] :is(input, textarea):invalid").element_handles():
                field.fill("words")
            self._press_twice(action.last.element_handle(), f"{name}, in its dialog")
        while page.locator("[role=dialog], [role=menu]").count():
            page.keyboard.press("Escape")
            self._changes.take()

    def press(self, control, *expected, late):
        """Presses one control twice, which must make just these changes."""
        expect(control).to_be_enabled()
        self._changes.take()
        name = control.evaluate(NAME)
        assert self._slip(self._hand.press(control), name, late) == list(expected)

    def _press_twice(self, control, name):
        """False if it left the page before the first press. One that something covers is passed over."""
        try:
            if not control.evaluate(REACHABLE):
                return not control.evaluate(IS_GONE)
            control.hover()
        except Error:
            if not control.evaluate(IS_GONE):
                raise
        self._ui.page.wait_for_function(HEARS_OR_IS_GONE, arg=control)
        if not (box := control.bounding_box()) or control.evaluate(IS_GONE):
            return False
        self.changed += self._slip(self._hand.press_in(box), name, late=self._chance.random() < 0.6)
        return True

    def _slip(self, again, name, late):
        """The second press comes before the page has answered the first or, if `late`, after. Returns the changes."""
        first = self._changes.take() if late else None
        again()
        later = self._changes.take()
        if first is None:
            assert len(later) == len(set(later)), f"{name} did {later} (seed {SEED})"
        else:
            assert not later, f"{name} did {first}, and then {later} (seed {SEED})"
        return first or later
