"""ACP's session cursors, the places at which `session/fork` can end a copy, as the marks of turns."""

from truss_agent.harnesses.adapter import Json

CURSOR_UPDATE = "cursor_update"
# The agent's own work. Other updates, such as an echo of the prompt, do not move its history on from a cursor.
_WORK = frozenset({"agent_message_chunk", "agent_thought_chunk", "tool_call", "plan"})


def fork_cursor(update: Json) -> str:
    """The id of the cursor that an update announces, if a copy can end there."""
    forks = update["sessionUpdate"] == CURSOR_UPDATE and (update.get("capabilities") or {}).get("fork") is not None
    return str(update["cursorId"]) if forks else ""


class TurnCursors:
    """A cursor that comes before all of a turn's work marks its start, and one that comes after it all its end."""

    def __init__(self) -> None:
        self.after = ""
        self._begun = False
        self._prompt_echoed = False

    def prompted_again(self) -> None:
        self._begun, self.after = True, ""

    def follow(self, update: Json) -> str:
        """Returns the cursor, if this update announces the one at the turn's start."""
        if update["sessionUpdate"] in _WORK:
            self._begun, self.after = True, ""
        elif update["sessionUpdate"] == "user_message_chunk":
            self._prompt_echoed = True
        elif cursor := fork_cursor(update):
            anchor = update.get("anchor") or {}
            past_prompt = (anchor.get("type"), anchor.get("position")) == ("user_message", "after")
            if not (self._begun or (self._prompt_echoed and past_prompt)):
                self._begun = True
                return cursor
            self.after = cursor
        return ""
