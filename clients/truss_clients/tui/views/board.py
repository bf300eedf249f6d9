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
from truss_clients.queries import folder_on_host
from truss_clients.tui.choosing import usual_folder
from truss_clients.tui.dialogs import Form
from truss_clients.tui.drawing import FAINT, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.views.card_keys import CardKeys
from truss_clients.tui.views.review import Review
from truss_clients.tui.views.view import Page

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
            rows += [(task.id, self._line(task), task) for task in tasks]
        self.cards.show(rows, "No cards yet. `a` adds one.")

    def on_option_list_option_selected(self) -> None:
        if card := self.card:
            self.app.push_screen(Page(Review(card.id)))

    def action_add(self) -> None:
        near = self.truss.chats.session
        host_id = near.host_id if near else next((host.id for host in self.store.present_hosts if host.local), "")

        async def create(texts: list[str]) -> None:
            title, prompt, check, folder = texts
            draft = rpc.TaskDraft(title=title, brief=pb.Brief(prompt=prompt), checks=[check], host_id=host_id)
            draft.folder = folder_on_host(folder)
            await self.client.call(self.client.tasks.CreateTask, rpc.CreateTaskRequest(draft=draft))

        fields = {"Title": "", "Goal (empty takes the title)": "", "Check (empty takes truss.toml's)": ""}
        if host_id:
            self.app.push_screen(Form("New card", fields | {"Folder": usual_folder(self, host_id, near)}, create))

    def _line(self, task: Task) -> Text:
        project, risky = self.store.projects.get(task.project_id), task.risk >= pb.RISK_HIGH
        state = word(pb.TaskState, task.state)
        facts = (project and project.name, task.dispatch.harness, state * (state != word(pb.Column, task.column)))
        return row(
            (f"  {task.id[:4]}", FAINT),
            task.title,
            (word(pb.Risk, task.risk) * risky, "red"),
            (" · ".join(filter(None, (*facts, task.reason))), FAINT),
        )
