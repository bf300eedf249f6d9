"""A chat's worktree from first prompt to merge, with `trussctl` and the Python client."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients.driver import Driver, exit_status
from tests.support.cards import GOOD_WORK, SETTINGS, Card, doing
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb

USUAL_HARNESS = {"truss.toml": f'harness = "fake"\n{SETTINGS}'}


@pytest.fixture
def cli(api, shared_stack, project):
    with Driver(shared_stack, project.path) as driver:
        yield driver


def failure(cli, *args):
    """The stderr of a command that exits 1, perhaps after saying how its wait went."""
    done = cli(*args, check=False)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert "Unexpected" not in done.stderr
    return done.stderr


def held_checks(project, go):
    project.commit({"truss.toml": f'checks = ["while test ! -e {go}; do sleep 0.1; done"]\n'})


def test_a_chat_is_run_checked_sent_back_and_merged(cli, project):
    project.commit(USUAL_HARNESS)
    ran = cli("run", "--branch", "fix/it", doing("echo bad > work.txt"))
    [shown] = cli.json("worktree", "show", cli.out("worktree", "list", "-q").split()[0])
    short, chat_id = shown["id"][:8], shown["sessionIds"][0]
    assert (shown["branch"], shown["target"]) == ("fix/it", "main")
    assert shown["folder"] in ran.stderr
    assert f"trussctl worktree merge {short}" in ran.stderr
    assert (Path(shown["folder"]) / "work.txt").exists()
    assert not (project / "work.txt").exists()
    assert "+bad" in cli.out("worktree", "diff", chat_id)

    assert "--yes" in cli.refusal("worktree", "merge", short, status=2)
    assert f"trussctl worktree send-back {short} --failure" in failure(cli, "worktree", "merge", short, "--yes")
    cli("session", "send", chat_id, doing(GOOD_WORK))
    cli("worktree", "merge", chat_id[:8], "--yes")
    assert (project / "work.txt").read_text() == "good\n"


@pytest.mark.slow
def test_a_named_commit_is_the_only_one_that_lands(cli, project, start):
    chat = start(GOOD_WORK)
    [checked] = cli.json("worktree", "check", chat.id)
    reviewed, before = checked["verification"]["commit"], project.git("rev-parse", "main")
    chat.worktree.write({"unseen.txt": "unseen\n"})
    failure(cli, "worktree", "merge", chat.id, "--yes", "--commit", reviewed)
    assert project.git("rev-parse", "main") == before

    chat.check()
    chat.worktree.write({"later.txt": "later\n"})
    cli("worktree", "merge", chat.id, "--yes")
    assert (project / "later.txt").exists()


@pytest.mark.slow
def test_the_python_example_runs(cli, project):
    docs = (Path(__file__).parents[2] / "docs/api.md").read_text()
    code = docs.partition("### Worktrees and cards")[2].partition("```python\n")[2].partition("```")[0]
    code = code.replace('"pi"', '"fake"').replace('"Round refunds once"', repr(doing("echo bad > work.txt")))
    code = code.replace('"Make the checks pass"', repr(doing(GOOD_WORK)))
    code = code.replace('"Document the rounding"', f"'Document', {doing('echo rounded > NOTES')!r}")
    said = subprocess.check_output([sys.executable, "-c", code], env=cli.stack.env, cwd=cli.folder, text=True)
    assert said == "work.txt\n"
    assert [(project / name).read_text() for name in ("work.txt", "NOTES")] == ["good\n", "rounded\n"]


@pytest.mark.slow
def test_without_yes_it_shows_what_would_land_and_asks(cli, project, start):
    chat = start(GOOD_WORK)
    for answer, status in (("n", 1), ("y", 0)):
        assert not (project / "work.txt").exists()
        child = cli.terminal("worktree", "merge", chat.id)
        child.expect_exact("work.txt (+1 -0)")
        child.expect_exact("It has passed: grep -q good work.txt")
        child.expect_exact("Land it on main, by merge?")
        child.sendline(answer)
        assert exit_status(child) == status
    assert (project / "work.txt").exists()
    assert "work.txt (+1 -0)" in cli.out("worktree", "diff", chat.id, "--stat")
    assert "It is merged" in failure(cli, "worktree", "merge", chat.id, "--yes")


@pytest.mark.slow
def test_an_edit_made_while_it_asks_is_not_merged(cli, project, start):
    chat = start(GOOD_WORK)
    child = cli.terminal("worktree", "merge", chat.id)
    child.expect_exact("Land it on main")
    chat.worktree.write({"unseen.txt": "unseen\n"})
    child.sendline("y")
    assert exit_status(child) == 1
    assert not (project / "work.txt").exists()


@pytest.mark.slow
def test_ctrl_c_during_the_checks_merges_nothing_and_two_merges_land_once(cli, project, start, tmp_path):
    held_checks(project, tmp_path / "go")
    chat = start(GOOD_WORK)
    merging = cli.start("worktree", "merge", chat.id, "--yes")
    merging.wait_to_say("Running checks")
    merging.process.send_signal(signal.SIGINT)
    assert merging.wait() == 130
    assert "nothing is merged" in merging.stderr
    assert "After 0.1 s: Running checks" in failure(
        cli, "worktree", "wait", chat.id, "--for", "ready", "--timeout", ".1"
    )
    assert "stopped" in cli("worktree", "stop", chat.id).stderr

    jobs = [cli.start("worktree", "merge", chat.id, "--yes") for _ in range(2)]
    jobs.append(cli.start("worktree", "wait", chat.id, "--for", "merged"))
    for job in jobs:
        job.wait_to_say("Running checks")
    (tmp_path / "go").touch()
    assert [job.wait() for job in jobs] == [0, 0, 0], [job.stderr for job in jobs]
    assert project.git("rev-list", "--count", "main").strip() == "3"


@pytest.mark.slow
def test_a_conflict_names_the_command_that_hands_it_over(cli, project, start):
    chat = start(GOOD_WORK)
    chat.check()
    project.commit({"other.txt": "news\n"})
    cli("worktree", "sync", chat.id, "--rebase")
    assert (chat.worktree / "other.txt").exists()
    project.commit({"work.txt": "theirs\n"})
    said = failure(cli, "worktree", "sync", chat.id)
    assert "work.txt" in said
    assert f"trussctl worktree send-back {chat.id[:8]} --merge-target" in said
    assert "--merge-target" in failure(cli, "worktree", "wait", chat.id, "--for", "ready")

    assert "work.txt" in cli("worktree", "sync", chat.id, "--leave-conflicts").stderr
    assert "<<<<<<<" in (chat.worktree / "work.txt").read_text()
    cli("worktree", "send-back", chat.id, "--merge-target")
    cli("session", "wait", chat.chat_id)
    chat.run(GOOD_WORK)
    cli("worktree", "merge", chat.id, "--yes", "--squash", "-m", "Make it good")
    assert project.git("log", "-1", "--format=%s").strip() == "Make it good"


@pytest.mark.slow
def test_a_worktree_is_shared_renamed_entered_and_dropped(cli, project, start):
    project.git("branch", "release")
    chat = start(GOOD_WORK)
    folder = chat.work.folder
    cli("run", "-H", "fake", "--in", chat.chat_id, doing("cp work.txt copy.txt"))
    assert (chat.worktree / "copy.txt").exists()
    assert cli("worktree", "log", chat.id).stderr.count("Session ") == 2
    cli("worktree", "rename", chat.id, "good-work")
    cli("worktree", "target", chat.id, "release")
    assert "good-work, into release" in cli.out("session", "show", chat.chat_id)
    assert "good-work" in cli.out("session", "list")
    assert cli.out("worktree", "open", chat.id) == folder
    assert cli.out("worktree", "open", chat.id, "--editor", env={"EDITOR": "ls -1"}).count(".txt") == 2

    terminal = cli.out("terminal", "open", "--worktree", chat.id, "--", "sh", "-c", r"printf '1\r\033[1m2\n'; pwd")
    assert cli.out("terminal", "log", terminal, "--follow") == f"2\n{folder}"
    waiting = cli.out("terminal", "open", "--", "sh", "-c", "printf waiting; read line")
    wait_for(lambda: cli.out("terminal", "log", waiting) == "waiting", "the output so far")
    cli("terminal", "close", terminal, waiting)

    assert f"worktree drop {chat.id[:8]} --trash" in cli("worktree", "drop", chat.id).stderr
    assert Path(folder, "work.txt").exists()
    cli("worktree", "drop", chat.id, "--trash")
    assert not Path(folder).exists()
    assert "Dropped" in failure(cli, "worktree", "wait", chat.id, "--for", "merged")
    assert chat.id not in cli.out("worktree", "list", "-q")
    assert chat.id in cli.out("worktree", "list", "-q", "--all")


@pytest.mark.slow
def test_a_chat_is_moved_commented_on_tried_and_made_a_card(cli, project):
    chat_id = cli.api.wait_turn(cli.begin(doing(GOOD_WORK))).session_id
    assert f"trussctl worktree add {chat_id[:8]}" in cli.refusal("worktree", "diff", chat_id)
    work_id = cli.out("worktree", "add", chat_id)
    chat = WorktreeChat(cli.stack, project, cli.api.GetSession(session_id=chat_id).session)
    assert (work_id, (project / "work.txt").exists()) == (chat.id, False)
    cli("worktree", "try", work_id)
    assert (project / "work.txt").exists()
    cli("worktree", "try", work_id, "--undo")
    assert not (project / "work.txt").exists()

    cli("worktree", "uncomment", cli.out("worktree", "comment", work_id, "work.txt", "Never mind")[:8])
    cli("worktree", "comment", work_id, "work.txt:1", "Better than good")
    assert [each["quote"] for each in cli.json("worktree", "comments", work_id)] == ["good"]
    cli("worktree", "send-back", work_id)
    cli("session", "wait", chat_id)
    assert "Better than good" in cli.api.ListTurns(session_id=chat_id).turns[-1].prompt.text

    assert cli.out("task", "add", "--chat", chat_id) == work_id
    cli("worktree", "wait", work_id, "--for", "ready")
    cli("task", "complete", work_id, "--yes", "--squash", "-m", "From a chat")
    assert project.git("log", "-1", "--format=%s").strip() == "From a chat"


@pytest.mark.slow
def test_cards_are_added_running_and_waited_for_together(cli, project):
    project.commit(USUAL_HARNESS)
    good = cli.out(
        "task", "add", "Good", "--run", "--branch", "good", "--prompt", doing(GOOD_WORK, {"say": "All done"})
    )
    bad = cli.out("task", "add", "Bad", "--prompt", doing({"fail": "No such model"}))
    cli("task", "run", bad)
    assert f"Not ready: {bad[:8]}." in failure(cli, "task", "wait", good, bad)
    assert Card(cli.stack, project, good).task.state == task_pb2.TASK_STATE_REVIEW
    assert "No such model" in failure(cli, "worktree", "wait", bad, "--for", "ready")
    assert "All done" in cli.out("task", "log", good)
    assert cli.out("task", "diff", good, "--stat") == "added    work.txt (+1 -0)"
    [merged] = cli.json("worktree", "merge", good, "--yes")
    assert (merged["branch"], merged["state"]) == ("good", "WORK_STATE_MERGED")


@pytest.mark.slow
def test_run_says_that_set_up_failed_or_that_truss_toml_has_a_mistake(cli, project):
    project.commit({"truss.toml": 'harness = "fake"\nsetup = "exit 3"\n'})
    assert "exited with 3" in cli("run", "-w", "hello").stderr
    assert "nowhere" in cli.refusal("run", "--target", "nowhere", "hello")
    project.commit({"truss.toml": "harness = fake\n"})
    assert "not valid" in cli.refusal("run", "hello")


@pytest.mark.slow
def test_mistakes_are_refused_with_the_next_step(cli, start, tmp_path):
    before = cli.out("worktree", "list", "-q")
    assert "truss.toml" in cli.refusal("run", "-w", "hello", status=2)
    assert "nowhere" in cli.refusal("run", "-H", "fake", "--from", "nowhere", "hello")
    assert "git" in cli.refusal("run", "-H", "fake", "-w", "-C", str(tmp_path), "hello")
    assert "--in" in cli.refusal("run", "-H", "fake", "--in", "3fa2", "--branch", "x", "hello", status=2)
    assert "--run" in cli.refusal("task", "add", "Work", "-H", "fake", status=2)
    assert "trussctl worktree list" in cli.refusal("worktree", "check", "zzz")
    assert cli.out("worktree", "list", "-q") == before

    chat = start()
    chat.rests(pb.WORK_STATE_OPEN)
    assert "not both" in cli.refusal("worktree", "merge", chat.id, "--yes", "--squash", "--rebase", status=2)
    assert "Nothing has failed" in cli.refusal("worktree", "send-back", chat.id, "--failure")
    said = failure(cli, "worktree", "merge", chat.id, "--yes")
    assert ("Nothing has changed" in said, "send-back" in said, chat.work.summary) == (True, False, "No changes yet")
    chat.send({"wait_for": str(tmp_path / "never")})
    assert f"trussctl session wait {chat.chat_id[:8]}" in cli.refusal("worktree", "merge", chat.id, "--yes")
