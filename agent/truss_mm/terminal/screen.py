"""Drawing events. Text from the model, a file or a command is only ever text: its escapes are made visible."""

import json
import re

from rich.console import Console
from rich.text import Text

from truss_mm import __version__, events
from truss_mm.agent import Agent
from truss_mm.events import Action, Event
from truss_mm.history import shown_arguments
from truss_mm.tools.files import diff_lines

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_OUTPUT_LINES = 12
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_VERBS = {"read": "read", "edit": "edit", "execute": "$", "other": "use"}


def visible(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


class Screen:
    def __init__(self) -> None:
        # The line of the reply that is still being written. The prompt shows it until it is whole.
        self.partial = ""
        self.activity = ""
        self._thinking = False
        self._console = Console(soft_wrap=True)

    def print(self, text: str, style: str = "") -> None:
        self.end_line()
        self._console.print(Text(visible(text), style))

    def end_line(self) -> None:
        if line := self.partial:
            self.partial = ""
            self.print(line, "dim" if self._thinking else "")

    def banner(self, agent: Agent) -> None:
        config, skills = agent.config, agent.catalogue.skills
        self.print(f"mm {__version__}", "bold")
        assumed = "" if config.window.served or config.window.setting else ", unless the server names another window"
        rows = {
            "model": f"{agent.engine.model or 'none chosen'}, on {config.server}",
            "context": f"{agent.tokens:,} of {config.window.tokens:,} tokens{assumed}",
            "folder": config.folder,
            "config": config.file or "no agent.yaml",
            "chat": agent.chat.id,
            "skills": ", ".join(skills),
            "allowed": ", ".join(sorted(agent.chat.grants)),
        }
        for name, value in rows.items():
            if value:
                self.print(f"  {name:<8} {value}", "dim")
        for warning in agent.problems + ([] if skills else [f"No skills were found in {config.skills_dir}"]):
            self.print(warning, "yellow")

    def show(self, event: Event) -> None:
        match event:
            case events.Called():
                self.end_line()
                self.activity = "thinking"
            case events.Delta(text, thought):
                self._write(text, thought=thought)
            case events.Proposed(action):
                self._action(action)
            case events.Running():
                self.activity = "running"
            case events.Ran(action, output, failed) if output and (failed or action.kind in ("execute", "other")):
                lines = output.split("\n")
                if (more := len(lines) - _OUTPUT_LINES) > 0:
                    lines = [f"({more} lines before these)", *lines[more:]]
                self.print("\n".join(f"  {line}" for line in lines), "red" if failed else "dim")
            case events.Notice(text, warning):
                self.print(text, "yellow" if warning else "dim")

    def _write(self, text: str, *, thought: bool) -> None:
        if thought != self._thinking:
            self.end_line()
            self._thinking = thought
        whole, ended, partial = (self.partial + text).rpartition("\n")
        if ended:
            self.partial = ""
            self.print(whole, "dim" if thought else "")
        self.partial = partial

    def _action(self, action: Action) -> None:
        """In full, since a person may be asked to allow it."""
        self.print(f"{_VERBS[action.kind]} {action.title}", "bold")
        if action.change:
            for line in diff_lines(action.change):
                self.print(f"  {line}", _DIFF_STYLES.get(line[0], "dim"))
        elif action.kind == "other":
            self.print(f"  {json.dumps(shown_arguments(action.call), ensure_ascii=False)}", "dim")
