"""The board, a column under the other."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from truss_api.enums import word
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import watch_pb2
from truss_api.v1.task_pb2 import Task
from truss_api.wording import agent_of
from truss_clients.card_lines import standing, state_of
from truss_clients.lines import without_traceback
from truss_clients.project_names import project_names
from truss_clients.queries import folder_on_host
from truss_clients.tui.choosing import usual_folder
from truss_clients.tui.dialogs import Form
from truss_clients.tui.drawing import FAINT, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.view import Page
from truss_clients.tui.views.card_keys import CardKeys
from truss_clients.tui.views.review import Review

_TONES: dict[int, str] = {
    pb.COLUMN_IN_PROGRESS: "green",
    pb.COLUMN_NEEDS_APPROVAL: "yellow",
    pb.COLUMN_VERIFYING: "cyan",
    pb.COLUMN_REVIEW: "magenta",
    pb.COLUMN_BLOCKED: "red",
}
_A_COLUMN = 100
_MERGED_SHOWN = 10


class Board(CardKeys):
    TOPICS = (watch_pb2.TOPIC_TASKS,)
    BINDINGS: ClassVar[list[BindingType]] = [Binding("a", "add", "Add")]

    def __init__(self) -> None:
        super().__init__(id="board")
        self.cards = RowList[Task]()

    @property
    def card(self) -> Task | None:
        return self.cards.current

    def compose(self) -> ComposeResult:
        yield self.cards

    async def load(self) -> None:
        board = await self.client.call(self.client.tasks.GetBoard, rpc.GetBoardRequest(page_size=_A_COLUMN))
        rows: list[Text | tuple[str, Text, Task]] = []
        for page in (each for each in board.columns if each.count):
            tasks = page.tasks[: _MERGED_SHOWN if page.column == pb.COLUMN_COMPLETE else None]
            count = f"{len(tasks)} of {page.count:,}" if len(tasks) < page.count else str(page.count)
            rows.append(
                row((word(pb.Column, page.column).upper(), f"bold {_TONES.get(page.column, '')}"), (count, FAINT))
            )
            for task in tasks:
                rows += [(each.id, self._line(each), each) for each in (task, *await self._attempts(task))]
        self.cards.show(rows, "No cards yet. `a` adds one.")

    def on_option_list_option_selected(self) -> None:
        if card := self.card:
            self.app.push_screen(Page(Review(card.id)))

    def action_add(self) -> None:
        near = self.truss.current_session
        host_id = near.host_id if near else next((host.id for host in self.store.present_hosts if host.local), "")

        async def create(texts: list[str]) -> Task:
            title, prompt, check, folder = texts
            draft = rpc.TaskDraft(title=title, brief=pb.Brief(prompt=prompt), checks=[check], host_id=host_id)
            draft.folder = folder_on_host(folder)
            return (await self.client.call(self.client.tasks.CreateTask, rpc.CreateTaskRequest(draft=draft))).task

        async def add() -> None:
            fields = {"Title": "", "Goal (empty takes the title)": "", "Check (empty takes truss.toml's)": ""}
            if card := await self.ask(Form("New card", fields | {"Folder": usual_folder(self, host_id, near)}, create)):
                await self.run_card(card, "Run it now? Escape leaves it in Backlog")

        if host_id:
            self.attempt(add)

    async def _attempts(self, task: Task) -> list[Task]:
        if task.state != pb.TASK_STATE_RACING:
            return []
        request = rpc.ListTasksRequest(filter=rpc.TaskFilter(race_id=task.id))
        found = await self.client.rows(self.client.tasks.ListTasks, request, lambda page: page.tasks)
        return [each for each in found if each.id in task.race.attempt_ids]

    def _line(self, task: Task) -> Text:
        project = project_names(self.store.projects.values(), self.store.hosts).get(task.project_id)
        risky = task.risk >= pb.RISK_HIGH
        state = state_of(task)
        if task.race_id:
            return row((f"    {task.id[:4]}", FAINT), agent_of(task), (standing(task), FAINT))
        facts = (project, task.dispatch.harness, state * (state != word(pb.Column, task.column)))
        return row(
            (f"  {task.id[:4]}", FAINT),
            task.title,
            (word(pb.Risk, task.risk) * risky, "red"),
            (" · ".join(filter(None, (*facts, without_traceback(task.reason)))), FAINT),
        )
