"""For a chat that its harness has stored but will not resume: its text, to go before the next prompt."""

from __future__ import annotations

import pkgutil

from truss_agent.harnesses.adapter import HarnessError, History, Launch

MOST_CHARACTERS = 48_000
_OPENING = "This conversation began in another session. It is context only; the new request follows it.\n\n"


def stored_recap(launch: Launch, native_id: str) -> str:
    """Its latest messages, within a bound. Empty if the chat cannot be read either. It blocks."""
    if not launch.entry.history:
        return ""
    history: History = pkgutil.resolve_name(launch.entry.history)(launch.env, launch.command)
    parts = []
    try:
        for turn in history.turns(native_id):
            parts.append(f"User: {turn.prompt}")
            for stored in turn.items:
                if stored.item.HasField("message"):
                    parts.append(f"Agent: {stored.text}")
                elif stored.item.HasField("tool_call"):
                    parts.append(f"Agent used {stored.item.tool_call.name}: {stored.item.tool_call.title}")
    except HarnessError:
        return ""
    text = "\n\n".join(parts)
    if len(text) > MOST_CHARACTERS:
        text = "[Its beginning is left out.] …" + text[-MOST_CHARACTERS:]
    return text and f"{_OPENING}<earlier>\n{text}\n</earlier>\n\n"
