"""The board, a column under the other. Review has chats' worktrees too."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from truss_api.enums import word
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import watch_pb2
from truss_api.v1.task_pb2 import Task
from truss_api.v1.work_pb2 import WORK_STATE_DROPPED, WORK_STATE_MERGED, Work
from truss_api.wording import agent_of
from truss_clients.card_lines import standing, state_of
from truss_clients.lines import without_traceback
from truss_clients.project_names import project_names
from truss_clients.queries import folder_on_host
from truss_clients.trains import could_ride
from truss_clients.tui.choosing import usual_folder
from truss_clients.tui.dialogs import Form
from truss_clients.tui.drawing import FAINT, row
from truss_clients.tui.parts import RowList
from truss_clients.tui.review.train import TrainReview
from truss_clients.tui.review.worktree import WorkReview
from truss_clients.tui.view import Page
from truss_clients.tui.views.card_keys import CardKeys
from truss_clients.tui.views.review import Review
from truss_clients.tui.work_status import pull_state, work_state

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
    TOPICS = (watch_pb2.TOPIC_TASKS, watch_pb2.TOPIC_WORK)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "Add"),
        Binding("space", "choose", "Choose", show=False),
        Binding("t", "train", "Train"),
    ]

    def __init__(self) -> None:
        super().__init__(id="board")
        self.cards = RowList[Task | Work]()
        # The ids of those that are to be merged together.
        self._chosen: list[str] = []

    @property
    def card(self) -> Task | None:
        current = self.cards.current
        return current if isinstance(current, Task) else None

    def compose(self) -> ComposeResult:
        yield self.cards

    async def load(self) -> None:
        board = await self.client.call(self.client.tasks.GetBoard, rpc.GetBoardRequest(page_size=_A_COLUMN))
        rows: list[Text | tuple[str, Text, Task | Work]] = []
        self._chosen = [each for each in self._chosen if self._could_ride(each)]
        of_chats = self._chats_worktrees()
        taken = {work.id for work in of_chats}
        for page in board.columns:
            worktrees = of_chats if page.column == pb.COLUMN_REVIEW else []
            if not (page.count or worktrees):
                continue
            tasks = page.tasks[: _MERGED_SHOWN if page.column == pb.COLUMN_COMPLETE else None]
            shown, total = len(tasks) + len(worktrees), page.count + len(worktrees)
            count = f"{shown} of {total:,}" if shown < total else str(total)
            rows.append(
                row((word(pb.Column, page.column).upper(), f"bold {_TONES.get(page.column, '')}"), (count, FAINT))
            )
            for task in tasks:
                for each in (task, *await self._attempts(task)):
                    # A merged card's worktree, which has its id, may have gone on as a chat's.
                    rows.append((f"card {each.id}" if each.id in taken else each.id, self._line(each), each))
            rows += [(work.id, self._work_line(work), work) for work in worktrees]
        self.cards.show(rows, "No cards yet. `a` adds one.")

    def on_option_list_option_selected(self) -> None:
        if card := self.card:
            self.app.push_screen(Page(Review(card.id)))
        elif work := self.cards.current:
            self.app.push_screen(Page(WorkReview(work.id)))

    def action_chat(self) -> None:
        work = self.cards.current
        if isinstance(work, Work) and work.session_ids:
            self.truss.attempt(lambda: self.truss.open_chat(work.session_ids[-1]))
        else:
            super().action_chat()

    def action_card(self, name: str) -> None:
        if isinstance(self.cards.current, Work):
            self.say("This is a chat's worktree. Enter opens it, with its own keys.")
        else:
            super().action_card(name)

    def action_choose(self) -> None:
        if not (current := self.cards.current):
            return
        if current.id in self._chosen:
            self._chosen.remove(current.id)
        elif self._could_ride(current.id):
            self._chosen.append(current.id)
        else:
            self.say("Only what is ready to merge can be chosen for a train.")
        self.reload()

    def action_train(self) -> None:
        if self._chosen[1:]:
            self.app.push_screen(Page(TrainReview(list(self._chosen))))
        else:
            self.say("Choose two or more that are ready with Space, to merge them together.")

    def action_add(self) -> None:
        near = self.truss.current_session
        host_id = near.host_id if near else next((host.id for host in self.store.present_hosts if host.local), "")

        async def create(texts: list[str]) -> Task:
            title, prompt, check, folder, ticket = texts
            draft = rpc.TaskDraft(title=title, brief=pb.Brief(prompt=prompt), checks=[check], host_id=host_id)
            draft.folder, draft.ticket = folder_on_host(folder), ticket
            return (await self.client.call(self.client.tasks.CreateTask, rpc.CreateTaskRequest(draft=draft))).task

        async def add() -> None:
            fields = {"Title": "", "Goal (empty takes the title)": "", "Check (empty takes truss.toml's)": ""}
            fields |= {"Folder": usual_folder(self, host_id, near), "Issue or pull request (a number or a URL)": ""}
            if card := await self.ask(Form("New card", fields, create)):
                await self.run_card(card, "Run it now? Escape leaves it in Backlog")

        if host_id:
            self.attempt(add)

    async def _attempts(self, task: Task) -> list[Task]:
        if task.state != pb.TASK_STATE_RACING:
            return []
        request = rpc.ListTasksRequest(filter=rpc.TaskFilter(race_id=task.id))
        found = await self.client.rows(self.client.tasks.ListTasks, request, lambda page: page.tasks)
        return [each for each in found if each.id in task.race.attempt_ids]

    def _chats_worktrees(self) -> list[Work]:
        """Those with changes that have not been merged, oldest first."""
        ended = (WORK_STATE_MERGED, WORK_STATE_DROPPED)
        of_chats = (work for work in self.store.worktrees.values() if not work.task_id and work.state not in ended)
        changed = (work for work in of_chats if work.status.file_count)
        return sorted(changed, key=lambda work: work.create_time.ToNanoseconds())

    def _could_ride(self, work_id: str) -> bool:
        return could_ride(self.store.worktrees.get(work_id, Work()))

    def _mark(self, work_id: str) -> tuple[str, str]:
        """The start of its row."""
        return (f"✓ {work_id[:4]}", "bold cyan") if work_id in self._chosen else (f"  {work_id[:4]}", FAINT)

    def _work_line(self, work: Work) -> Text:
        project = project_names(self.store.projects.values(), self.store.hosts).get(work.project_id, "")
        return row(self._mark(work.id), work.title, (f"{project} · chat ·", FAINT), work_state(work))

    def _line(self, task: Task) -> Text:
        project = project_names(self.store.projects.values(), self.store.hosts).get(task.project_id)
        risky = task.risk >= pb.RISK_HIGH
        state = state_of(task)
        if task.race_id:
            return row(
                (f"    {task.id[:4]}", FAINT),
                ("✓" * (task.id in self._chosen), "bold cyan"),
                agent_of(task),
                (standing(task), FAINT),
            )
        facts = (project, task.dispatch.harness, state * (state != word(pb.Column, task.column)))
        return row(
            self._mark(task.id),
            task.title,
            (word(pb.Risk, task.risk) * risky, "red"),
            pull_state(task.pull),
            ("merges when green" * task.merge.when_green, "cyan"),
            (" · ".join(filter(None, (*facts, without_traceback(task.reason)))), FAINT),
        )
