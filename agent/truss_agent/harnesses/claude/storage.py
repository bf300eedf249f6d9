"""Where Claude Code keeps its files."""

import glob
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from truss_agent.harnesses.adapter import Json
from truss_agent.harnesses.records import open_stored, skipping
from truss_agent.harnesses.stored import user_path


class Storage:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.root = user_path(env, env.get("CLAUDE_CONFIG_DIR") or "~/.claude")

    def chats(self) -> Iterator[Path]:
        # Older versions put subagents' files beside the chats.
        return (path for path in self.root.glob("projects/*/*.jsonl") if not path.name.startswith("agent-"))

    def chat(self, session_id: str) -> Path | None:
        if "/" in session_id:
            return None
        return next(self.root.glob(f"projects/*/{glob.escape(session_id)}.jsonl"), None)

    def subagent(self, chat: Path, agent_id: str) -> Path:
        return chat.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"

    def agent_ids(self, chat: Path, problems: list[str]) -> dict[str, str]:
        """A chat's subagents, by the id of the tool call that started each."""
        ids = {}
        for path in chat.with_suffix("").glob("subagents/agent-*.meta.json"):
            with skipping(path, problems), open_stored(path) as file:
                if tool_id := json.load(file).get("toolUseId"):
                    ids[tool_id] = path.name.removeprefix("agent-").removesuffix(".meta.json")
        return ids

    def task(self, session_id: str, number: int) -> Path:
        return self.root / "tasks" / session_id / f"{number}.json"

    def tasks(self, session_id: str) -> list[Json]:
        """A chat's task list, in order."""
        tasks = []
        for path in (self.root / "tasks" / session_id).glob("*.json"):
            with skipping(path, []), open_stored(path) as file:
                task = json.load(file)
                tasks.append((int(task["id"]), {key: task[key] for key in ("id", "subject", "status")}))
        return [task for _, task in sorted(tasks, key=lambda numbered: numbered[0])]
