"""On a real Gitea: what is particular to it, and what becomes of a login."""

import os
import subprocess

import pytest

from tests.support import fake_agent
from tests.support.forges.gitea import GROUP, OWNER, PASSWORD, WORKFLOW
from tests.support.forges.project import start_on
from tests.support.forges.world import ME, STRANGER, TEAMMATE, TOKEN_VARIABLE
from tests.support.worktrees import WorktreeChat
from truss_agent.features.forges import gitea
from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.repository import Head, Wording
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2 as pb
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, Forge
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF
from truss_api.v1.work_pb2 import WORK_STATE_READY

pytestmark = pytest.mark.slow

CHANGE = {"README.md": "one\n2\nthree\n"}


@pytest.fixture
def hosted(world):
    return world.create_repository()


@pytest.fixture
async def connect(world, hosted):
    accounts = []

    def connect(user=ME, token=None, forge=world.forge):
        accounts.append(gitea.connect(forge, token or world.token(user)))
        return accounts[-1].repository(hosted.path)

    yield connect
    for account in accounts:
        await account.close()


async def test_a_team_that_may_only_read_has_no_writers(world, hosted, connect):
    for name, right, members in (("readers", "read", [STRANGER]), ("writers", "write", [ME, TEAMMATE])):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), right)
        team = world.call("POST", f"orgs/{GROUP}/teams", name=name, permission="read", units_map=units)["id"]
        world.call("PUT", f"teams/{team}/repos/{hosted.path}")
        for user in members:
            world.call("PUT", f"teams/{team}/members/{user}")
    hosted.call("DELETE", f"collaborators/{TEAMMATE}")
    number, expected = hosted.open_issue("Who?"), {STRANGER: False, TEAMMATE: True, OWNER: True}
    for user in expected:
        hosted.comment_on_issue(number, "Me.", by=user)
    scoped = world.new_token(ME, "write:repository", "write:issue", "read:user", "read:organization")["sha1"]
    for repository in (connect(token=scoped), connect(OWNER)):
        ticket = await repository.read_ticket(number, TICKET_KIND_ISSUE)
        assert {each.author: each.may_write for each in ticket.comments} == expected


async def test_the_owner_of_a_personal_repository_is_its_writer(world, hosted):
    fork = hosted.fork(by=TEAMMATE)
    fork.call("PATCH", "", has_issues=True)
    number = fork.open_issue("Mine")
    fork.comment_on_issue(number, "Not mine.", by=STRANGER)
    account = gitea.connect(world.forge, world.token())
    ticket = await account.repository(fork.path).read_ticket(number, TICKET_KIND_ISSUE)
    await account.close()
    assert (ticket.opening.may_write, ticket.comments[0].may_write) == (True, False)


async def test_an_administrator_is_told_every_rule_and_overrides_none(hosted, connect):
    commit, _ = hosted.push("fix", CHANGE), hosted.push("main", {"other": "1"})
    number = hosted.open_pull("fix", by=ME)
    hosted.protect(approvals=1, up_to_date=True)
    hosted.review(number, "request_changes")
    repository = connect(OWNER)
    blocks = set((await repository.read_pull(number)).blocks) - {pb.MERGE_BLOCK_NOT_KNOWN_YET}
    assert blocks == {pb.MERGE_BLOCK_BEHIND, pb.MERGE_BLOCK_NEEDS_REVIEW, pb.MERGE_BLOCK_CHANGES_REQUESTED}
    with pytest.raises(TrussError, match="approvals"):
        await repository.merge_pull(number, commit, "merge", "")
    assert hosted.pulls()[0].state == "open"


async def test_a_reply_leaves_a_half_written_review_unsent(hosted, connect):
    hosted.push("fix", CHANGE)
    number, repository = hosted.open_pull("fix"), connect()
    hosted.review(number, lines=[("README.md", 2, "Spell it.")])
    unsent = [{"path": "README.md", "new_position": 1, "body": "Half a thou"}]
    hosted.call("POST", f"pulls/{number}/reviews", by=ME, event="PENDING", body="Not yet", comments=unsent)
    (thread,) = await repository.read_threads(number)
    await repository.reply(number, thread, "Done.")
    (thread,) = await connect(TEAMMATE).read_threads(number)
    assert [each.text for each in thread.thread.remarks] == ["Spell it.", "Done."]


async def test_a_private_log_of_actions_is_for_an_administrator(hosted, connect):
    hosted.call("PATCH", "", private=True)
    hosted.push("ci", WORKFLOW)
    number, repository = hosted.open_pull("ci"), connect(OWNER)
    assert (await repository.has_jobs("ci"), await repository.has_jobs("main")) == (True, False)
    assert [job.state for job in (await repository.read_pull(number)).jobs] == [pb.JOB_STATE_WAITING]
    hosted.run_workflow("make: *** no rule", passed=False)
    (job,) = (await repository.read_pull(number)).jobs
    assert "make: *** no rule" in await repository.read_log(job)
    assert await connect().read_log(job) == ""


async def test_a_missing_scope_and_a_wrong_url_are_named(world, connect):
    with pytest.raises(TrussError, match="lacks the scope read:repository") as caught:
        await connect(token=world.new_token(ME, "read:user")["sha1"]).recent_pulls()
    assert caught.value.reason is Reason.FORGE_LOGIN
    with pytest.raises(TrussError, match="does not answer as Gitea does"):
        await connect(forge=Forge(url=f"{world.url}/explore/repos?q=", kind=world.forge.kind)).recent_pulls()


async def test_a_login_is_looked_up_again(world, hosted, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    hosted.push("fix", CHANGE)
    checkout, kept = hosted.clone_to(tmp_path / "clone"), tmp_path / "kept"
    checkout.git("config", "credential.helper", f"store --file {kept}")
    git, forges = Git.at_top(checkout.root), Forges(lambda: {"HOME": str(tmp_path)})
    forges.define([Forge(url=world.url, kind=world.forge.kind, name="Gitea")])

    def keep(user, password):
        kept.write_text(world.url.replace("://", f"://{user}:{password}@") + "\n")

    keep(ME, world.token())
    repository = await forges.repository(git, await forges.address_of(git, "origin"))
    assert await repository.recent_pulls() == []
    world.expire_token()
    with pytest.raises(TrussError, match=r"does not accept the token.*git's credential helper"):
        await repository.recent_pulls()
    keep(ME, PASSWORD)
    assert await repository.recent_pulls() == []

    keep(TEAMMATE, world.token(TEAMMATE))
    number = await repository.open_pull(Head(hosted.path, "fix"), "main", Wording("Fix", "", draft=False))
    assert (await repository.read_pull(number)).author == TEAMMATE
    await forges.close()


def test_a_named_token_pushes_and_reaches_no_agent_check_hook_or_file(world, bare_stack, tmp_path):
    stack, seen = bare_stack, tmp_path / "seen"
    seen.mkdir()
    stack.env |= {"GH_TOKEN": "usual", "CODEBERG_TOKEN": "passed-on"}
    hosted, project = start_on(stack, world, {"truss.toml": f'checks = ["env > {seen}/check"]\n'})
    with (stack.user_home / ".gitconfig").open("a") as settings:
        settings.write("[credential]\n\thelper = store\n")
    project.hook("pre-push", f"env > {seen}/hook")
    fake_agent.install(stack.api, CODEBERG_TOKEN="${CODEBERG_TOKEN}")
    step, session = f"env > {seen}/agent; echo 1 > work", {"sandbox": SANDBOX_LEVEL_OFF}
    chat = WorktreeChat.start(stack, project, step, session=session)
    commit = chat.check().verification.commit
    stack.api.PushWork(worktree_id=chat.id, commit=commit)
    work = chat.until(lambda work: work.state == WORK_STATE_READY, "the push to end")
    assert work.push.commit == commit == hosted.tip(work.push.branch), work.reason

    assert sorted(path.name for path in seen.iterdir()) == ["agent", "check", "hook"]
    assert "CODEBERG_TOKEN=passed-on" in (seen / "agent").read_text()
    assert "GH_TOKEN" not in (seen / "agent").read_text() + (seen / "check").read_text()
    token = stack.env[TOKEN_VARIABLE].encode()
    assert [path for path in tmp_path.rglob("*") if path.is_file() and token in path.read_bytes()] == []


def test_a_helper_that_an_agent_may_have_named_is_never_run(world, bare_stack, tmp_path):
    stack = bare_stack
    hosted, project = start_on(stack, world)
    hosted.open_issue("Rounding")
    stack.api.AddForge(forge=Forge(url=world.url, kind=world.forge.kind))
    chat = stack.api.CreateSession(harness=fake_agent.install(stack.api), folder=project.root).session
    stack.api.wait_turn(stack.api.SendPrompt(session_id=chat.id, text="Hello").turn)
    project.git(
        "config", "credential.helper", f"!touch {tmp_path}/ran; echo username={ME}; echo password={PASSWORD}; :"
    )
    with pytest.raises(TrussError, match=r"credential\.helper changed") as caught:
        stack.api.FindTickets(host_id=chat.host_id, folder=project.root)
    assert not (tmp_path / "ran").exists()

    accepting = caught.value.message.split("`")[-2]
    subprocess.run(accepting, shell=True, env=stack.env, check=True)
    (ticket,) = stack.api.FindTickets(host_id=chat.host_id, folder=project.root).tickets
    assert ticket.title == "Rounding"
