"""Each step to a merged pull request, with its answer lost, the hub or the node killed, or the forge away."""

import contextlib
from types import SimpleNamespace

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK, SETTINGS
from tests.support.forges.project import give_login, name_forge
from tests.support.forges.world import ME
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.errors import TrussError
from truss_api.v1 import pull_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.forge_pb2 import Forge

pytestmark = pytest.mark.timeout(900)

PUSH, OPEN = r"POST \S+/git-receive-pack", r"POST /api/\S+/pulls "
READ_THREADS, REPLY, MERGE = (
    r"GET /api/\S+/reviews/\d+/comments",
    r"POST /api/\S+/(reviews|comments) ",
    r"POST \S+/merge ",
)


@pytest.fixture(scope="module")
def unstarted_stack(unstarted_stack):
    unstarted_stack.env["TRUSS_POLL_SECONDS"] = "0.5"
    return unstarted_stack


@pytest.fixture(scope="module")
def place(world, stack, signed_in):
    repository, checkout = signed_in
    return SimpleNamespace(world=world, stack=stack, repository=repository, checkout=checkout)


def ready_chat(place, name):
    chat = WorktreeChat.start(place.stack, place.checkout, GOOD_WORK, f"echo one > {name}.txt", title=name)
    chat.check()
    return chat


def push(chat, **fields):
    chat.api.PushWork(worktree_id=chat.id, commit=chat.work.verification.commit, **fields)
    return chat.rests(pb.WORK_STATE_READY)


def pulls_of(place, chat):
    return [pull for pull in place.repository.pulls() if pull.head_branch == chat.work.branch]


def make_green(place, chat):
    place.repository.report_job(chat.work.verification.commit, "test", "passed")
    chat.until(lambda work: work.pull.ci == pull_pb2.CI_STATE_PASSED and not work.pull.refusal, "it to be mergeable")


@contextlib.contextmanager
def striking(place, request, victim):
    """The forge does the request, and before it answers, the victim is killed or the answer lost."""
    stack = place.stack
    kill, start = {
        "hub": (stack.kill_hub, stack.start_hub),
        "node": (stack.kill_node, stack.start_node),
        "answer": (lambda: True, lambda: None),
    }[victim]
    struck = place.world.interrupt(request, kill)
    with contextlib.suppress(TrussError):  # a caller may lose its own answer too
        yield
    wait_for(struck.is_set, f"the forge to get {request}", 120)
    start()
    wait_for(lambda: stack.api.GetStatus().node_pid, "the node to link")


@pytest.mark.parametrize("victim", ["hub", "node", "answer"])
def test_each_step_is_taken_once_though_it_was_cut_short(place, victim):
    repository, chat = place.repository, ready_chat(place, victim)
    commit = chat.work.verification.commit

    with striking(place, PUSH, victim):
        chat.api.PushWork(worktree_id=chat.id, commit=commit)
    work = chat.rests(pb.WORK_STATE_READY)
    assert (work.push.commit, work.failure.text, repository.tip(work.branch)) == (commit, "", commit)

    with striking(place, OPEN, victim):
        chat.api.PushWork(worktree_id=chat.id, commit=commit, pull={"title": "Mine"})
    work = chat.rests(pb.WORK_STATE_READY)
    (pull,) = pulls_of(place, chat)
    assert (work.pull.number, work.failure.text, pull.title) == (pull.number, "", "Mine")

    with striking(place, READ_THREADS, victim):
        repository.review(pull.number, lines=[(f"{victim}.txt", 1, "Why one?")])
    (comment,) = wait_for(lambda: chat.api.ListComments(worktree_id=chat.id).comments, "the comment", 120)

    reply = {"comment_id": comment.id, "text": "It is the first.", "request_id": f"reply-{victim}"}
    with striking(place, REPLY, victim):
        chat.api.ReplyToThread(**reply)
    assert len(chat.api.ReplyToThread(**reply).comment.thread.remarks) == 2
    assert [author for author, text in repository.remarks(pull.number) if "the first" in text] == [ME]

    make_green(place, chat)
    with striking(place, MERGE, victim):
        chat.complete()
    chat.rests(pb.WORK_STATE_MERGED)
    promises.gated_on_forge(chat, repository)
    promises.seen_on_forge(chat, repository)
    assert (place.checkout / f"{victim}.txt").exists()


def test_a_forge_that_is_down_is_named_and_nothing_is_lost(place):
    world, chat = place.world, ready_chat(place, "down")
    world.down()
    try:
        assert "127.0.0.1" in push(chat, pull={}).failure.text
        assert not pulls_of(place, chat)
        world.up()
        assert not push(chat, pull={}).failure.text
        make_green(place, chat)
        world.down()
        assert "127.0.0.1" in chat.until(lambda work: work.pull.problem, "the outage to show").pull.problem
        with contextlib.suppress(TrussError):
            chat.complete()
        chat.rests(pb.WORK_STATE_READY)
        assert [pull.state for pull in pulls_of(place, chat)] == ["open"]
    finally:
        world.up()
    chat.until(lambda work: not work.pull.problem, "the forge to be back")
    chat.merge()
    promises.gated_on_forge(chat, place.repository)


def test_an_expired_token_is_named_and_a_new_one_takes_up_the_work(place):
    stack, chat = place.stack, ready_chat(place, "expired")
    push(chat, pull={})
    old = place.world.token()
    place.world.expire_token()
    try:
        pull = chat.until(lambda work: work.pull.needs_login, "the token to be refused").pull
        assert "FORGE_KEY" in pull.problem
        chat.run("echo two > expired.txt").check()
        assert push(chat).failure.text
    finally:
        stack.kill_node()
        give_login(stack, place.world)
        stack.start_node()
    chat.until(lambda work: not work.pull.problem, "the new token to be taken")
    work = push(chat)
    assert (work.failure.text, work.pull.head_commit) == ("", work.verification.commit)
    assert old not in stack.output()


@pytest.mark.slow
def test_a_commit_that_slips_in_after_the_last_look_is_not_merged(place):
    repository, chat = place.repository, ready_chat(place, "slipped")
    branch = push(chat, pull={}).branch
    make_green(place, chat)
    place.stack.kill_node()
    chat.complete()
    theirs = repository.push(branch, {"unseen.txt": "unseen\n"})
    place.stack.start_node()
    assert chat.rests(pb.WORK_STATE_READY).merge.failure
    assert [(pull.state, pull.head_commit) for pull in pulls_of(place, chat)] == [("open", theirs)]


@pytest.mark.slow
def test_the_checkers_notice_a_merge_made_by_hand_at_another_commit(place):
    repository, chat = place.repository, ready_chat(place, "by-hand")
    work = push(chat, pull={})
    chat.shown = work.verification
    repository.push(work.branch, {"theirs.txt": "theirs\n"})
    repository.merge(work.pull.number, "squash")
    assert chat.until(lambda work: work.state == pb.WORK_STATE_MERGED, "the merge to show").merge.elsewhere
    assert (place.checkout / "theirs.txt").exists()
    with pytest.raises(AssertionError, match="gated:"):
        promises.gated_on_forge(chat, repository)
    with pytest.raises(AssertionError, match="seen:"):
        promises.seen_on_forge(chat, repository)


def green_chat(place, name):
    chat = ready_chat(place, name)
    push(chat, pull={})
    make_green(place, chat)
    return chat


@pytest.mark.slow
def test_a_merge_after_which_the_forge_went_down_is_still_the_operators(place):
    chat = green_chat(place, "unanswered")
    place.world.interrupt(MERGE, lambda: place.world.down() or True)
    try:
        chat.complete()
        chat.until(lambda work: "Truss will notice" in work.merge.failure, "the merge to go unanswered")
    finally:
        place.world.up()
    assert not chat.until(lambda work: work.state == pb.WORK_STATE_MERGED, "the merge to show").merge.failure
    promises.gated_on_forge(chat, place.repository)
    promises.seen_on_forge(chat, place.repository)


@pytest.mark.slow
def test_a_merge_that_the_forge_left_half_done_is_still_the_operators(place):
    """As when its caller hangs up: the target has moved, and the hook that marks the pull request never runs."""
    chat = green_chat(place, "half")
    (hooks,) = place.world.folder.glob(f"**/{place.repository.path}.git/hooks/post-receive.d")
    (hooks / "cut").write_text(f'#!/bin/sh\nrm "$0"\nkill -9 {place.stack.node.pid} $PPID\n')
    (hooks / "cut").chmod(0o755)
    chat.complete()
    place.stack.node.wait(120)
    place.stack.start_node()
    work = chat.rests(pb.WORK_STATE_MERGED)
    assert [pull.state for pull in pulls_of(place, chat)] == ["open"]
    assert f"If {work.pull.label} is still open there, close it." in work.reason
    promises.gated_on_forge(chat, place.repository)
    promises.seen_on_forge(chat, place.repository)


@pytest.mark.slow
def test_one_that_was_opened_by_hand_is_adopted_but_not_a_teammates_of_the_same_name(place):
    repository, mine, namesake = place.repository, ready_chat(place, "mine"), ready_chat(place, "namesake")
    taken = namesake.work.branch
    repository.push(taken, {"theirs.txt": "other work\n"})
    theirs = repository.open_pull(taken)
    place.checkout.git("push", "--quiet", repository.login_url(), mine.work.branch)
    repository.await_branch(mine.work.branch, mine.work.verification.commit)
    by_hand = repository.open_pull(mine.work.branch, "In my own words", by=ME)
    place.checkout.git("fetch", "--quiet", repository.login_url(), "+refs/heads/*:refs/remotes/origin/*")

    assert mine.until(lambda work: work.pull.number, "it to be found").pull.number == by_hand
    assert push(mine, pull={}).pull.title == "In my own words"
    assert not namesake.api.GetPullDraft(worktree_id=namesake.id).HasField("pull")
    work = push(namesake, pull={})
    assert work.pull.number not in (0, theirs) and work.push.branch != taken


@pytest.mark.slow
def test_with_no_login_failed_work_goes_to_a_bare_branch_but_not_to_a_pull_request_opened_by_hand(place, tmp_path):
    repository = place.world.create_repository({"truss.toml": SETTINGS})
    checkout = repository.clone_to(tmp_path.resolve() / "shop")
    checkout.git("remote", "set-url", "origin", repository.url.replace("://", f"://{ME}:{place.world.token()}@"))
    chat = WorktreeChat.start(place.stack, checkout, branch="topic")

    def push_failed_work(words):
        commit = chat.run(f"echo {words} > work.txt").check(pb.WORK_STATE_OPEN).verification.commit
        chat.api.PushWork(worktree_id=chat.id, commit=commit, despite_checks=True)
        return commit, chat.rests(pb.WORK_STATE_OPEN).failure

    chat.api.AddForge(forge=Forge(url=place.world.url, kind=place.world.forge.kind, token_env="NOT_SET"))
    try:
        push_failed_work("bad")
        shown, failure = push_failed_work("poor")
        assert (failure.of_push, repository.tip("topic")) == (False, shown), failure.text
        repository.await_branch("topic", shown)
        repository.open_pull("topic", by=ME)
        _, failure = push_failed_work("worse")
        assert "has a pull request" in failure.text and "NOT_SET" in failure.text
        assert repository.tip("topic") == shown
    finally:
        name_forge(place.stack, place.world)
