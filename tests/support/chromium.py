"""Finds and starts Chromium. `python -m tests.support.chromium` downloads Playwright's own if there is none."""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Reaches the hub without being a secure context, as a name on a private network would.
PLAIN_HOST = "truss.test"
# The address bar's pages cost a second of processor time a window. This replaces Playwright's list, hence the rest.
UNWANTED = (
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI", "InitialWebUI"),
    *(
        "HttpsUpgrades",
        "HttpsFirstBalancedModeAutoEnable",
        "PaintHolding",
        "DestroyProfileOnBrowserClose",
        "AimEnabled",
    ),
    *("OptimizationHints", "NetworkTimeServiceQuerying", "MediaRouter", "PreconnectToSearch", "LensOverlay"),
)
ARGUMENTS = (
    f"--disable-features={','.join(UNWANTED)}",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    # Playwright now and then loses sight of a frame that has a process of its own. Origins are kept apart all the same.
    "--disable-site-isolation-trials",
    # Emulating a GPU is slow.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, "
    "EXCLUDE 127.0.0.*, EXCLUDE ::1, EXCLUDE localhost, EXCLUDE *.localhost",
)


def find(playwright):
    paths = [*map(shutil.which, NAMES), playwright.chromium.executable_path]
    return next((path for path in paths if path and Path(path).exists()), None)


def launch(playwright):
    """A headless Chromium in which no name outside this machine resolves."""
    path = find(playwright)
    assert path, "There is no Chromium. Run `python -m tests.support.chromium`."
    return playwright.chromium.launch(executable_path=path, args=ARGUMENTS)


def main():
    with sync_playwright() as playwright:
        if not find(playwright):
            subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"], check=False)
        if not find(playwright):
            sys.exit(
                "The browser tests need Chromium. None is on PATH, and Playwright could not download its own. "
                "Install one, for example with `apt-get install chromium`."
            )


if __name__ == "__main__":
    main()
