"""Leases and merges when processes stall and die."""

import contextlib
import os
import shutil
import signal
import sqlite3

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, doing
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2 as pb
from truss_server.work.worktree_pb2 import Worktree


@pytest.fixture
def stack(stack):
    fake_agent.install(stack.api)
    return stack


def pid_in(path):
    return int(wait_for(lambda: path.exists() and path.read_text().strip(), "a pid"))


@pytest.mark.slow
def test_a_silent_agent_keeps_its_lease_and_a_stalled_node_loses_it_to_the_next_holder(stack, project, tmp_path):
    stack.api.SetBoardLimits(limits={"lease_seconds": 5})
    steps = (f"echo $PPID > {tmp_path}/pid", {"deaf": True}, {"wait_for": str(tmp_path / "go")}, "touch stale.txt")
    card = Card.add(stack, project, *steps).dispatch()
    old_pid, old = pid_in(tmp_path / "pid"), card.task.lease
    wait_for(lambda: card.task.lease.renew_time.seconds > old.create_time.seconds + 6, "renewals past its life")
    assert card.task.state == pb.TASK_STATE_RUNNING

    stack.node.send_signal(signal.SIGSTOP)
    wait_for(lambda: card.task.lease.stale, "the lease to go stale")
    assert "expired" in card.reaches(pb.TASK_STATE_BLOCKED).reason
    stack.api.UpdateTask(task_id=card.id, brief={"prompt": doing(f"! kill -0 {old_pid}", GOOD_WORK)})
    wait_for(lambda: not stack.api.GetStatus().node_pid, "the hub to drop the silent link")
    stack.node.send_signal(signal.SIGCONT)
    wait_for(lambda: stack.api.GetStatus().node_pid, "the node to link again")
    task = card.ready().task
    (tmp_path / "go").touch()

    assert (task.lease.fence, task.lease.session_id != old.session_id) == (2, True)
    assert not promises.is_running(old_pid)
    assert project.git("diff", "--name-only", "main", task.branch) == "work.txt"


@pytest.mark.slow
def test_a_run_goes_on_after_its_node_is_killed_in_a_turn_and_in_a_check(stack, project, tmp_path):
    check = f"test -e {tmp_path}/checking || {{ echo $$ > {tmp_path}/checking; sleep 600; }}"
    steps = (GOOD_WORK, f"echo 1 > {tmp_path}/working", {"wait_for": "never"})
    card = Card.add(stack, project, *steps, checks=[check]).dispatch()
    pid_in(tmp_path / "working")
    stack.kill_node()
    stack.start_node()

    with promises.tidy([pid_in(tmp_path / "checking")]):
        stack.kill_node()
        stack.start_node()
    assert card.rests(pb.TASK_STATE_REVIEW).lease.resumes == 1
    assert "Go on" in card.prompts[1]


@pytest.mark.slow
def test_kill_9_at_each_step_of_a_merge_leaves_it_whole_or_undone(stack, project, tmp_path):
    def pause(name):
        """A command that waits there the first time that it runs after the test has asked for that."""
        asked, waiting = tmp_path / name, tmp_path / "waiting"
        return f"if rm {asked} 2>/dev/null; then touch {waiting}; while test -e {waiting}; do sleep 0.02; done; fi"

    on_main = 'grep -q refs/heads/main && test "$1" = '
    project.hook("reference-transaction", f"{on_main}prepared && {{ {pause('locked')}; }}; true")
    project.hook("post-merge", f'test "$PWD" = {project.root} && {{ {pause("landed")}; }}; true')
    project.write({"draft.txt": "unsaved", "key.local": "mine"})
    for step in ("checking", "locked", "landed"):
        card = Card.add(stack, project, f"echo {step} > {step}.txt", checks=[pause("checking")]).ready()
        project.git("commit", "--allow-empty", "--message", "Move the target")
        tip = project.git("rev-parse", "main")
        (tmp_path / step).touch()
        with promises.harmless(project):
            card.complete()
            wait_for((tmp_path / "waiting").exists, f"the merge to be {step}")
            stack.kill_hub()
            stack.kill_node()
            assert (project.git("rev-parse", "main") == tip) == (step != "landed")
            stack.start_hub()
            (tmp_path / "waiting").unlink()
            stack.start_node()
            card.rests(pb.TASK_STATE_COMPLETE)

        promises.gated(card)
        assert project.git("rev-list", "--first-parent", "--count", f"{tip}..main") == "1"
        assert project.git("status", "--porcelain") == "?? draft.txt"
        assert len(project.git("worktree", "list").splitlines()) == 1


@pytest.mark.slow
def test_a_hub_with_an_empty_database_sweeps_nothing(stack, project):
    card = Card.add(stack, project, GOOD_WORK).ready()
    with promises.harmless(card.worktree):
        stack.kill_node()
        stack.kill_hub()
        shutil.rmtree(stack.home.hub)
        stack.start()
        (tree,) = stack.api.ListWorktrees().worktrees
    assert (tree.task_id, tree.keeps) == (card.id, "commits that are not in main")


@pytest.mark.slow
@pytest.mark.parametrize("git_too", [True, False], ids=["git dies too", "git goes on"])
def test_a_worktree_that_was_half_made_is_made_again(stack, project, tmp_path, git_too):
    project.commit({".gitattributes": "m.txt filter=slow\n", **{f"{name}.txt": name for name in "amz"}})
    waiting = f"echo $$ > {tmp_path}/pid; while test -e {tmp_path}/pid; do sleep 0.02; done"
    project.git("config", "filter.slow.smudge", f"if mkdir {tmp_path}/once 2>/dev/null; then {waiting}; fi; cat")
    card = Card.add(stack, project, GOOD_WORK).dispatch()
    filtering = pid_in(tmp_path / "pid")
    stack.kill_node()
    if git_too:
        os.killpg(os.getpgid(filtering), signal.SIGKILL)
    stack.start_node()
    (tmp_path / "pid").unlink()

    task = card.rests(pb.TASK_STATE_REVIEW)
    assert project.git("diff", "--name-status", "main", task.branch) == "A\twork.txt"


@pytest.mark.slow
def test_what_a_set_up_made_before_its_node_was_killed_is_not_committed(stack, project, tmp_path):
    setup = f"touch made-$$; test -e {tmp_path}/pid || {{ echo $$ > {tmp_path}/pid; sleep 600; }}"
    project.commit({"truss.toml": f'setup = "{setup}"\n'})
    card = Card.add(stack, project, GOOD_WORK).dispatch()
    pid_in(tmp_path / "pid")
    stack.kill_node()
    stack.start_node()

    before = card.rests(pb.TASK_STATE_REVIEW).verification
    assert before.file_count == 1
    stack.kill_node()
    card.worktree.write({"fix.txt": "while the node was down"})
    stack.start_node()
    assert card.checked_again(before).file_count == 2


@pytest.mark.slow
def test_evidence_goes_with_its_card_and_in_no_other_way(stack, project):
    gone, kept = (Card.add(stack, project, GOOD_WORK).ready() for _ in range(2))
    stack.api.DeleteTask(task_id=gone.id)
    with contextlib.closing(sqlite3.connect(stack.home.hub / "truss.db")) as database:
        assert database.execute("SELECT worktree_id FROM evidence").fetchall() == [(kept.id,)]
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            database.execute("DELETE FROM evidence")


@pytest.mark.slow
@pytest.mark.parametrize("rewritten", [False, True])
def test_a_card_that_0_1_0_left_in_review_is_checked_by_todays_rules(stack, project, rewritten):
    project.commit({".gitignore": "target/\n"})
    project.commit({"key": "secret"})
    crutch = "mkdir target; touch target/dep target/CACHEDIR.TAG"
    card = Card.add(stack, project, GOOD_WORK, crutch, checks=["test -f target/dep"]).ready()
    stack.kill_node()
    stack.kill_hub()
    with contextlib.closing(sqlite3.connect(stack.home.hub / "truss.db")) as database, database:
        stored = Worktree.FromString(database.execute("SELECT data FROM worktrees").fetchone()[0])
        stored.fork_point, stored.verification.pristine = "", True
        database.execute("UPDATE worktrees SET data = ?", [stored.SerializeToString()])
    if rewritten:
        project.git("reset", "--hard", "HEAD~1")
    stack.start()

    assert card.checked_again(stored.verification).file_count == 1
    assert "exited with 1" in card.not_merged()
