"""Finds the part of a failed job's log that matters."""

import re

from truss_agent.machine.text import clip, valid_text
from truss_api import limits

EXCERPT_BYTES = 8 * limits.KIB

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|.)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")
# What a runner puts before each line: the time and, on GitLab, the stream.
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z (?:[0-9a-f]{2}[OE][ +])?")
_FOLD = re.compile(r"section_(?:start|end):\d+:\S*|##\[(?:end)?group\]|::(?:end)?group::")
_STEP = re.compile(r"##\[group\]Run |::group::Run |\$ ")
# A runner's own verdict on a step.
_VERDICT = re.compile(r"##\[error\]Process completed with exit code|ERROR: Job failed|.{0,8}Failure - Main ")
_CLEANING_UP = re.compile(r"Post job cleanup|Running after.script|Uploading artifacts|Cleaning up (?:project|orphan)")
_TROUBLE = re.compile(
    r"(?i:\b(?:error|fail(?:ed|ure)?|fatal|panic(?:ked)?|traceback)\b)|\w(?:Error|Exception)\b|^E {3}|^\S+:\d+:|[✗✕]"
)
_LINE_CHARACTERS = 400
_BEFORE, _AFTER = 2, 4
# Tools sum up at their end.
_LAST_LINES = 15
_GAP = "…"


def excerpt_of(log: str) -> str:
    """Of the step that failed: its command, its end, and the lines round each sign of trouble, the first ones first."""
    lines = [line for line in (_FOLD.sub("", each).rstrip() for each in _failed_step(_plain_lines(log))) if line]
    lines = [clip(line, _LINE_CHARACTERS) for line in lines]
    troubles = [index for index, line in enumerate(lines) if _TROUBLE.search(line)]
    near = [each for index in troubles for each in range(index - _BEFORE, index + _AFTER + 1)]
    last = range(len(lines) - 1, len(lines) - 1 - _LAST_LINES * (1 if troubles else 4), -1)
    kept, room = set(), EXCERPT_BYTES
    for index in dict.fromkeys([0, *last, *near]):
        if 0 <= index < len(lines):
            room -= len(f"{lines[index]}\n{_GAP}\n".encode())
            if room < 0:
                break
            kept.add(index)
    shown = [lines[index] if index - 1 in kept or not index else f"{_GAP}\n{lines[index]}" for index in sorted(kept)]
    return "\n".join(shown)


def _plain_lines(log: str) -> list[str]:
    """As a terminal would leave them: a carriage return starts a line again."""
    lines = []
    for raw in _ESCAPE.sub("", valid_text(log)).removeprefix("\ufeff").split("\n"):
        stamp = _STAMP.match(raw)
        written = raw[stamp.end() if stamp else 0 :].rstrip("\r").rpartition("\r")[2]
        lines.append(_CONTROL.sub("", written))
    return lines


def _failed_step(lines: list[str]) -> list[str]:
    verdict = next((index for index, line in enumerate(lines) if _VERDICT.match(line)), len(lines))
    end = next((index for index, line in enumerate(lines[:verdict]) if _CLEANING_UP.match(line)), verdict)
    start = next((index for index in reversed(range(end)) if _STEP.match(lines[index])), 0)
    return [*lines[start:end], *lines[verdict : verdict + 1]]
