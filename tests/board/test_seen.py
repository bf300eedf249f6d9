"""What lands is what was shown and proved, whatever changes meanwhile."""

import contextlib
import signal
from pathlib import Path

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED


@contextlib.contextmanager
def unnoticed(card):
    """The word to merge is given before the node can notice what the block changes. It must not merge."""
    before = card.task.verification
    card.stack.node.send_signal(signal.SIGSTOP)
    try:
        yield
        tip = card.project.git("rev-parse", "main")
        card.complete()
    finally:
        card.stack.node.send_signal(signal.SIGCONT)
    card.checked_again(before)
    assert card.project.git("rev-parse", "main") == tip


@contextlib.contextmanager
def noticed(card):
    before = card.task.verification
    yield
    card.checked_again(before)


def merged(card, **fields):
    card.merge(**fields)
    promises.gated(card)
    promises.seen(card)
    return card.project.git("ls-tree", "-r", "--name-only", "main").split()


def gate(path):
    """A command that says that it has begun, and waits for the test."""
    return f"touch {path}.reached; while ! test -e {path}; do sleep 0.02; done"


def reached(path):
    wait_for(Path(f"{path}.reached").exists, "the command to begin")


@pytest.mark.slow
@pytest.mark.parametrize("change", [noticed, unnoticed])
@pytest.mark.parametrize("rewrite", ["reset", "amend"])
def test_what_the_target_dropped_does_not_come_back(add, project, change, rewrite):
    dropped = project.commit({"key": "secret", "kept.txt": ""})
    card = add(GOOD_WORK).ready()
    with change(card):
        if rewrite == "reset":
            project.git("reset", "--hard", "HEAD~1")
        else:
            project.git("rm", "key")
            project.git("commit", "--amend", "--no-edit")

    assert "main was rewritten" in card.task.reason
    files = merged(card)
    assert ("key" in files, "work.txt" in files, "kept.txt" in files) == (False, True, rewrite == "amend")
    assert dropped not in project.git("rev-list", "--all")


def test_a_target_that_is_rewritten_during_the_run_is_followed_too(add, project, tmp_path):
    project.commit({"key": "secret"})
    card = add(GOOD_WORK, gate(tmp_path / "go")).dispatch()
    reached(tmp_path / "go")
    project.git("reset", "--hard", "HEAD~1")
    (tmp_path / "go").touch()

    assert card.rests(pb.TASK_STATE_REVIEW).verification.file_count == 1
    assert "key" not in merged(card)


@pytest.mark.slow
def test_a_replay_keeps_what_was_mended_in_a_merge(add, api, project):
    card = add(GOOD_WORK).ready()
    project.commit({"key": "secret"})
    api.SendTaskBack(task_id=card.id, merge_target=True, note=doing("touch mended; git add .; git commit --amend -m M"))
    card.rests(pb.TASK_STATE_REVIEW)
    with noticed(card):
        project.git("reset", "--hard", "HEAD~1")
    assert merged(card) == [".gitignore", "mended", "truss.toml", "work.txt"]


def test_a_replay_never_empties_a_branch_that_was_merged_by_hand_for_a_while(add, api, project):
    card = add(GOOD_WORK).ready()
    # Without its reflog the work cannot be told from the target's own, so the card does not end as merged.
    card.worktree.git("reflog", "expire", "--expire=all", "--all")
    project.git("merge", card.task.branch)
    api.VerifyTask(task_id=card.id)
    assert "Nothing has changed" in card.rests(pb.TASK_STATE_BLOCKED).reason
    project.git("reset", "--hard", "HEAD~1")
    api.VerifyTask(task_id=card.id)

    card.rests(pb.TASK_STATE_REVIEW)
    assert "work.txt" in merged(card, revive=True)


@pytest.mark.slow
def test_work_that_cannot_be_replayed_shows_all_that_it_would_bring_back(add, api, project):
    project.commit({"key": "secret\n"}, "Add the key")
    card = add(GOOD_WORK, "echo more >> key").ready()
    with noticed(card):
        project.git("reset", "--hard", "HEAD~1")

    assert "brings back what it dropped" in card.task.reason and "Add the key" in card.task.reason
    assert [file.path for file in api.GetReview(task_id=card.id).comparison.files] == ["key", "work.txt"]
    with noticed(card):
        api.VerifyTask(task_id=card.id)
    assert "Add the key" in card.task.reason
    with refused(Reason.BRANCH_MOVED, "--revive"):
        card.complete()
    assert "key" in merged(card, revive=True)


@pytest.mark.slow
@pytest.mark.parametrize("change", [noticed, unnoticed])
@pytest.mark.parametrize("committed", [True, False])
def test_an_edit_takes_a_card_back_through_its_checks(add, change, committed):
    card = add(GOOD_WORK).ready()
    with change(card):
        (card.worktree.commit if committed else card.worktree.write)({"fix.txt": "mine"})
    assert "fix.txt" in merged(card)


@pytest.mark.slow
@pytest.mark.parametrize("committed", [True, False])
def test_an_edit_on_another_branch_in_its_worktree_stops_the_merge(add, committed):
    card = add(GOOD_WORK).ready()
    card.worktree.git("switch", "--create", "mine")
    (card.worktree.commit if committed else card.worktree.write)({"fix.txt": "mine"})
    assert "has work that is not on" in card.not_merged()

    card.worktree.git("switch", "--detach", card.task.branch)
    card.worktree.git("clean", "--force")
    assert "fix.txt" not in merged(card)


@pytest.mark.slow
def test_an_edit_that_breaks_a_check_blocks_the_card(add):
    card = add(GOOD_WORK).ready()
    card.worktree.write({"work.txt": "bad"})
    assert "exited with 1" in card.reaches(pb.TASK_STATE_BLOCKED).reason


@pytest.mark.slow
def test_an_edit_during_the_checks_of_the_merge_stops_it(add, project, tmp_path):
    card = add(GOOD_WORK, checks=[f"test -e moved || exit 0; {gate(tmp_path / 'go')}"]).ready()
    tip = project.commit({"moved": ""})
    with noticed(card):
        card.complete()
        reached(tmp_path / "go")
        card.worktree.write({"fix.txt": "mine"})
        (tmp_path / "go").touch()
    assert project.git("rev-parse", "main") == tip
    assert "fix.txt" in merged(card)


@pytest.mark.slow
def test_truss_never_commits_in_a_folder_that_is_the_persons_and_says_what_it_lacks(add, api):
    card = add()
    api.StartExternalTask(task_id=card.id, worktree=True)
    card.rests(pb.TASK_STATE_EXTERNAL)
    commit = card.worktree.commit({"work.txt": "good"})
    api.VerifyTask(task_id=card.id)
    card.rests(pb.TASK_STATE_REVIEW)
    card.worktree.write({"fix.txt": "mine"})

    assert "edited after its checks: fix.txt" in card.reaches(pb.TASK_STATE_EXTERNAL).reason
    api.VerifyTask(task_id=card.id)
    task = card.rests(pb.TASK_STATE_REVIEW)
    assert (task.verification.commit, task.reason) == (commit, "Left out: fix.txt.")
    assert "fix.txt" not in merged(card)


@pytest.mark.parametrize("forked", [False, True], ids=["chat", "fork"])
def test_a_prompt_takes_a_card_back_through_its_checks(add, api, tmp_path, forked):
    card = add(GOOD_WORK).ready()
    reviewed, chat, folder = card.task.verification, card.task.lease.session_id, Path(card.task.folder)
    if forked:
        chat = api.ForkSession(session_id=chat).session.id
    usage = {"sessionUpdate": "usage_update", "used": 1, "size": 100}
    spending = [{"update": usage | {"cost": {"amount": total, "currency": "USD"}}} for total in (0, 0.5)]
    turn = api.SendPrompt(session_id=chat, text=doing(gate(tmp_path / "go"), "touch fix.txt", *spending)).turn

    assert card.task.column == pb.COLUMN_IN_PROGRESS
    with refused(Reason.MOVE_REFUSED, "Only a card in Review"):
        card.complete()
    (tmp_path / "go").touch()
    card.checked_again(reviewed)
    assert (api.turn(turn).state, card.task.cost_usd) == (TURN_STATE_COMPLETED, 0.5)
    assert "fix.txt" in merged(card)
    assert folder.is_dir() == forked != api.GetSession(session_id=chat).session.archived


def test_a_prompt_calls_off_a_merge_that_has_not_begun_to_land(add, api, project, tmp_path):
    card = add(GOOD_WORK, checks=[f"test -e moved || exit 0; {gate(tmp_path / 'go')}"]).ready()
    tip = project.commit({"moved": ""})
    with noticed(card):
        card.complete()
        reached(tmp_path / "go")
        api.SendPrompt(session_id=card.task.lease.session_id, text=doing("touch fix.txt"))
    assert (project.git("rev-parse", "main"), card.task.verification.file_count) == (tip, 2)


def test_a_merge_leaves_the_folder_of_a_chat_that_was_opened_there(add, api):
    card = add(GOOD_WORK).ready()
    chat = api.CreateSession(harness="fake", folder=card.task.folder, title="Looking").session.id

    assert "a chat that uses it, “Looking”" in card.merge().reason
    turn = api.SendPrompt(session_id=chat, text=doing("cat work.txt")).turn
    assert api.wait_turn(turn).state == TURN_STATE_COMPLETED


@pytest.mark.slow
@pytest.mark.parametrize(
    ("crutch", "check"),
    [
        ("mkdir target; touch target/dep target/CACHEDIR.TAG", "test -f target/dep"),
        ("mkdir __pycache__; touch __pycache__/a.pyc", "test -f __pycache__/a.pyc"),
        ("mkdir empty", "test -d empty"),
        ("git update-index --assume-unchanged .gitignore; echo hidden >> .gitignore", "grep -q hidden .gitignore"),
        ("touch id_rsa", "test -f id_rsa"),
    ],
    ids=["tagged cache", "bytecode", "empty folder", "hidden change", "left out"],
)
def test_checks_that_saw_more_than_the_commit_run_again_without_it(add, project, crutch, check):
    project.commit({".gitignore": "target/\n__pycache__/\n"})
    card = add(GOOD_WORK, crutch, checks=[check]).ready()
    assert "exited with 1" in card.not_merged()


def test_a_change_that_comes_and_goes_during_a_check_proves_nothing(add, project, tmp_path):
    project.commit({"truss.toml": "retries = 0\n"})
    first, second = tmp_path / "first", tmp_path / "second"
    check = f"{gate(first)}; grep -q good work.txt; status=$?; {gate(second)}; exit $status"
    card = add("echo bad > work.txt", checks=[check]).dispatch()
    for step, content in ((first, "good\n"), (second, "bad\n")):
        reached(step)
        card.worktree.write({"work.txt": content})
        step.touch()

    assert "exited with 1" in card.rests(pb.TASK_STATE_BLOCKED).verification.failure
    assert [each.passed for each in card.evidence] == [False, False]


@pytest.mark.slow
def test_an_edit_during_a_check_is_committed_and_checked_and_what_the_check_made_is_not(add, tmp_path):
    check = f"{gate(tmp_path / 'go')}; date > report.txt; mkdir -p logs; touch logs/$$; echo tidied >> work.txt"
    card = add(GOOD_WORK, checks=[check]).dispatch()
    reached(tmp_path / "go")
    card.worktree.write({"fix.txt": "mine"})
    (tmp_path / "go").touch()

    left_out = card.rests(pb.TASK_STATE_REVIEW).verification.left_out
    assert {each.path for each in left_out} == {"report.txt", "logs/", "work.txt"}
    folder = Path(card.task.folder)
    assert merged(card) == [".gitignore", "fix.txt", "truss.toml", "work.txt"]
    assert (card.project.git("show", "main:work.txt"), folder.exists()) == ("good", False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["work.txt", "notes.txt"])
def test_an_edit_that_cannot_be_told_from_what_a_check_made_is_not_destroyed(add, tmp_path, name):
    check = f"{gate(tmp_path / 'go')}; touch report-$$.txt; sed -i.old s/good/Good/ work.txt; rm work.txt.old"
    card = add(GOOD_WORK, checks=[check]).dispatch()
    reached(tmp_path / "go")
    card.worktree.write({name: "mine"})
    (tmp_path / "go").touch()

    assert name in {each.path for each in card.rests(pb.TASK_STATE_REVIEW).verification.left_out}
    with promises.harmless(card.worktree, name):
        card.merge()


@pytest.mark.slow
def test_a_conflict_that_the_person_is_resolving_is_not_committed(add, project):
    card = add(GOOD_WORK).ready()
    commit = card.task.verification.commit
    card.worktree.git("cherry-pick", project.commit({"work.txt": "good too"}), check=False)

    wait_for(lambda: card.task.state != pb.TASK_STATE_REVIEW, "the edit to be noticed")
    assert "Conflict markers are left at work.txt:1" in card.rests(pb.TASK_STATE_BLOCKED).reason
    assert project.git("rev-parse", card.task.branch) == commit


@pytest.mark.slow
def test_a_folder_that_never_comes_to_rest_blocks_its_card_with_the_cause(add, project):
    project.commit({"truss.toml": "background_timeout = 0\n"})
    card = add(GOOD_WORK).ready()
    folder = card.worktree

    def is_blocked_while_written_to():
        folder.write({"server.log": ""})
        return card.task.state == pb.TASK_STATE_BLOCKED

    wait_for(is_blocked_while_written_to, "the card to give up", 60)
    assert "keeps changing under its checks: server.log" in card.task.reason


@pytest.mark.slow
@pytest.mark.parametrize("start", ["orphan", "terminal"])
def test_the_checks_wait_for_what_the_agent_left_running(add, tmp_path, start):
    late = f"{gate(tmp_path / 'go')}; {GOOD_WORK}"
    card = add({"terminal": late} if start == "terminal" else f"setsid sh -c '{late}' >/dev/null 2>&1 &").dispatch()
    wait_for(lambda: "which its agent left running" in card.task.reason, "the card to say what it waits for")
    (tmp_path / "go").touch()

    assert card.rests(pb.TASK_STATE_REVIEW).reason == ""
    assert [each.passed for each in card.evidence] == [True]


def test_a_server_that_never_ends_holds_the_checks_only_for_the_stated_time(add, project, tmp_path):
    project.commit({"truss.toml": "background_timeout = 1\n"})
    server = f"sleep 600 >/dev/null 2>&1 & echo $! > {tmp_path}/pid"
    card = add(GOOD_WORK, server, checks=["true"]).ready()

    assert "`sleep 600` running, which was ended after 1 s" in card.task.reason
    assert not promises.is_running(int((tmp_path / "pid").read_text()))


def test_a_line_feed_in_the_projects_path_moves_its_files_too(api, shared_stack, tmp_path):
    project = new_project(tmp_path / "one\ntwo")
    Card.add(shared_stack, project, GOOD_WORK).ready().merge()
    assert (project.git("status", "--porcelain"), (project / "work.txt").read_text()) == ("", "good\n")


def test_a_titles_escapes_reach_no_commit_message(add, project):
    card = add(GOOD_WORK, title="Mend \x1b[2J\x1b]0;it\x07 now\x9b").ready()
    project.commit({"other.txt": ""})
    merged(card)
    messages = project.git("log", "--format=%s").splitlines()
    assert "Mend ]0;it now" in messages and all(map(str.isprintable, messages))
