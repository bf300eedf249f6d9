"""What mm itself says to the model. It is short, since a small model's window is small too."""

import platform
from contextlib import suppress

from truss_mm import Json
from truss_mm.config import NOTES_NAME, Config
from truss_mm.history import as_text
from truss_mm.skills import Catalogue
from truss_mm.tools.tool import clip

DENIED = "The user denied this. Do not try it another way; go on without it, or ask what they want."
STOPPED = "The user stopped this before it finished."
REPEATING = "[mm: this call has now given the same result {count} times. Do something else, or say what blocks you.]"

_ROLE = """\
You are mm, a coding agent. Use the tools to look at the project and to change it; do not guess what a file holds.
Read a file before you edit it, make the smallest change that does the job, and check it by running the tests.
When you are done, say briefly what you did."""
_SUMMARISE = """\
Summarise this conversation between a user and a coding agent, so that the agent can go on from the summary alone.
Keep the user's goals and their latest request word for word, decisions, files read or changed, commands with their
outcome, and what is left to do. Write only the summary."""


def system_prompt(config: Config, catalogue: Catalogue) -> str:
    parts = [config.settings.system_prompt or _ROLE, f"The project is in {config.folder}, on {platform.system()}."]
    with suppress(OSError):
        notes = (config.folder / NOTES_NAME).read_text(encoding="utf-8-sig", errors="replace")
        parts.append(f"The project's AGENTS.md:\n{clip(notes, config.output_limit // 2)}")
    if catalogue.skills:
        rows = "\n".join(f"- {name}: {skill.description}" for name, skill in catalogue.skills.items())
        parts.append(f"When one of these skills fits the task, first call read_skill with its name:\n{rows}")
    return "\n\n".join(parts)


def summary_request(earlier_summary: str, messages: list[Json], window: int) -> list[Json]:
    """It takes about half of the window, however long the messages are."""
    text = "\n\n".join([earlier_summary, *(clip(as_text(message), window // 4) for message in messages)]).strip()
    return [
        {"role": "system", "content": _SUMMARISE},
        {"role": "user", "content": f"<conversation>\n{clip(text, window * 2)}\n</conversation>\n\nWrite the summary."},
    ]
