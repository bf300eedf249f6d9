"""A hand that slips. Its second press is stamped as just after the first, however slow the machine is."""

import time

from playwright.sync_api import expect

BETWEEN_PRESSES = 0.15
CONTROL = 2
KEYS = {
    "Enter": {"code": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"},
    ".": {"code": "Period", "windowsVirtualKeyCode": 190},
}


class Hand:
    def __init__(self, page, touch=False):
        self._devtools = page.context.new_cdp_session(page)
        self._touch = touch

    def press(self, control):
        """Presses a control once it is ready, and gives the function that presses the same spot again."""
        control.hover()
        expect(control).to_be_enabled()
        return self.press_in(control.bounding_box())

    def press_in(self, box):
        spot = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        return self._twice(self._tap if self._touch else self._click, spot)

    def strike(self, key, modifiers=0):
        return self._twice(self._strike, {"key": key, "modifiers": modifiers, **KEYS[key]})

    def _twice(self, act, what):
        first = time.time()
        act(what, first)
        return lambda: act(what, first + BETWEEN_PRESSES)

    def _click(self, spot, timestamp):
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "button": "left", "clickCount": 1, "timestamp": timestamp, **spot}
            self._devtools.send("Input.dispatchMouseEvent", event)

    def _tap(self, spot, timestamp):
        for kind, points in (("touchStart", [spot]), ("touchEnd", [])):
            self._devtools.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": timestamp}
            )

    def _strike(self, stroke, timestamp):
        for kind in ("keyDown", "keyUp"):
            self._devtools.send("Input.dispatchKeyEvent", {"type": kind, "timestamp": timestamp, **stroke})
