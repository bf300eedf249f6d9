"""Pushing a worktree to a plain git remote, which others push to as well."""

import contextlib
import http.server
import threading

import pytest

from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from tests.support.stack import Stack
from tests.support.waiting import free_port, wait_for
from truss_api.errors import Reason
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import MERGE_METHOD_SQUASH

slow = pytest.mark.slow
AMEND = "git commit --quiet --amend --message=Amended"
REMOTE_MOVED = pb.WorkFailure.KIND_REMOTE_MOVED


@pytest.fixture
def chat(start, origin):
    """Its work is on `topic`, and has been pushed."""
    chat = start(GOOD_WORK, branch="topic")
    assert not chat.push().failure.text
    return chat


def test_the_checked_commit_goes_and_is_replaced_by_a_rewrite_but_a_teammates_never_is(chat, origin, project):
    work = chat.work
    assert (work.remote, work.forge_name, work.push.remote, work.push.branch) == ("origin", "", "origin", "topic")
    assert origin.tip_of("topic") == work.push.commit == work.verification.commit
    assert chat.run(AMEND).push().push.commit == origin.tip_of("topic") != work.push.commit

    theirs = origin.commit_on("topic", {"theirs.txt": ""})
    failure = chat.run("echo more > more.txt").push().failure
    assert (failure.kind, theirs[:8] in failure.text, origin.tip_of("topic")) == (REMOTE_MOVED, True, theirs)
    chat.sync()
    assert chat.push().push.commit == origin.tip_of("topic")
    assert origin.bare.git("diff", "--name-only", "main", "topic").split() == ["more.txt", "theirs.txt", "work.txt"]
    assert (origin.branches, origin.tip) == (["main", "topic"], project.git("rev-parse", "main"))


@slow
def test_a_teammates_commit_stays_after_truss_has_pushed_on_top_of_it(chat, origin):
    theirs = origin.commit_on("topic", {"theirs.txt": ""})
    origin.commit({"news.txt": ""})
    assert "not rebased" in chat.sync(rebase=True).reason
    chat.run("echo more > more.txt").push()
    on_top = chat.run(AMEND).push().push.commit
    assert on_top == origin.tip_of("topic") == chat.worktree.git("rev-parse", "HEAD")

    failure = chat.run("git reset --soft main; git commit -qm Squashed").push().failure
    assert (failure.kind, origin.tip_of("topic")) == (REMOTE_MOVED, on_top)
    chat.sync()
    assert not chat.push().failure.text
    origin.bare.git("merge-base", "--is-ancestor", theirs, "topic")


@slow
def test_a_teammates_commit_on_what_was_since_rewritten_brings_only_its_own_changes(chat, origin):
    chat.run("echo oops > debug.txt").push()
    chat.run("git rm -q debug.txt; echo very good > work.txt; git reset -q --soft main; git commit -qam Rewritten")
    theirs = origin.commit_on("topic", {"theirs.txt": ""})
    assert not chat.sync().failure.text
    assert chat.push().push.commit == origin.tip_of("topic")
    origin.bare.git("merge-base", "--is-ancestor", theirs, "topic")
    assert origin.bare.git("diff", "--name-only", "main", "topic").split() == ["theirs.txt", "work.txt"]
    assert origin.bare.git("show", "topic:work.txt") == "very good"

    origin.commit_on("topic", {"work.txt": "good, they say\n"})
    chat.run("echo good, I say > work.txt; git commit -qam Mine")
    assert chat.sync().summary == "Conflicts with origin/topic"


def test_a_teammate_who_wins_the_race_with_a_rewrite_keeps_their_commit(chat, origin, project):
    origin.clone.git("fetch", "--quiet")
    origin.clone.git("switch", "--quiet", "topic")
    theirs = origin.clone.commit({"theirs.txt": ""})
    project.hook("pre-push", f"unset GIT_DIR; git -C {origin.clone.root} push --quiet")
    assert (chat.run(AMEND).push().failure.kind, origin.tip_of("topic")) == (REMOTE_MOVED, theirs)


@slow
def test_a_branch_that_was_rebased_on_its_remote_is_followed(chat, origin):
    origin.commit({"news.txt": ""})
    origin.clone.git("switch", "--quiet", "topic")
    origin.clone.git("rebase", "--quiet", "main")
    origin.clone.git("push", "--quiet", "--force")
    chat.worktree.write({"draft.txt": "draft\n"})
    assert "was rebased" in chat.sync().reason
    assert chat.worktree.git("rev-parse", "HEAD") == origin.tip_of("topic")
    assert chat.worktree.git("status", "--porcelain") == "?? draft.txt"


@slow
def test_a_branch_that_is_pushed_by_hand_gets_news_but_not_what_was_rewritten(start, origin, project):
    origin.clone.git("push", "--quiet", "origin", "HEAD:refs/heads/fix")
    origin.commit_on("fix", {"work.txt": "good\n"})
    project.git("fetch", "--quiet")
    chat = start("true", branch="origin/fix")
    theirs = origin.commit_on("fix", {"theirs.txt": ""})
    chat.sync()
    assert chat.worktree.git("rev-parse", "HEAD") == theirs

    amended = chat.run(AMEND).worktree.git("rev-parse", "HEAD")
    chat.sync()
    assert chat.worktree.git("rev-parse", "HEAD") == amended
    assert (chat.push().failure.kind, origin.tip_of("fix")) == (REMOTE_MOVED, theirs)
    chat.sync()
    assert chat.push().push.commit == origin.tip_of("fix")


@slow
def test_the_local_targets_own_commits_do_not_go_along(start, origin, project):
    mine = project.commit({"mine.txt": ""})
    chat = start(GOOD_WORK, branch="topic")
    assert (
        f"main has commits that origin/main lacks, which would go along unseen: {mine[:8]}" in chat.push().failure.text
    )
    assert origin.branches == ["main"]
    project.git("push", "--quiet")
    assert chat.push().push.commit == origin.tip_of("topic")


@slow
def test_a_card_gets_a_readable_name_that_is_free_on_the_remote(api, shared_stack, origin, project):
    origin.clone.git("push", "--quiet", "origin", "HEAD:refs/heads/truss/fix-the-rounding")
    card = Card.add(shared_stack, project, GOOD_WORK, title="Fix the rounding").ready()
    commit, name = card.task.verification.commit, "truss/fix-the-rounding-2"
    api.PushWork(worktree_id=card.id, commit=commit)
    wait_for(lambda: api.GetWork(worktree_id=card.id).work.state == pb.WORK_STATE_READY, "the push to end")

    assert (card.task.branch, card.worktree.git("branch", "--show-current"), origin.tip_of(name)) == (
        name,
        name,
        commit,
    )
    assert project.git("branch", "--list", "truss/*") == name
    card.merge()
    assert not project.git("branch", "--list", "truss/*")


@slow
def test_other_work_by_the_same_name_is_neither_replaced_nor_brought_in(start, origin):
    chosen, made_up = start(GOOD_WORK, branch="topic"), start(GOOD_WORK, title="Fix it")
    theirs = origin.clone.commit({"theirs.txt": ""})
    origin.clone.git("push", "--quiet", "origin", "HEAD:refs/heads/topic", "HEAD:refs/heads/truss/fix-it")

    assert "origin/topic is other work by the same name" in chosen.push().failure.text
    chosen.sync(pb.WORK_STATE_READY)
    assert not (chosen.worktree / "theirs.txt").exists()
    work = made_up.push()
    assert (work.branch, origin.tip_of("truss/fix-it-2")) == ("truss/fix-it-2", work.verification.commit)
    assert origin.tip_of("topic") == origin.tip_of("truss/fix-it") == theirs


@slow
def test_it_goes_to_a_fork_and_never_to_its_target(start, origin, project, tmp_path):
    project.git("switch", "--quiet", "--detach")
    on_main = start(GOOD_WORK, branch="main", target="origin/main")
    assert "origin/main is its target" in on_main.push().failure.text

    fork = Checkout(tmp_path / "fork.git").init(None, "--bare")
    project.git("remote", "rename", "origin", "upstream")
    project.git("remote", "add", "origin", fork.root)
    work = start(GOOD_WORK, branch="topic", target="upstream/main").push()
    assert (work.push.remote, fork.git("rev-parse", "topic")) == ("origin", work.verification.commit)
    assert origin.branches == ["main"]


@slow
def test_work_that_failed_its_checks_may_go_but_not_with_a_private_file(start, origin, project):
    project.commit({".worktreeinclude": "keys.local\n"})
    project.write({"keys.local": "secret"})
    project.git("push", "--quiet")
    chat = start("git add --force keys.local; git commit -qm Keys; git rm -q keys.local; echo bad > work.txt")
    work = chat.check(pb.WORK_STATE_OPEN)
    assert "keys.local, which is private" in work.failure.text
    with refused(Reason.MOVE_REFUSED):
        chat.api.PushWork(worktree_id=chat.id, commit=work.verification.commit, despite_checks=True)

    commit = chat.run("git reset --soft main").check(pb.WORK_STATE_OPEN).verification.commit
    chat.api.PushWork(worktree_id=chat.id, commit=commit, despite_checks=True)
    assert chat.rests(pb.WORK_STATE_OPEN).push.commit == origin.tip_of(work.branch) == commit


def test_a_push_that_fails_says_why_and_can_be_made_again(start, origin, project):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    def failure_with(url):
        project.git("remote", "set-url", "origin", url)
        return chat.push().failure.text

    chat = start(GOOD_WORK, branch="topic")
    assert "origin could not be reached" in failure_with(f"http://127.0.0.1:{free_port()}/shop.git")
    with http.server.HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        said = failure_with(f"http://me:hunter2@127.0.0.1:{server.server_port}/shop.git")
        server.shutdown()
    assert "no login that origin accepts" in said and "hunter2" not in said
    origin.hook("pre-receive", "rm $0; echo 'Not allowed to push to protected branch topic' >&2; exit 1")
    assert "The branch is protected" in failure_with(origin.bare.root)
    project.hook("pre-push", "cat work.txt; exit 1")
    failure = chat.push().failure
    assert failure.kind == pb.WorkFailure.KIND_REJECTED and "hook refused it" in failure.text and "good" in failure.text

    (project / ".git/hooks/pre-push").unlink()
    assert chat.push().push.commit == origin.tip_of("topic")


@slow
def test_work_that_goes_on_after_a_squash_replaces_only_what_was_merged(chat, origin, project):
    chat.merge(method=MERGE_METHOD_SQUASH, message="Squashed")
    project.git("push", "--quiet")
    chat.run("echo more > more.txt").sync()
    assert chat.push().push.commit == origin.tip_of("topic")
    assert origin.bare.git("rev-parse", "topic^") == origin.tip


@slow
def test_a_node_that_dies_as_the_push_arrives_finishes_it_under_the_same_name(origin, project, tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("dying").resolve())) as stack:
        fake_agent.install(stack.start().api)
        card = Card.add(stack, project, GOOD_WORK, title="Fix it").ready()
        commit = card.task.verification.commit
        origin.hook("post-receive", "rm $0; while ! test -e go; do sleep 0.1; done")
        stack.api.PushWork(worktree_id=card.id, commit=commit)
        wait_for(lambda: not (origin.bare / "hooks/post-receive").exists(), "the push to arrive")
        stack.kill_node()
        (origin.bare / "go").touch()
        stack.start_node()

        wait_for(lambda: stack.api.GetWork(worktree_id=card.id).work.state == pb.WORK_STATE_READY, "the push to end")
        work = stack.api.GetWork(worktree_id=card.id).work
        assert (work.branch, work.push.branch, work.push.commit) == ("truss/fix-it", "truss/fix-it", commit)
        assert origin.branches == ["main", "truss/fix-it"]
