"""Claude Code's task list, which its tools change a piece at a time, as a Plan."""

from collections.abc import Iterable

from truss_agent.harnesses.adapter import Json
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Plan

TASK_TOOLS = frozenset({"TodoWrite", "TaskCreate", "TaskUpdate"})
_STORED = ("id", "subject", "description", "activeForm", "owner", "status", "blocks", "blockedBy", "metadata")
_ADDITIONS = {"blocks": "addBlocks", "blockedBy": "addBlockedBy"}
_STATUSES = {"in_progress": item_pb2.ITEM_STATUS_RUNNING, "completed": item_pb2.ITEM_STATUS_COMPLETED}


class TaskList:
    def __init__(self, tasks: Iterable[Json] = ()) -> None:
        self._tasks = {task["id"]: task for task in tasks}

    def apply(self, tool_name: str, arguments: Json, result: Json) -> None:
        """For a call of one of `TASK_TOOLS` that succeeded."""
        if tool_name == "TodoWrite":
            self._tasks = {str(n): todo | {"subject": todo["content"]} for n, todo in enumerate(arguments["todos"])}
        elif tool_name == "TaskCreate" and "task" in result:
            self._tasks[result["task"]["id"]] = arguments | {"id": result["task"]["id"], "status": "pending"}
        elif task := self._tasks.get(arguments.get("taskId")):
            task.update(arguments)
            for field, addition in _ADDITIONS.items():
                task[field] = [*task.get(field, ()), *arguments.get(addition, ())]

    def stored(self) -> list[Json]:
        """Those that it keeps in files, as it writes them. TodoWrite's list is in the chat itself."""
        return [
            {"description": "", "blocks": [], "blockedBy": []} | {key: task[key] for key in _STORED if key in task}
            for task in self._tasks.values()
            if "content" not in task and str(task["id"]).isdecimal() and task["status"] != "deleted"
        ]

    def plan(self) -> Plan:
        return Plan(
            entries=[
                Plan.Entry(text=task["subject"], status=_STATUSES.get(task["status"], item_pb2.ITEM_STATUS_PENDING))
                for task in self._tasks.values()
                if task["status"] != "deleted"
            ]
        )
