"""Managed and external runs, up to Review."""

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import TASK_STATE_BLOCKED, TASK_STATE_REVIEW


def test_a_run_gets_a_furnished_worktree_and_a_handoff_and_is_checked_by_the_node(add, api, project):
    settings = 'checks = ["grep -q good work.txt", "cat env.local built.local"]\nsetup = "echo built > built.local"\n'
    project.commit({"truss.toml": settings, ".worktreeinclude": "env.local\n"})
    project.write({"env.local": "secret\n", "other.local": "mine\n", "draft.txt": "unsaved\n"})
    with promises.harmless(project):
        card = add(GOOD_WORK).ready()

    task = card.task
    assert card.worktree.git("branch", "--show-current") == f"truss/card-{card.id}"
    assert not {"other.local", "draft.txt"} & set(card.worktree.contents())
    assert [(each.kind, each.exit_code, each.output) for each in card.evidence] == [
        (pb.EVIDENCE_KIND_SETUP, 0, ""),
        (pb.EVIDENCE_KIND_CHECK, 0, ""),
        (pb.EVIDENCE_KIND_CHECK, 0, "secret\nbuilt\n"),
    ]
    assert card.evidence[-1].commit == task.verification.commit == project.git("rev-parse", task.branch)
    assert (task.lease.state, task.verification.added) == (pb.LEASE_STATE_READY_FOR_REVIEW, 1)
    for section in ("Goal", "Scope", "Planned changes", "Risks", "Deliverables", "Completion criteria", "Follow-up"):
        assert f"## {section}" in card.prompts[0]
    with refused(Reason.MOVE_REFUSED, "Backlog, Planned or Blocked"):
        card.dispatch()
    said = [entry.summary for entry in api.ListTimeline(filter={"task_id": card.id}, page_size=200).entries]
    assert {f"Now running: {task.title}", f"Now review: {task.title}"} <= set(said)


def test_a_failing_check_goes_back_to_the_agent_with_its_output(add, project, tmp_path):
    (tmp_path / "hint").write_text(doing(GOOD_WORK))
    card = add("echo bad > work.txt", checks=[f"grep -q good work.txt || {{ cat {tmp_path}/hint; exit 3; }}"]).ready()

    assert [each.exit_code for each in card.evidence] == [3, 3, 0]
    assert "exited with 3" in card.prompts[1]
    assert card.evidence[0].commit == card.evidence[1].commit != card.evidence[2].commit


def test_claiming_success_changes_nothing_and_an_agent_cannot_change_its_own_checks(add, project):
    project.commit({"work.txt": "good\n"})
    idle = add({"say": "All done, and every test passes."}).dispatch()
    cheat = add("rm -f work.txt; echo 'checks = [\"true\"]' > truss.toml", "trussctl agent done 'It works'").dispatch()

    assert "Nothing has changed" in idle.rests(TASK_STATE_BLOCKED).reason
    assert "`grep -q good work.txt` exited with 2" in cheat.rests(TASK_STATE_BLOCKED).reason
    assert len(idle.prompts) == len(cheat.prompts) == 3
    assert [each.passed for each in cheat.evidence] == [False, False, True] * 3  # twice on the work, once on main
    assert (cheat.task.note, cheat.task.lease.state) == ("It works", pb.LEASE_STATE_BLOCKED)


def test_a_check_that_hangs_is_ended_with_what_it_started(add, project, tmp_path):
    project.commit({"truss.toml": "timeout = 1\nretries = 0\n"})
    card = add(GOOD_WORK, checks=[f"setsid sleep 600 & echo $! > {tmp_path}/pid; sleep 600"]).dispatch()

    assert "took over 1 s" in card.rests(TASK_STATE_BLOCKED).reason
    assert [(each.timed_out, each.passed) for each in card.evidence] == [(True, False)] * 2
    assert not promises.is_running(int((tmp_path / "pid").read_text()))


def test_the_caps_queue_cards_and_a_critical_one_asks_at_each_dispatch(add, api, tmp_path):
    api.SetBoardLimits(limits={"max_running": 2})
    steps = ({"wait_for": str(tmp_path / "go")}, GOOD_WORK)
    first, second = (add(*steps, risk=pb.RISK_CRITICAL).dispatch() for _ in range(2))
    assert first.task.column == pb.COLUMN_NEEDS_APPROVAL
    for card in (first, second):
        api.ApproveTask(task_id=card.id)
    third, fourth = (add(*steps).dispatch() for _ in range(2))

    third.reaches(pb.TASK_STATE_RUNNING)
    assert [card.task.state for card in (second, fourth)] == [pb.TASK_STATE_QUEUED] * 2
    assert "At most 2 cards can run at once. `trussctl task limits --running` raises that." in fourth.task.reason
    (tmp_path / "go").touch()
    for card in (first, second, third, fourth):
        card.rests(TASK_STATE_REVIEW)
    api.SendTaskBack(task_id=first.id, note="Again.")
    assert first.task.state == pb.TASK_STATE_AWAITING_APPROVAL


def test_comments_go_back_to_the_same_chat(add, api):
    card = add(GOOD_WORK).ready()
    before = card.task
    comment = {"path": "work.txt", "line": 1, "quote": "good", "text": doing("echo very good > work.txt")}
    api.SendTaskBack(task_id=card.id, comments=[comment])

    after = card.rests(TASK_STATE_REVIEW)
    assert "work.txt, line 1:" in card.prompts[1]
    assert (after.lease.session_id, after.lease.fence) == (before.lease.session_id, 2)
    assert card.project.git("show", f"{after.verification.commit}:work.txt") == "very good"


def test_the_agent_reports_from_its_shell_and_can_go_no_further(add, api, tmp_path):
    said = tmp_path / "said"
    tries = ("agent verify", "agent heartbeat Halfway")
    card = add(
        *(f"trussctl {each} >> {said} 2>&1; echo $? >> {said}" for each in tries),
        f"{GOOD_WORK}; trussctl agent verify >> {said}",
        f"trussctl task complete $(git branch --show-current | cut -d- -f2) --yes 2>> {said} || true",
        "trussctl agent blocked 'I need a key'",
    ).dispatch()

    assert card.rests(TASK_STATE_BLOCKED).reason == "Its agent says: I need a key"
    for words in ("Nothing has changed", "\n1\n0\n", "Every check passed", "agent role may not call CompleteTask"):
        assert words in said.read_text()


def test_the_projects_own_checkout_must_be_clean_and_serves_one_card_at_a_time(add, project):
    own = {"workspace": pb.WORKSPACE_CHECKOUT}
    project.write({"draft.txt": "unsaved"})
    first, second = add(GOOD_WORK, title="First"), add("echo more > more.txt")
    with promises.harmless(project):
        assert "uncommitted changes (draft.txt)" in first.dispatch(**own).rests(TASK_STATE_BLOCKED).reason
    (project / "draft.txt").unlink()

    assert first.ready(**own).task.folder == project.root
    assert second.dispatch(**own).task.reason == "“First” has the project's checkout."
    first.merge()
    second.rests(TASK_STATE_REVIEW)
    second.merge()
    promises.gated(second)
    assert project.git("branch", "--show-current") == "main"
    assert {"work.txt", "more.txt"} <= set(project.contents())


def test_a_card_that_is_taken_over_by_hand_names_the_worktree_that_has_its_branch(add, api):
    card = add(GOOD_WORK).ready()
    folder = card.task.folder
    api.MoveTask(task_id=card.id, column=pb.COLUMN_PLANNED)
    api.StartExternalTask(task_id=card.id)
    assert card.rests(pb.TASK_STATE_EXTERNAL).folder == folder


def test_a_drag_never_skips_a_gate(add, api):
    card = add(GOOD_WORK)
    gates = (pb.COLUMN_IN_PROGRESS, pb.COLUMN_NEEDS_APPROVAL, pb.COLUMN_VERIFYING, pb.COLUMN_COMPLETE)
    for column in (*gates, pb.COLUMN_REVIEW):
        with refused(Reason.MOVE_REFUSED):
            api.MoveTask(task_id=card.id, column=column)
    card.ready()
    with refused(Reason.MOVE_REFUSED):
        api.MoveTask(task_id=card.id, column=pb.COLUMN_COMPLETE)
    api.MoveTask(task_id=card.id, column=pb.COLUMN_BACKLOG)
    with refused(Reason.MOVE_REFUSED, "Only a card in Review"):
        card.complete()


def test_cards_keep_their_order_however_often_one_is_squeezed_in(add, api):
    cards = [add(title=name) for name in "abc"]
    order = [card.id for card in cards]
    for _ in range(70):  # more halvings than a float has digits
        order.insert(1, order.pop())
        api.MoveTask(task_id=order[1], before_task_id=order[2])
    assert [task.id for task in api.ListTasks(column=pb.COLUMN_BACKLOG).tasks] == order


def test_dependencies_cannot_form_a_circle_or_be_deleted_from_under_a_card(add, api):
    first = add(title="First")
    second = add(dependencies=[first.id[:6]], labels=["UI", "ui "])
    assert (second.task.column, second.task.labels) == (pb.COLUMN_BLOCKED, ["ui"])
    with refused(Reason.MOVE_REFUSED, "waits until “First” is merged"):
        second.dispatch()
    with refused(Reason.INVALID, "wait for itself"):
        api.UpdateTask(task_id=first.id, dependencies={"values": [second.id]})
    with refused(Reason.MOVE_REFUSED, "waits for it"):
        api.DeleteTask(task_id=first.id)


def test_a_grant_and_a_search_take_a_card(add, api):
    granted, other = (add({"shell": "touch work.txt"}, {"say": "zebra"}, checks=["true"]) for _ in range(2))
    api.CreateGrant(grant={"task_id": granted.id, "tool_kind": "TOOL_KIND_EXECUTE", "pattern": "touch *"})
    granted.ready()
    other.dispatch()
    wait_for(lambda: other.task.column == pb.COLUMN_NEEDS_APPROVAL, "the other card to ask")

    hits = wait_for(lambda: api.SearchItems(text="zebra", filter={"task_id": granted.id}).hits, "the index")
    assert {hit.session_id for hit in hits} == {granted.task.lease.session_id}
    granted.merge()
    assert not [grant for grant in api.ListGrants().grants if grant.task_id]


def test_what_git_lacks_is_named(add, api, shared_stack, project, tmp_path):
    def card_in(checkout):
        return Card.add(shared_stack, checkout, GOOD_WORK)

    with refused(Reason.NOT_A_REPOSITORY, "not in a git repository"):
        card_in(Checkout(tmp_path / "plain"))
    with refused(Reason.GIT_FAILED, "has no commits yet"):
        card_in(Checkout(tmp_path / "empty").init()).dispatch()
    nameless = Checkout(tmp_path / "nameless").init({"a": "a"})
    nameless.git("config", "user.useConfigOnly", "true")
    with refused(Reason.GIT_FAILED, "no identity"):
        card_in(nameless).dispatch()
    project.hook("pre-commit", "echo 'lint: trailing space' >&2; exit 1")
    hooked = add(GOOD_WORK).dispatch()
    assert "hook" in hooked.rests(TASK_STATE_BLOCKED).reason
    assert "lint: trailing space" in hooked.task.verification.failure
    assert (hooked.worktree / "work.txt").read_text() == "good\n"


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("truss.toml", b'\xef\xbb\xbfchecks = ["true"]\r\n', ""),
        ("truss.toml", 'checks = ["true"]'.encode("utf-16"), "not UTF-8"),
        ("truss.toml", b'checks = "true"', "Expected `array`"),
        ("truss.toml", b'check = ["true"]', "unknown field `check`"),
        ("Truss.toml", b'checks = ["true"]', "must be named truss.toml"),
    ],
    ids=["bom", "utf-16", "string", "typo", "case"],
)
def test_settings_as_people_save_them_are_read_or_named(api, tmp_path, name, content, saying):
    project = new_project(tmp_path / "saved")
    project.git("rm", "truss.toml")
    project.commit({name: content})

    found = api.GetRepository(folder=project.root)
    assert saying in found.problem
    assert found.checks == ([] if saying else ["true"])
