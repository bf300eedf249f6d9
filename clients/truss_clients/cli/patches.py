"""Printing a diff."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from truss_api.v1.common_pb2 import FilePatch
from truss_clients.change_lines import change_line, patch_header
from truss_clients.cli.report import print_json
from truss_clients.cli.screen import screen
from truss_clients.literal import exact, literal_line
from truss_clients.tool_lines import PATCH_TONES

Stat = Annotated[bool, typer.Option("--stat", help="A line for each file.")]


def print_patches(patches: Iterable[FilePatch], *, stat: bool, as_json: bool) -> None:
    for patch in patches:
        if as_json:
            print_json(patch.change if stat else patch)
        elif stat:
            screen.print(change_line(patch.change))
        else:
            _print_patch(patch)


def _print_patch(patch: FilePatch) -> None:
    """In a file or a pipe it stays exact, so that it can be applied."""
    shown = exact if sys.stdout.isatty() else str
    screen.print(shown("\n".join(patch_header(patch))), "strong")
    for line in patch.hunks.split("\n")[:-1]:
        screen.print(shown(line), PATCH_TONES.get(line[:1], "plain"))
    if patch.truncated:
        screen.note(f"The diff of {literal_line(patch.change.path)} is too long, and is cut here.", "warning")
