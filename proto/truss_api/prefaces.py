"""What Truss puts before a prompt on its way to a harness, and how to tell that from what the person typed."""

import re

# The ids of notices whose text a model is told begin so.
ASIDE = "aside-"
RECORD_START = "<earlier-conversation>"
RECORD_END = "</earlier-conversation>"
# A handoff begins with one of these.
TAKING_OVER = "You are taking over a conversation that began in another session"
GOING_ON = "You are going on with your conversation with the user"
MOVED = "This conversation began in"

_BRIEFING = r"<truss>\n.*?\n</truss>"
_NOTE = r"\[Truss: .*?\](?=\n|\Z)"
_HANDOFF = rf"(?:{TAKING_OVER}|{GOING_ON}|{MOVED})[^\n]*\s+{RECORD_START}\n(?P<record>.*?)\n{RECORD_END}"
# What stands for the images that came before the text.
_IMAGES = r"(?:\[image\]\s*)*"
_PREFACE = re.compile(rf"\s*{_IMAGES}(?:{_BRIEFING}|{_NOTE}|{_HANDOFF})\s*", re.DOTALL)
_STARTS = ("<truss>", "[Truss: ", TAKING_OVER, GOING_ON, f"{MOVED} /")
# So many characters of one are taken for it.
_TELLING = 16


def quoted(text: str) -> str:
    """So that nothing in a record can seem to end it."""
    return text.replace(RECORD_END, RECORD_END.replace("/", "\\/"))


def split(prompt: str) -> tuple[str, str]:
    """The record of any handoff that a prompt carried, and what the person typed."""
    record, start = "", 0
    while found := _PREFACE.match(prompt, start):
        record, start = found["record"] or record, found.end()
    return record.strip(), prompt[start:]


def typed(prompt: str) -> str:
    return split(prompt)[1]


def is_preface(title: str) -> bool:
    """For a title that a harness cut from the start of a prompt."""
    start = title.strip().rstrip(" .…")
    return any(start.startswith(each) or (len(start) >= _TELLING and each.startswith(start)) for each in _STARTS)
