"""Targets that have an upstream or are remote, while that moves or cannot be reached."""

import contextlib
import http.server
import threading

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card
from tests.support.refusal import refused
from tests.support.stack import Stack
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_work_starts_from_the_upstream_of_a_branch_that_is_behind_and_lands_on_its_news(start, project, origin):
    before = project.git("rev-parse", "main")
    origin.commit({"new.txt": "new\n"})
    chat = start(GOOD_WORK)
    assert (chat.worktree / "new.txt").exists()
    assert (project.git("rev-parse", "main"), (project / ".git/FETCH_HEAD").exists()) == (before, False)

    shown = chat.check().verification
    later = origin.commit({"later.txt": ""})
    merged = chat.merge().merge

    assert shown.file_count == 1
    assert project.git("log", "-1", "--format=%H %P", "main").split() == [merged.commit, later, shown.commit]
    assert (chat.evidence[-1].commit, project.git("status", "--porcelain"), origin.tip) == (merged.commit, "", later)


def test_a_branch_that_is_ahead_or_has_diverged_is_taken_as_it_is_and_never_pushed(start, project, origin):
    project.commit({"mine.txt": ""})
    chat = start(GOOD_WORK)
    assert ((chat.worktree / "mine.txt").exists(), list(chat.check().verification.warnings)) == (True, [])

    theirs = origin.commit({"theirs.txt": ""})
    assert "main and origin/main have diverged" in chat.check().reason
    chat.merge()
    assert [(project / name).exists() for name in ("work.txt", "theirs.txt")] == [True, False]
    assert origin.tip == theirs


@pytest.mark.slow
def test_work_that_began_upstream_brings_none_of_that_into_a_branch_that_has_left_it(start, project, origin):
    origin.commit({"theirs.txt": ""})
    chat = start(GOOD_WORK)
    mine = project.commit({"mine.txt": ""})

    assert "main has left origin/main, where this work began" in chat.check().reason
    chat.merge()
    assert project.git("diff", "--name-only", mine, "main") == "work.txt"


@pytest.mark.slow
def test_a_remote_target_is_pushed_to_and_a_push_that_loses_a_race_is_built_and_checked_again(start, project, origin):
    mine = project.commit({"unpushed.txt": ""})
    project.git("tag", "--annotate", "--message=Mine", "v1", "origin/main")
    project.git("config", "push.followTags", "true")
    chat = start(GOOD_WORK, target="origin/main")
    assert not (chat.worktree / "unpushed.txt").exists()
    raced = origin.clone.commit({"raced.txt": ""})
    project.hook("pre-push", f"unset GIT_DIR; rm $0; git -C {origin.clone.root} push --quiet")

    with promises.harmless(project):
        merged = chat.merge().merge

    assert (merged.rebuilds, merged.onto, merged.commit) == (1, raced, origin.tip)
    assert chat.evidence[-1].commit == origin.tip == project.git("rev-parse", "origin/main")
    assert origin.bare.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert project.git("rev-parse", "main") == mine


@pytest.mark.slow
def test_a_remote_that_is_set_back_during_the_checks_does_not_get_what_it_dropped(start, project, origin, tmp_path):
    drop_once = f"rm {tmp_path}/armed 2>/dev/null && git -C {origin.bare.root} update-ref refs/heads/main main~1; true"
    kept = origin.commit({"truss.toml": f"checks = [{drop_once!r}]"})
    chat = start(GOOD_WORK, target="origin/main")
    chat.check()
    origin.commit({"secret.txt": ""})
    (tmp_path / "armed").touch()

    assert chat.merge().merge.rebuilds == 1
    assert origin.bare.git("diff", "--name-only", kept, "main") == "work.txt"


@pytest.mark.slow
def test_a_push_that_is_refused_or_cannot_be_made_says_so_and_can_be_tried_again(start, project, origin):
    chat = start(GOOD_WORK, target="origin/main")
    chat.check()
    before = origin.tip
    origin.hook("pre-receive", "echo main is protected; exit 1")
    failure = chat.complete().rests(pb.WORK_STATE_READY).failure
    assert "The push to origin/main did not go through" in failure.text and "main is protected" in failure.text
    assert (failure.kind, origin.tip) == (pb.WorkFailure.KIND_UNSPECIFIED, before)

    origin.hook("pre-receive", "true")
    project.git("remote", "set-url", "origin", f"{origin.bare.root}.gone")
    assert "Try again once `git fetch origin` works" in chat.complete().rests(pb.WORK_STATE_READY).failure.text
    project.git("remote", "set-url", "origin", origin.bare.root)
    assert chat.merge().merge.commit == origin.tip


class AsksForPassword(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()


def test_a_remote_that_wants_a_password_gets_no_prompt_and_work_goes_on(start, project, origin, tmp_path):
    project.git("config", "core.askPass", script(tmp_path / "askpass", f"touch {tmp_path}/asked"))
    with http.server.HTTPServer(("127.0.0.1", 0), AsksForPassword) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.git("remote", "set-url", "origin", f"http://a-token@127.0.0.1:{server.server_port}/project.git")
        chat = start(GOOD_WORK)
        reason = chat.check().reason
        chat.merge()
        server.shutdown()

    assert "origin/main could not be fetched (could not read Password" in reason
    assert "a-token" not in reason and not (tmp_path / "asked").exists()
    assert (project / "work.txt").exists()


@pytest.mark.slow
def test_an_idle_worktree_learns_that_it_is_behind_and_a_remote_that_hangs_is_not_waited_for(project, origin, tmp_path):
    with contextlib.closing(Stack(tmp_path / "stack")) as stack:
        stack.env |= {"TRUSS_FETCH_SECONDS": "2", "TRUSS_REFETCH_SECONDS": "1", "SSH_ASKPASS_REQUIRE": "force"}
        fake_agent.install(stack.start().api)
        chat = WorktreeChat.start(stack, project, f"{GOOD_WORK}; git add .; git commit -qm Work")
        origin.commit({"new.txt": ""})
        chat.until(lambda work: (work.status.ahead, work.status.behind) == (1, 1), "it to be behind")
        project.git("remote", "set-url", "origin", f"{origin.bare.root}.gone")
        chat.until(lambda work: "could not be fetched" in "".join(work.status.warnings), "a warning")
        project.git("remote", "set-url", "origin", origin.bare.root)
        chat.until(lambda work: not work.status.warnings, "the warning to go")

        hanging = script(tmp_path / "ssh", f"echo $SSH_ASKPASS_REQUIRE > {tmp_path}/asking; exec sleep 600")
        project.git("config", "core.sshCommand", hanging)
        project.git("remote", "set-url", "origin", "ssh://example.invalid/project.git")
        assert "could not be fetched (it took over 2 s)" in chat.sync().reason
        assert (chat.worktree / "new.txt").exists() and (tmp_path / "asking").read_text() == "never\n"


def test_a_target_or_settings_that_cannot_work_are_refused_at_once(api, shared_stack, start, project, origin):
    for target in ("mian", "origin/mian", "origin/HEAD", "origin/*", "origin/main~1", "origin/main:main", "origin/"):
        with refused(Reason.INVALID, "git branch --all"):
            Card.add(shared_stack, project, target=target)
    with refused(Reason.NOT_FOUND, "has no branch mian"):
        start(target="mian")

    origin.clone.git("push", "--quiet", "origin", "main:release/1")
    project.commit({"truss.toml": 'merge = "Squash"\r\n'})
    with refused(Reason.INVALID, '"merge", "squash" or "rebase"'):
        Card.add(shared_stack, project)
    with refused(Reason.BAD_MANIFEST, "commit that to main"):
        start()
    found = api.GetRepository(folder=project.root, target="origin/release/1")
    assert (found.problem, found.checks) == ("", ["grep -q good work.txt"])


@pytest.mark.slow
def test_a_card_in_the_checkout_lands_on_a_remote_target_and_gives_the_checkout_back(
    api, shared_stack, project, origin
):
    card = Card.add(shared_stack, project, GOOD_WORK, target="origin/main")
    card.ready(workspace=task_pb2.WORKSPACE_CHECKOUT).merge()

    promises.gated(card)
    assert (origin.bare.git("show", "main:work.txt"), project.git("branch", "--show-current")) == ("good", "main")
