"""Reads and edits one of Hermes's boards. Hermes's own Python runs this, with nothing of Truss at hand.

Stdin is an EditKanbanRequest and stdout an EditKanbanResponse, both as JSON. It calls what Hermes's dashboard calls,
since `hermes kanban` can neither edit a task's text nor move one to review.
"""

import importlib
import json
import sys
from typing import Any

Json = dict[str, Any]

# No profile has this name, so Hermes's dispatcher leaves its tasks alone.
TRUSS = "truss"
# Hermes promotes a task out of todo unless it has an unfinished parent, and has a model split up any in triage.
HOLD_KEY = "truss-hold"
HOLD_TITLE = "Truss's backlog: unlink a task from this one to plan it"
CLAIM_SECONDS = 30 * 86_400
SAME_AS = {"triage": "todo", "scheduled": "ready"}


class Board:
    def __init__(self, kanban: Any, connection: Any, name: str) -> None:
        self._kanban, self._db, self._name = kanban, connection, name

    def tasks(self, edited: list[str]) -> list[Json]:
        """An archived task is left out, unless it was just edited."""
        tasks = [task for task in self._kanban.list_tasks(self._db) if task.idempotency_key != HOLD_KEY]
        archived = (self._kanban.get_task(self._db, each) for each in set(edited) - {task.id for task in tasks})
        return [describe(task) for task in (*tasks, *archived) if task]

    def apply(self, edit: Json) -> str | None:
        """The task's id, or None if it is no longer as expected."""
        kanban, task_id = self._kanban, edit.get("id")
        if not task_id:
            task_id = self._create(edit["title"], f"truss-{edit['taskId']}", body=edit["body"])
        elif not (task := kanban.get_task(self._db, task_id)) or describe(task) != edit["expected"]:
            return None
        if edit.get("comment"):
            kanban.add_comment(self._db, task_id, TRUSS, edit["comment"])
        if "title" in edit or "body" in edit:
            dashboard = _dashboard()
            dashboard.update_task(
                task_id, dashboard.UpdateTaskBody(title=edit.get("title"), body=edit.get("body")), self._name
            )
        if "status" in edit:
            try:
                self._move(task_id, edit["status"], was=edit.get("expected", {}).get("status"))
            except RuntimeError:  # a worker of Hermes claimed it just now
                return None
        return str(task_id)

    def _move(self, task_id: str, status: str, was: str | None) -> None:
        kanban, db, set_status = self._kanban, self._db, _dashboard()._set_status_direct
        task = kanban.get_task(db, task_id)
        if describe(task)["status"] == status and (status != "running" or task.assignee == TRUSS):
            return
        if task.status == "running" and task.assignee != TRUSS:
            if was != "running":
                raise RuntimeError
            kanban.reclaim_task(db, task_id, reason="It was moved in Truss.")  # ends the worker
        if status not in ("todo", "ready", "archived") and task.assignee != TRUSS:
            kanban.assign_task(db, task_id, TRUSS)
        hold = self._create(HOLD_TITLE, HOLD_KEY)
        if kanban.get_task(db, hold).status != "scheduled":
            set_status(db, hold, "scheduled")
        if status == "archived":
            kanban.archive_task(db, task_id)
        elif status == "todo":
            kanban.link_tasks(db, hold, task_id)
            set_status(db, task_id, status)
        elif status == "review":
            set_status(db, task_id, status)
        else:
            kanban.unlink_tasks(db, hold, task_id)
            set_status(db, task_id, "ready")
            self._from_ready(task_id, status, hold)

    def _from_ready(self, task_id: str, status: str, hold: str) -> None:
        kanban, db = self._kanban, self._db
        if status == "running":
            kanban.claim_task(db, task_id, ttl_seconds=CLAIM_SECONDS, claimer=TRUSS)
        elif status == "done":
            kanban.complete_task(db, task_id, result="Checked and merged in Truss.")
        elif status == "blocked":
            kanban.block_task(db, task_id, reason="Blocked in Truss.")
            if kanban.get_task(db, task_id).status != status:  # it sends one that is blocked twice to triage
                kanban.link_tasks(db, hold, task_id)
                _dashboard()._set_status_direct(db, task_id, status)

    def _create(self, title: str, key: str, **fields: str) -> str:
        """Or finds the one with this key."""
        return str(
            self._kanban.create_task(
                self._db, title=title, idempotency_key=key, assignee=TRUSS, created_by=TRUSS, **fields
            )
        )


def describe(task: Any) -> Json:
    status = SAME_AS.get(task.status, task.status)
    return {
        "id": task.id,
        "title": task.title,
        "body": task.body or "",
        "status": status,
        "ours": task.assignee == TRUSS,
    }


def _dashboard() -> Any:
    return importlib.import_module("plugins.kanban.dashboard.plugin_api")


def main() -> None:
    request, answer, sys.stdout = json.load(sys.stdin), sys.stdout, sys.stderr
    kanban, name = importlib.import_module("hermes_cli.kanban_db"), request["board"]
    if not kanban.board_exists(name):
        sys.exit(f"Hermes has no board {name}. Make it with `hermes kanban boards create {name}`.")
    with kanban.connect_closing(board=name) as connection:
        board = Board(kanban, connection, name)
        edited = {edit["taskId"]: task_id for edit in request["edits"] if (task_id := board.apply(edit))}
        json.dump({"edited": edited, "tasks": board.tasks(list(edited.values()))}, answer)


if __name__ == "__main__":
    main()
