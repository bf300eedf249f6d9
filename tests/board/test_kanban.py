"""Cards and the board of the real Hermes."""

import json
import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.harnesses.rigs.acp import HermesRig
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card
from truss_api.v1 import task_pb2 as pb


class Boards:
    def __init__(self, rig, project):
        self.stack, self.project, self.api, self.hermes = rig.stack, project, rig.stack.api, rig.kanban

    def theirs(self):
        return {task["title"]: task for task in json.loads(self.hermes("list", "--json"))}

    def rewrite(self, task_id, title, body):
        """As Hermes's dashboard does. Its command line cannot."""
        with closing(sqlite3.connect(next(self.stack.user_home.rglob("kanban.db")))) as db, db:
            db.execute("UPDATE tasks SET title = ?, body = ? WHERE id = ?", (title, body, task_id))

    def sync(self):
        return self.api.RunKanbanSync(project_id=self.api.ListKanbanSyncs().syncs[0].id).sync.problem

    @contextmanager
    def apart(self):
        """Truss cannot reach Hermes, so no round comes between the changes made meanwhile."""
        link = self.stack.bin / "hermes-acp"
        program = link.readlink()
        link.unlink()
        self.stack.trussctl("harness", "rescan")
        assert "was not found" in self.sync()
        yield
        link.symlink_to(program)
        self.stack.trussctl("harness", "rescan")
        assert not self.sync()

    def card(self, title):
        return Card(self.stack, self.project, self.api.ListTasks(filter={"text": title}).tasks[0].id)


@pytest.fixture
def boards(bare_stack, model, project):
    rig = HermesRig(bare_stack, model)
    fake_agent.install(bare_stack.start().api)
    return Boards(rig, project)


@pytest.mark.slow
def test_cards_go_both_ways_local_edits_win_and_done_passes_no_gate(boards, project):
    stack = boards.stack
    ours = Card.add(stack, project, GOOD_WORK, title="Ours")
    boards.hermes("create", "Theirs é", "--body", "From <there>")
    stack.trussctl("kanban", "on", "-H", "hermes", cwd=project.root)
    theirs = boards.card("Theirs")
    assert (theirs.task.brief.prompt, theirs.task.state) == ("From <there>", pb.TASK_STATE_PLANNED)
    assert boards.theirs()["Ours"]["status"] == "todo"

    with boards.apart():
        assert "hermes-acp" in stack.trussctl("kanban", "list").stdout
        boards.api.MoveTask(task_id=ours.id, column=pb.COLUMN_PLANNED)
        boards.hermes("complete", theirs.task.kanban.id)
        boards.hermes("schedule", ours.task.kanban.id)
        boards.api.UpdateTask(task_id=ours.id, title="Ours, renamed")
        boards.api.MoveTask(task_id=ours.id, column=pb.COLUMN_BLOCKED)
        assert ours.dispatch().task.state == pb.TASK_STATE_QUEUED, "it ran with no claim"

    ours.rests(pb.TASK_STATE_REVIEW)
    assert "Only checks and a person" in theirs.rests(pb.TASK_STATE_BLOCKED).reason
    boards.sync()
    there = boards.theirs()
    assert (there["Ours, renamed"]["status"], there["Ours, renamed"]["assignee"]) == ("review", "truss")
    assert there["Theirs é"]["status"] == "blocked"
    ours.merge()
    boards.sync()
    assert boards.theirs()["Ours, renamed"]["status"] == "done"


@pytest.mark.slow
def test_a_task_that_hermes_has_claimed_is_not_run_here_too(boards, project):
    task_id = json.loads(boards.hermes("create", "Theirs", "--json"))["id"]
    boards.api.SetKanbanSync(folder=project.root, harness="hermes")
    card = boards.card("Theirs")
    with boards.apart():
        boards.hermes("claim", task_id)
        card.dispatch()
    card.reaches(pb.TASK_STATE_EXTERNAL)
    assert (card.task.lease.fence, card.task.kanban.claim) == (0, pb.CLAIM_THEIRS)

    project.git("switch", "--quiet", card.task.branch)
    project.commit({"work.txt": "good\n"})
    project.git("switch", "--quiet", "main")
    boards.hermes("complete", task_id)
    boards.sync()
    card.rests(pb.TASK_STATE_REVIEW)
    boards.sync()
    assert boards.theirs()["Theirs"]["status"] == "review"

    card.merge()
    boards.hermes("archive", task_id)
    assert (boards.sync(), card.task.state) == ("", pb.TASK_STATE_COMPLETE)


@pytest.mark.slow
def test_text_changed_on_both_boards_keeps_the_cards_and_saves_the_other_in_a_comment(boards, project):
    task_id = json.loads(boards.hermes("create", "First", "--body", "Old goal", "--json"))["id"]
    boards.api.SetKanbanSync(folder=project.root, harness="hermes")
    card = boards.card("First")
    with boards.apart():
        boards.rewrite(task_id, "Their title", "Their goal")
        boards.api.UpdateTask(task_id=card.id, title="Our title")
    assert (card.task.title, card.task.brief.prompt) == ("Our title", "Their goal")
    assert boards.theirs()["Our title"]["body"] == "Their goal"
    assert not boards.sync()
    assert boards.hermes("show", task_id).count("Here it was:\n\nTheir title") == 1
