"""Runs busy_app.py as a preview."""

import shlex
import sys
from pathlib import Path

from tests.previews.serving import Served, declaring
from tests.support.cards import new_project

MIB = 1024 * 1024


def start_busy_app(stack):
    files = {
        "truss.toml": declaring(web=shlex.join([sys.executable, "-I", "app.py"])),
        "app.py": Path(__file__).with_name("busy_app.py").read_text(),
    }
    return Served(stack, new_project(stack.root / "busy", files)).rests()
