"""`trussctl worktree pr`, `push` and `merge` as people use them, on a real Gitea."""

from types import SimpleNamespace

import pytest

from tests.clients.driver import Driver
from tests.support.cards import GOOD_WORK, doing, new_project
from tests.support.forges.world import ME
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def unstarted_stack(unstarted_stack):
    unstarted_stack.env["TRUSS_POLL_SECONDS"] = "0.5"
    return unstarted_stack


@pytest.fixture(scope="module")
def place(stack, signed_in):
    repository, checkout = signed_in
    with Driver(stack, checkout.path) as cli:
        yield SimpleNamespace(stack=stack, repository=repository, checkout=checkout, cli=cli)


def pull_at(place, url):
    return next(each for each in place.repository.pulls() if url.endswith(f"/{each.number}"))


def failure(cli, *args):
    done = cli(*args, check=False)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


def test_a_chat_goes_from_a_failing_draft_to_a_merge_and_on_to_a_second_pull_request(place):
    cli, repository = place.cli, place.repository
    chat = WorktreeChat.start(place.stack, place.checkout, "echo bad > work.txt", title="Say it")
    assert "grep" in failure(cli, "worktree", "pr", chat.id)
    assert not repository.pulls()
    url = cli.out("worktree", "pr", chat.id, "--draft", "--title", "Say it well", "--body", "Mine.")
    pull = pull_at(place, url)
    assert (pull.draft, pull.title) == (True, "Say it well")
    assert pull.body.startswith("Mine.") and "have not passed" in pull.body

    chat.run(GOOD_WORK)
    assert cli.out("worktree", "pr", chat.id, "--ready", "--transcript") == url
    pull = pull_at(place, url)
    assert not pull.draft and pull.body.startswith("Mine.") and "<summary>Transcript" in pull.body
    assert f"passed on {pull.head_commit}" in pull.body and chat.work.folder not in pull.body

    repository.report_job(pull.head_commit, "lint", "failed")
    cli("worktree", "refresh", chat.id)
    assert "lint (failed)" in cli.out("worktree", "show", chat.id)
    assert f"#{pull.number}" in cli.out("worktree", "list")
    assert "lint failed" in failure(cli, "worktree", "merge", chat.id, "--yes")
    assert "Not merged yet" in failure(cli, "worktree", "merge", chat.id, "--yes", "--when-green")
    cli("worktree", "stop", chat.id)
    repository.report_job(pull.head_commit, "lint", "passed")
    cli("worktree", "merge", chat.id, "--yes", "--when-green", "--squash", "--detach")
    cli("worktree", "wait", chat.id, "--for", "merged")
    assert chat.work.merge.commit == repository.tip() == place.checkout.git("rev-parse", "HEAD")

    chat.run("echo more > more.txt")
    second = cli.out("worktree", "pr", chat.id)
    assert (
        second != url and "more.txt" in pull_at(place, second).body and "Changes 1 file" in pull_at(place, second).body
    )


def test_a_merge_goes_through_a_pull_request_that_was_opened_by_hand_and_gives_it_the_commit(place):
    cli, repository = place.cli, place.repository
    chat = WorktreeChat.start(place.stack, place.checkout, GOOD_WORK, "echo one > hand.txt", title="By hand")
    cli("worktree", "push", chat.id)
    number = repository.open_pull(chat.work.push.branch, "My own words", by=ME)
    chat.run("echo two > hand.txt")
    cli("worktree", "merge", chat.id, "--yes", "--when-green", "--detach")
    pull = pull_at(place, f"/{number}")
    assert (pull.title, pull.head_commit) == ("My own words", chat.work.verification.commit)
    repository.report_job(pull.head_commit, "lint", "passed")
    cli("worktree", "wait", chat.id, "--for", "merged")
    assert pull_at(place, f"/{number}").state == "merged"


def test_a_card_ends_in_a_draft_and_is_complete_once_that_is_merged_on_the_forge(place, tmp_path):
    cli, repository = place.cli, place.repository
    lonely = cli.out("task", "add", "No forge", "-C", str(new_project(tmp_path / "project").path))
    assert "could not end in a pull request" in failure(cli, "task", "run", lonely, "-H", "fake", "--draft-pr")

    card = cli.out("task", "add", "Write a card", "--prompt", doing(GOOD_WORK, "echo card > card.txt"))
    cli("task", "run", card, "-H", "fake", "--approve", "all", "--draft-pr")
    assert "/pulls/" in cli("task", "wait", card).stderr
    (shown,) = cli.json("task", "show", card)
    pull = pull_at(place, shown["pull"]["url"])
    assert (pull.draft, pull.title, pull.head_branch) == (True, "Write a card", shown["branch"])
    assert shown["pull"]["label"] in cli.out("task", "list")

    cli("worktree", "pr", card, "--ready")
    repository.merge(pull.number, "squash")
    cli("worktree", "wait", card, "--for", "merged")
    work = place.stack.api.GetWork(worktree_id=card).work
    assert (work.state, work.merge.elsewhere) == (pb.WORK_STATE_MERGED, True)
    assert "outside Truss" in cli.out("task", "show", card)
    assert (place.checkout / "card.txt").exists()


def test_waiting_for_a_card_fails_if_its_draft_could_not_be_pushed(place):
    cli = place.cli
    card = cli.out("task", "add", "Refused", "--prompt", doing(GOOD_WORK, "echo no > refused.txt"))
    place.checkout.hook("pre-push", "echo Not today; exit 1")
    try:
        cli("task", "run", card, "-H", "fake", "--draft-pr")
        said = failure(cli, "task", "wait", card)
    finally:
        (place.checkout / ".git/hooks/pre-push").unlink()
    assert "Not today" in said and f"worktree pr {card[:8]} --draft" in said
    cli("worktree", "pr", card, "--draft")
    cli("task", "wait", card)
