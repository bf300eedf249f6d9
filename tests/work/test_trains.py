"""Several worktrees merged together, with real git."""

import pytest

from tests.clients.driver import Driver, exit_status
from tests.clients.tui import open_tui
from tests.faults import promises
from tests.support.cards import Card
from tests.support.origin import Origin
from tests.support.trains import LEFT, RIGHT, Line, arrive, merge_together
from tests.support.waiting import wait_for
from truss_api.errors import TrussError
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import MERGE_METHOD_MERGE, MERGE_METHOD_REBASE, MERGE_METHOD_SQUASH

slow = pytest.mark.slow


@pytest.fixture
def line(tmp_path):
    return Line(tmp_path, {"shared.txt": "one\n", "web/keep": ""})


@pytest.fixture
def project(line):
    return line.project


@pytest.fixture
def ready(start, line):
    """Makes a chat that is ready for each command."""

    def ready(*commands, **choice):
        chats = [start(command, title=f"Work {number}", **choice) for number, command in enumerate(commands)]
        for chat in chats:
            chat.check()
        line.forget_runs()
        return chats

    return ready


@pytest.fixture
def cli(api, shared_stack, project):
    with Driver(shared_stack, project.path) as driver:
        yield driver


def committing(*names):
    return "; ".join(f"echo {name} > {name}; git add {name}; git commit -qm 'Add {name}'" for name in names)


def give_word(chats, methods):
    return merge_together(chats, [{"method": method} for method in methods])


def test_each_lands_by_its_own_method_in_one_move_after_one_run(ready, line, project):
    chats = ready(committing("a", "b"), committing("c", "d"), committing("e", "f"))
    start = project.commit({"news": ""})
    words = [{"message": "Bring a and b"}, {"method": MERGE_METHOD_SQUASH, "message": "Bring c and d"}]
    merge_together(chats, [*words, {"method": MERGE_METHOD_REBASE}])
    assert [work.state for work in arrive(chats)] == [pb.WORK_STATE_MERGED] * 3
    subjects = project.git("log", "--first-parent", "--reverse", "--format=%s", f"{start}..").splitlines()
    assert subjects == ["Bring a and b", "Bring c and d", "Add e", "Add f"]
    assert line.runs == [project.git("rev-parse", "main")]
    promises.gated_and_seen_together(chats, start)

    project.commit({"unseen": ""})
    with pytest.raises(AssertionError, match="seen: the target has more"):
        promises.gated_and_seen_together(chats, start)
    project.git("reset", "--hard", "HEAD~")
    with pytest.raises(AssertionError, match="gated: the target moved"):
        promises.gated_and_seen_together(chats, start)


@slow
def test_conflicts_cost_no_run_and_name_what_to_do(ready, line, project, cli):
    chats = ready("echo a > both", "echo mine > shared.txt", "echo b > both", "touch c")
    project.commit({"shared.txt": "theirs\n"})
    done = cli("worktree", "merge", "--ready", "--yes", check=False)
    assert (done.returncode, len(line.runs)) == (1, 1)
    assert "2 of 4 worktrees landed" in done.stderr and "It conflicts with main in shared.txt" in done.stderr
    assert [list(chat.work.left_behind.conflicts) for chat in chats] == [[], ["shared.txt"], ["both"], []]
    assert chats[2].work.next_step == pb.NEXT_STEP_RESOLVE
    assert "Left behind. It conflicts" in cli.out("worktree", "show", chats[2].id)


@slow
def test_a_target_that_fails_by_itself_has_nobody_sent_back(ready, project, api):
    chats = ready("touch a", "touch b", "touch c")
    start = project.commit({"left": "", "right": ""})
    merge_together(chats)
    for chat, work in zip(chats, arrive(chats), strict=True):
        assert (work.state, work.failure.kind) == (pb.WORK_STATE_READY, pb.WorkFailure.KIND_TARGET_FAILS)
        assert len(api.ListTurns(session_id=chat.chat_id).turns) == 1
    assert project.git("rev-parse", "main") == start


@slow
def test_one_that_is_edited_under_the_checks_leaves_and_a_target_that_moves_is_caught_up_with(ready, line, project):
    chats = ready("touch a", "touch b", "touch c")
    line.hold.touch()
    merge_together(chats)
    wait_for(lambda: line.runs, "the checks to begin")
    chats[1].worktree.write({"late": "unseen"})
    line.forget_runs()
    line.hold.unlink()
    assert [work.state for work in arrive(chats)] == [pb.WORK_STATE_MERGED, pb.WORK_STATE_OPEN, pb.WORK_STATE_MERGED]
    assert "edited after its checks: late" in chats[1].work.left_behind.failure
    assert not (project / "b").exists()

    again = [chats[1], *ready("touch d")]
    again[0].check()
    line.forget_runs()
    line.hold.touch()
    merge_together(again)
    wait_for(lambda: line.runs, "the checks to begin")
    start = project.commit({"news": ""})
    line.hold.unlink()
    assert [work.merge.rebuilds for work in arrive(again)] == [1, 1]
    promises.gated_and_seen_together(again, start)


@slow
def test_a_remote_target_gets_one_push(ready, line, project, tmp_path):
    origin = Origin(project, tmp_path)
    origin.hook("post-receive", f"cat >> {tmp_path}/pushes")
    chats = ready("touch a", "touch b", target="origin/main")
    theirs, local = origin.commit({"news": ""}), project.git("rev-parse", "main")
    merge_together(chats)
    assert {work.merge.commit for work in arrive(chats)} == {origin.tip} == set(line.runs)
    assert (tmp_path / "pushes").read_text().splitlines()[1:] == [f"{theirs} {origin.tip} refs/heads/main"]
    assert project.git("rev-parse", "main") == local


@slow
def test_cards_bring_their_own_checks_wait_for_each_other_and_are_run_again(shared_stack, api, project):
    first = Card.add(shared_stack, project, "touch one", title="First", folder=f"{project.root}/web", checks=["ls one"])
    second = Card.add(shared_stack, project, "touch one", title="Second", checks=["ls one"])
    third = Card.add(shared_stack, project, "touch three", title="Third", checks=["test ! -e web/one"])
    cards = [card.ready() for card in (second, first, third)]
    api.UpdateTask(task_id=second.id, dependencies={"values": [first.id]})
    with pytest.raises(TrussError, match="It waits until “First” is merged"):
        merge_together([second, third])
    start, folder = project.git("rev-parse", "main"), first.worktree

    assert [work.title for work in merge_together(cards)] == ["First", "Second", "Third"]
    assert arrive(cards)[2].left_behind.train.at_fault
    assert [card.task.state for card in (first, second)] == [task_pb2.TASK_STATE_COMPLETE] * 2
    promises.gated_and_seen_together(cards, start)
    together = [each.command for each in second.evidence if each.kind == task_pb2.EVIDENCE_KIND_MERGE_CHECK]
    assert together[:3] == ["ls one", "ls one", "test ! -e web/one"]
    wait_for(lambda: third.task.lease.fence == 2 and len(third.prompts) > 1, "the third to be sent back")
    assert "together with other work" in third.prompts[1] and (third.worktree / "web/one").exists()
    wait_for(lambda: not folder.path.exists(), "the first's folder to go")
    third.rests(task_pb2.TASK_STATE_BLOCKED)


@slow
def test_splitting_a_train_loses_no_members_check(shared_stack, project):
    def ready_card(command, check):
        return Card.add(shared_stack, project, command, checks=[check] if check else []).ready()

    cards = [ready_card(RIGHT, "true"), ready_card("touch a", "test ! -e b"), ready_card("touch b", "")]
    start = project.commit({"left": ""})
    merge_together(cards)
    first, _, last = (work.left_behind for work in arrive(cards))
    assert project.git("diff", "--name-only", start) == "a"
    assert first.train.at_fault and "sh check.sh" in first.failure
    assert last.train.at_fault and "test ! -e b" in last.failure
    for card in (cards[0], cards[2]):
        card.api.DeleteTask(task_id=card.id)


@slow
@pytest.mark.parametrize(
    ("method", "parted"), [(MERGE_METHOD_MERGE, True), (MERGE_METHOD_SQUASH, False), (MERGE_METHOD_REBASE, True)]
)
def test_a_stack_lands_lower_first_even_if_a_failure_parts_it(ready, project, method, parted):
    (lower,) = ready(committing("a", "b"))
    (upper,) = ready(f"echo more >> a; git commit -qam 'Change a'; {committing('c')}", stack_on=lower.id)
    (other,) = ready(RIGHT if parted else "touch d")
    start = project.commit({"left": ""})
    chats = [upper, lower, other]
    if method != MERGE_METHOD_MERGE:
        with pytest.raises(TrussError, match="Squash or rebase this one too"):
            give_word(chats, [MERGE_METHOD_MERGE, method, method])
    with pytest.raises(TrussError, match="It stands on"):
        merge_together([upper, other])
    assert [work.id for work in give_word(chats, [method] * 3)][:2] == [lower.id, upper.id]
    assert arrive(chats)[2].left_behind.train.at_fault == parted
    assert (upper.work.merge.commit != lower.work.merge.commit) == parted
    assert (project / "a").read_text() == "a\nmore\n"
    promises.gated_and_seen_together(chats, start)


@slow
def test_what_stands_on_the_one_at_fault_is_left_behind_unblamed(ready, project):
    (lower,) = ready(RIGHT)
    (upper,) = ready("touch a", stack_on=lower.id)
    chats = [lower, upper, *ready("touch b")]
    start = project.commit({"left": ""})
    merge_together(chats)
    at_fault, orphan, _ = (work.left_behind for work in arrive(chats))
    assert (at_fault.train.at_fault, orphan.train.at_fault) == (True, False)
    assert "What it has to follow was left behind" in orphan.failure
    assert project.git("diff", "--name-only", start) == "b"


@slow
def test_the_command_shows_each_and_asks(ready, project, cli):
    first, second = ready("touch a", "touch b")
    both = ("worktree", "merge", first.id, second.id)
    assert "one --commit for each" in cli.refusal(*both, "--yes", "--commit", "abcdef1", status=2)
    assert "one worktree at a time" in cli.refusal(*both, "--yes", "-m", "Both", status=2)
    assert "or else give --ready" in cli.refusal("worktree", "merge", "--yes", status=2)
    stale = cli(*both, "--yes", "--commit", first.work.verification.commit, "--commit", "abcdef1", check=False)
    assert stale.returncode == 1 and "None was merged" in stale.stderr
    for answer, status in (("n", 1), ("y", 0)):
        assert not (project / "a").exists()
        child = cli.terminal(*both, "--squash")
        for chat in (first, second):
            child.expect(chat.work.verification.commit[:12])
            child.expect("It lands by squash")
        child.expect("Check these 2 together, and land them on main")
        child.sendline(answer)
        assert exit_status(child) == status
    assert (project / "a").exists() and (project / "b").exists()
    assert "No worktree of this project is ready" in cli.refusal("worktree", "merge", "--ready", "--yes")


@slow
async def test_the_terminal_ui_chooses_shows_and_follows_a_train(ready, shared_stack, project):
    chats = ready(f"{LEFT}; echo first > a", f"{RIGHT}; echo second > b")
    async with open_tui(shared_stack, size=(120, 50)) as ui:
        await ui.click("Board")
        await ui.shows("REVIEW", "Work 1")
        await ui.press("t")
        await ui.shows("Choose two or more")
        for chat in chats:
            ui.app.views["board"].cards.choose(chat.id)
            await ui.press("space")
            await ui.shows(f"✓ {chat.id[:4]}")
        await ui.press("t")
        await ui.shows("2 to merge together", "+first", "+second", "It has passed: sh check.sh")
        await ui.press("m")
        await ui.shows("Check these 2 together")
        await ui.press("y")
        await ui.shows("Merged into main", "It is at fault, and was sent back")
    assert (project / "a").exists() and not (project / "b").exists()
