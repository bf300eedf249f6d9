"""The command lines that a release's docs/cli.md shows."""

import re
import shlex

# A value of each kind that is not any text.
_VALUES = {"N": "1", "SECONDS": "1", "DOLLARS": "1", "REVISION": "1", "TURN": "1", "TIME": "1h", "AGE": "30d"}
_PART = re.compile(r"\[[^ \]]+(?: [^ ]+)?\]|--[a-z-]+ [^ ]+|[^ ]+")


def listed_in(manual):
    """A line for each example and each command. Under a command, indented, are its flags that have two names."""
    examples = re.findall(r"trussctl ([^#&)\n]+)", manual.partition("```sh")[2].partition("```")[0])
    entries = re.findall(r"^- \*\*`(.+)`\*\*|^  - `(-[^`]+, [^`]+)`", manual, re.MULTILINE)
    lines = [*(f"$ {each.strip()}" for each in examples), *(usage or f"  {names}" for usage, names in entries)]
    return "".join(f"{line}\n" for line in lines)


def command_lines(listed):
    """The arguments of each example, and of each command: bare, with each name of each flag, and with each choice."""
    for entry in re.split(r"\n(?! )", listed.strip()):
        usage, *flags = entry.split("\n  ")
        if usage.startswith("$ "):
            yield shlex.split(usage[2:])
            continue
        names = {flag.split(", ")[0]: flag.split(", ") for flag in flags}
        parts = [(part.startswith("["), _spellings(part, names)) for part in _PART.findall(usage)]
        for chosen, (_, spellings) in enumerate(parts):
            before = [word for optional, each in parts[:chosen] if not optional for word in each[0]]
            after = [word for optional, each in parts[chosen + 1 :] if not optional for word in each[0]]
            yield from ([*before, *spelling, *after] for spelling in spellings)


def _spellings(part, names):
    first, _, second = (part[1:-1] if part.startswith("[") else part).partition(" ")
    if not first.startswith("-"):
        return _values(first)
    flags = [name for flag in first.split("|") for name in names.get(flag, [flag])]
    return [[flag, *value] for flag in flags for value in (_values(second) if second else [[]])]


def _values(word):
    if word.endswith("..."):
        return [[word.removesuffix("...")] * count for count in (1, 2)]
    return [[_VALUES.get(choice, choice)] for choice in word.split("|")]
