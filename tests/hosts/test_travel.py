"""Cards that one host works on and another merges."""

import signal

import pytest

from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_agent.machine.git.origin import origin_of
from truss_api.errors import Reason
from truss_api.v1 import task_pb2 as pb


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


def test_a_host_with_no_checkout_works_in_its_own_clone_and_the_branch_comes_home(hub, remote, project):
    card = Card.add(hub, project, GOOD_WORK, "head -c 3000000 /dev/urandom > large.bin")
    hub.trussctl("task", "run", card.id, "-H", "fake", "--host", remote.name)
    first = card.rests(pb.TASK_STATE_REVIEW)
    assert card.worktree.path.is_relative_to(remote.home.root)
    assert {each.host_id for each in card.evidence} == {remote.host.id}
    assert project.git("rev-parse", first.branch) == first.verification.commit
    assert "+good" in hub.trussctl("task", "diff", card.id).stdout

    project.commit({"later.txt": "on main\n"})
    steps = doing("git commit -q --no-edit; echo also good > work.txt", "git commit -qa --amend --no-edit")
    hub.api.SendTaskBack(task_id=card.id, note=steps, merge_target=True)
    assert card.rests(pb.TASK_STATE_REVIEW).lease.session_id == first.lease.session_id
    folder = card.worktree.path
    assert (folder / "later.txt").exists()

    card.merge()
    assert ((project / "work.txt").read_text(), (project / "large.bin").stat().st_size) == ("also good\n", 3_000_000)
    wait_for(lambda: not folder.exists(), "the other host to tidy")
    assert not project.git("for-each-ref", "refs/truss/cards")


@pytest.mark.slow
def test_late_changes_on_either_host_take_the_card_back_through_its_checks(hub, remote, project):
    project.commit({"key": "secret"})
    card = Card.add(hub, project, GOOD_WORK, "touch id_rsa").ready(host_id=remote.name)

    def edit_and_merge_at_once():
        remote.node.send_signal(signal.SIGSTOP)
        card.worktree.write({"hasty.txt": ""})
        card.complete()
        remote.node.send_signal(signal.SIGCONT)

    for change in (
        lambda: card.worktree.write({"edited.txt": ""}),
        lambda: hub.api.SendPrompt(session_id=card.task.lease.session_id, text=doing("touch asked.txt")),
        lambda: hub.api.VerifyTask(task_id=card.id, include=["id_rsa"]),
        edit_and_merge_at_once,
        lambda: project.git("reset", "--hard", "HEAD~1"),
    ):
        before = card.task.verification
        change()
        card.checked_again(before)

    card.merge()
    landed = project.git("diff", "--name-only", card.task.merge.onto, "main").split()
    assert landed == ["asked.txt", "edited.txt", "hasty.txt", "id_rsa", "work.txt"]


@pytest.mark.slow
def test_a_clone_of_the_same_origin_is_the_same_project_and_lends_its_ignored_files(hub, remote, project):
    project.commit({".worktreeinclude": "key.local\n"})
    clone = Checkout(remote.root / "clone")
    clone.git("clone", "--quiet", project.root, ".")
    clone.write({"key.local": "good\n"})
    for name, value in (("user.name", "There"), ("user.email", "there@example.invalid")):
        clone.git("config", name, value)
    project.git("remote", "add", "origin", "git@code.example:team/Shop.git")
    clone.git("remote", "set-url", "origin", "https://me:secret@code.example/team/shop")
    unpushed, before = project.commit({"unpushed.txt": "only here\n"}), clone.git("rev-parse", "main")

    card = Card.add(hub, project, "test -e unpushed.txt && cp key.local work.txt")
    session = hub.api.CreateSession(harness="fake", host_id=remote.name, folder=clone.root).session
    assert session.project_id == card.task.project_id
    with refused(Reason.FILE_EXISTS, "already"):
        hub.api.AddCheckout(project_id=session.project_id, host_id=remote.name, folder=str(remote.project))
    with refused(Reason.UNSUPPORTED, "worktree"):
        card.dispatch(host_id=remote.name, workspace=pb.WORKSPACE_CHECKOUT)

    card.ready(host_id=remote.name).merge()
    assert project.git("log", "-1", "--format=%an %P") == f"There {unpushed}"
    assert (clone.git("rev-parse", "main"), clone.git("status", "--porcelain")) == (before, "")


@pytest.mark.slow
def test_delivery_waits_for_the_merging_host_and_never_drops_its_commits(hub, remote, project, tmp_path):
    go = tmp_path / "go"
    card = Card.add(hub, project, {"wait_for": str(go)}, GOOD_WORK).dispatch(host_id=remote.name)
    card.reaches(pb.TASK_STATE_RUNNING)
    hub.kill_node()
    go.touch()
    card.reaches(pb.TASK_STATE_VERIFYING)
    with refused(Reason.LEASE_LOST):
        hub.connect(hub.home.node_token.read()).DeliverBranch(worktree_id=card.id, job_id=card.task.job.id)
    hub.start_node()
    branch = card.rests(pb.TASK_STATE_REVIEW).branch

    go.unlink()
    hub.api.SendTaskBack(task_id=card.id, note=doing({"wait_for": str(go)}, "echo more >> work.txt"))
    card.reaches(pb.TASK_STATE_RUNNING)
    project.git("switch", "--quiet", branch)
    mine = project.commit({"mine.txt": "by hand\n"})
    go.touch()
    assert "different commits on two hosts" in card.rests(pb.TASK_STATE_BLOCKED).reason
    assert project.git("rev-parse", branch) == mine
    assert "more" in project.git("show", f"refs/truss/cards/{card.id}/incoming:work.txt")


@pytest.mark.slow
def test_a_blocked_card_is_checked_again_with_a_fix_made_on_the_merging_host(hub, remote, project):
    card = Card.add(hub, project, "echo bad > work.txt").dispatch(host_id=remote.name)
    project.git("switch", "--quiet", card.rests(pb.TASK_STATE_BLOCKED).branch)
    fix = project.commit({"work.txt": "good\n"})
    hub.api.VerifyTask(task_id=card.id)
    assert card.rests(pb.TASK_STATE_REVIEW).verification.commit == fix


@pytest.mark.slow
def test_the_host_that_works_tries_the_target_and_a_sync_takes_its_card_on(hub, remote, project):
    project.commit({"truss.toml": 'checks = ["test -e mended"]\n'})
    card = Card.add(hub, project, GOOD_WORK).dispatch(host_id=remote.name)
    assert card.rests(pb.TASK_STATE_BLOCKED).reason.startswith("It waits for main")
    assert (card.evidence[-1].kind, card.evidence[-1].host_id) == (pb.EVIDENCE_KIND_TARGET_CHECK, remote.host.id)

    mended = project.commit({"mended": ""})
    hub.trussctl("worktree", "sync", card.id)
    assert card.reaches(pb.TASK_STATE_REVIEW).verification.base == mended


def test_a_delivery_is_kept_when_uncommitted_work_is_in_its_way(hub, remote, project):
    card = Card.add(hub, project, GOOD_WORK)
    hub.api.StartExternalTask(task_id=card.id, worktree=True)
    card.rests(pb.TASK_STATE_EXTERNAL)
    (mine := card.worktree / "work.txt").write_text("by hand\n")
    hub.api.StopTask(task_id=card.id)
    incoming = f"refs/truss/cards/{card.id}/incoming"
    assert incoming in card.dispatch(host_id=remote.name).rests(pb.TASK_STATE_BLOCKED).reason
    assert (project.git("show", f"{incoming}:work.txt"), mine.read_text()) == ("good", "by hand\n")


@pytest.mark.slow
def test_removing_a_host_frees_the_card_that_it_was_landing_and_refuses_new_merges(hub, remote, tmp_path):
    project, landing = new_project(tmp_path / "there"), tmp_path / "landing"
    first, second = (Card.add(hub, project, GOOD_WORK, host_id=remote.name).ready() for _ in range(2))
    (hook := project / ".git/hooks/post-merge").write_text(
        f"#!/bin/sh\ntouch {landing}; while [ -e {landing} ]; do sleep 0.1; done\n"
    )
    hook.chmod(0o755)
    first.complete()
    wait_for(landing.exists, "it to land")
    hub.api.RemoveHost(host_id=remote.name)
    landing.unlink()
    assert "may have landed" in first.rests(pb.TASK_STATE_BLOCKED).reason
    with refused(Reason.HOST_REMOVED):
        second.complete()
    with refused(Reason.HOST_REMOVED):
        hub.api.VerifyTask(task_id=second.id)


def test_a_host_has_its_own_cap_and_revoking_it_blocks_its_cards(hub, remote, project, tmp_path):
    hub.trussctl("host", "set", remote.name, "--max-cards", "1")
    first, second = (Card.add(hub, project, {"wait_for": str(tmp_path / "never")}) for _ in range(2))
    first.dispatch(host_id=remote.name).reaches(pb.TASK_STATE_RUNNING)
    assert f"at once on {remote.name}" in second.dispatch(host_id=remote.name).task.reason
    assert f"`trussctl host set {remote.host.id[:8]} --max-cards`" in second.task.reason

    hub.api.RevokeHost(host_id=remote.name)
    assert [card.rests(pb.TASK_STATE_BLOCKED).reason for card in (first, second)] == [
        f"The host {remote.name} was revoked."
    ] * 2


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("ssh://git@code.example:2222/team/shop.git/", "code.example/team/shop"),
        ("code.example:team/shop", "code.example/team/shop"),
        ("/srv/git/shop.git", ""),
        ("file:///srv/git/shop.git", ""),
    ],
)
async def test_an_origin_is_the_same_however_it_is_written(project, url, origin):
    project.git("remote", "add", "origin", url)
    assert await origin_of(project.root) == origin
