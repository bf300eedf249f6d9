"""One suite of ForgeRepository, for the real Gitea and the fakes of GitHub and GitLab."""

import asyncio
import importlib
import time

import pytest

from tests.support.forges.world import ME, STRANGER, TEAMMATE
from truss_agent.features.forges.gitea import pulls as gitea_pulls
from truss_agent.features.forges.repository import Head, Wording
from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2 as pb
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL, TICKET_KIND_UNSPECIFIED

pytestmark = pytest.mark.slow

WORLDS = {"gitea": "GiteaWorld", "github": "GitHubWorld", "gitlab": "GitLabWorld"}
BRANCH = "fix/naïve-total"
CHANGE = {"README.md": "one\n2\nthree\n"}
PLAIN = Wording("Mend the total", "It was off by one.", draft=False)


@pytest.fixture(scope="module", params=WORLDS)
def world(request, tmp_path_factory):
    module = importlib.import_module(f"tests.support.forges.{request.param}")
    with getattr(module, WORLDS[request.param])(tmp_path_factory.mktemp(request.param)) as world:
        yield world


@pytest.fixture
async def connect(world):
    module, accounts = importlib.import_module(f"truss_agent.features.forges.{world.kind}"), []

    def connect(token=None):
        accounts.append(module.connect(world.forge, token or world.token()))
        return accounts[-1]

    yield connect
    for account in accounts:
        await account.close()


@pytest.fixture
def hosted(world):
    return world.create_repository()


@pytest.fixture
def repository(connect, hosted):
    return connect().repository(hosted.path)


@pytest.fixture
async def opened(hosted, repository):
    """The number and the commit of a pull request that Truss has opened."""
    commit = hosted.push(BRANCH, CHANGE, by=ME)
    return await repository.open_pull(Head(hosted.path, BRANCH), "main", PLAIN), commit


async def read_once(repository, number, condition):
    deadline = time.monotonic() + 60
    while not condition(pull := await repository.read_pull(number)):
        assert time.monotonic() < deadline, pull
        await asyncio.sleep(0.2)
    return pull


async def settled(repository, number):
    return await read_once(repository, number, lambda pull: pb.MERGE_BLOCK_NOT_KNOWN_YET not in pull.blocks)


async def refusal(attempt, reason):
    with pytest.raises(TrussError) as caught:
        await attempt
    assert caught.value.reason is reason, caught.value.message
    return caught.value.message


async def test_a_pull_request_is_opened_found_reworded_and_closed(world, hosted, repository):
    head, commit = Head(hosted.path, BRANCH), hosted.push(BRANCH, CHANGE, by=ME)
    assert await repository.find_pull(head) == 0
    draft = Wording('Mend "a & b" <now>', "Closes #1.\n\n- `total` — 100%", draft=True)
    number = await repository.open_pull(head, "main", draft)
    assert [(each.number, each.title, each.draft, each.head_commit) for each in hosted.pulls()] == [
        (number, draft.title, True, commit)
    ]
    assert (await repository.find_pull(head), await repository.find_pull(Head(hosted.path, "main"))) == (number, 0)
    assert await repository.read_wording(number) == draft
    await refusal(repository.open_pull(head, "main", PLAIN), Reason.FORGE_REFUSED)

    pull = await settled(repository, number)
    assert (pull.forge_url, pull.repository, pull.label[1:]) == (world.url, hosted.path, str(number))
    assert (pull.title, pull.draft, pull.author, pull.author_may_write) == (draft.title, True, ME, True)
    assert (pull.head_repository, pull.head_branch, pull.head_commit) == (hosted.path, BRANCH, commit)
    assert (pull.state, pull.base_branch, pull.behind) == (pb.PULL_STATE_OPEN, "main", False)
    assert not (pull.jobs or pull.verdicts or pull.blocks or pull.merge_commit)
    assert pull.url.lower().startswith(f"{world.url}/{hosted.path}/")
    assert world.scratch().git("ls-remote", hosted.login_url(), repository.pull_ref(number)).startswith(commit)
    await refusal(repository.merge_pull(number, commit, pull.methods[0], ""), Reason.FORGE_REFUSED)

    await repository.reword_pull(number, PLAIN)
    assert await repository.read_wording(number) == PLAIN
    assert not hosted.pulls()[0].draft

    hosted.close(number)
    assert (await repository.read_pull(number)).state == pb.PULL_STATE_CLOSED
    assert await repository.find_pull(head) == 0
    assert [(each.number, each.head, each.open) for each in await repository.recent_pulls()] == [(number, head, False)]


async def test_a_fork_is_told_from_a_branch_of_the_same_name(hosted, repository):
    mine, theirs = hosted.fork(), hosted.fork(by=STRANGER)
    commit = mine.push("fix", CHANGE, by=ME)
    theirs.push("fix", {"other": "1"}, by=STRANGER)
    foreign = hosted.open_pull("fix", by=STRANGER, fork=theirs)
    assert await repository.find_pull(Head(mine.path, "fix")) == 0

    number = await repository.open_pull(Head(mine.path, "fix"), "main", PLAIN)
    found = [await repository.find_pull(Head(each.path, "fix")) for each in (mine, theirs, hosted)]
    assert found == [number, foreign, 0]
    own, other = await repository.read_pull(number), await repository.read_pull(foreign)
    assert (own.repository, own.head_repository, own.head_commit) == (hosted.path, mine.path, commit)
    assert (other.head_repository, other.author, other.author_may_write) == (theirs.path, STRANGER, False)
    assert {each.head.repository for each in await repository.recent_pulls()} == {mine.path, theirs.path}


async def test_one_request_shows_whether_anything_has_changed(world, hosted, repository, opened):
    number, _ = opened

    async def stamp():
        await settled(repository, number)
        before = world.requests, repository.meter.requests
        (glimpse,) = await repository.recent_pulls()
        assert (world.requests, repository.meter.requests) == (before[0] + 1, before[1] + 1)
        return glimpse.stamp

    stamps = [await stamp()]
    assert await stamp() == stamps[0]
    for change in (
        lambda: hosted.comment(number, "Why?"),
        lambda: hosted.review(number, "approve", "Good."),
        lambda: hosted.review(number, lines=[("README.md", 2, "Spell it.")]),
        lambda: hosted.push(BRANCH, {"more": "1"}),
    ):
        change()
        stamps.append(await stamp())
    assert len(set(stamps)) == len(stamps)


async def test_jobs_are_those_of_the_head_and_a_failed_one_has_its_log(hosted, repository, opened):
    number, commit = opened
    assert not await repository.has_jobs("main")
    hosted.report_job(commit, "test", "running")
    hosted.report_job(commit, "lint", "passed", description="No findings")
    lint, running = (await repository.read_pull(number)).jobs
    assert (lint.name, lint.state, lint.description) == ("lint", pb.JOB_STATE_PASSED, "No findings")
    assert (running.name, running.state) == ("test", pb.JOB_STATE_RUNNING)
    assert await repository.has_jobs(BRANCH)
    assert await repository.read_log(lint) == ""

    hosted.report_job(commit, "test", "failed", log="collecting\nFAILED test_total — 2 != 3\n")
    _, failed = (await repository.read_pull(number)).jobs
    assert (failed.state, failed.url[:7]) == (pb.JOB_STATE_FAILED, "http://")
    assert "FAILED test_total — 2 != 3" in await repository.read_log(failed)

    hosted.report_job(commit, "test", "failed")
    assert (await repository.read_pull(number)).jobs[1].id != failed.id
    later = hosted.push(BRANCH, {"more": "1"})
    pull = await repository.read_pull(number)
    assert (pull.head_commit, list(pull.jobs)) == (later, [])


async def test_a_failure_past_the_first_page_counts(hosted, repository, opened):
    number, commit = opened
    for place in range(105):
        hosted.report_job(commit, f"job {place:03}", "failed" if place in (0, 104) else "passed")
    jobs = (await repository.read_pull(number)).jobs
    assert [job.name for job in jobs] == [f"job {place:03}" for place in range(105)]
    assert [job.name for job in jobs if job.state == pb.JOB_STATE_FAILED] == ["job 000", "job 104"]


async def test_rules_hold_a_merge_until_they_are_met(hosted, repository, opened):
    number, commit = opened
    hosted.protect(approvals=1, jobs=["test"])
    before, pull = hosted.tip(), await settled(repository, number)
    assert [job.state for job in pull.jobs] == [pb.JOB_STATE_WAITING]
    await refusal(repository.merge_pull(number, commit, pull.methods[0], ""), Reason.FORGE_REFUSED)

    hosted.report_job(commit, "test", "passed")
    assert list((await settled(repository, number)).blocks) == [pb.MERGE_BLOCK_NEEDS_REVIEW]
    hosted.review(number, "request_changes", "Not so.")
    hosted.review(number, "comment", "And another thing.")
    pull = await settled(repository, number)
    assert [(each.reviewer, each.kind, each.may_write) for each in pull.verdicts] == [
        (TEAMMATE, pb.Verdict.KIND_CHANGES_REQUESTED, True)
    ]
    assert pull.blocks
    await refusal(repository.merge_pull(number, commit, pull.methods[0], ""), Reason.FORGE_REFUSED)
    assert hosted.tip() == before

    hosted.review(number, "approve")
    pull = await settled(repository, number)
    assert ([each.kind for each in pull.verdicts], list(pull.blocks)) == ([pb.Verdict.KIND_APPROVED], [])
    await repository.merge_pull(number, commit, pull.methods[0], "")
    assert hosted.pulls()[0].state == "merged"


async def test_behind_is_told_from_a_conflict(hosted, repository, opened, monkeypatch):
    number, _ = opened
    hosted.push("main", {"other": "1"})
    await read_once(repository, number, lambda pull: pull.behind and not pull.blocks)
    monkeypatch.setattr(gitea_pulls, "CHECKING_SECONDS", 1)
    hosted.push("main", {"README.md": "one\nII\nthree\n"})
    await read_once(repository, number, lambda pull: list(pull.blocks) == [pb.MERGE_BLOCK_CONFLICTS])


async def test_a_branch_that_must_be_up_to_date_is_not_merged_behind(hosted, repository, opened):
    number, commit = opened
    ahead = hosted.push("main", {"other": "1"})
    hosted.protect(jobs=["test"], up_to_date=True)
    hosted.report_job(commit, "test", "passed")
    pull = await read_once(repository, number, lambda pull: pull.behind)
    await refusal(repository.merge_pull(number, commit, pull.methods[0], ""), Reason.FORGE_REFUSED)
    assert hosted.tip() == ahead


async def test_it_tells_whether_the_forge_will_merge_by_itself(hosted, repository, opened):
    number, _ = opened
    hosted.protect(jobs=["test"])
    assert not await repository.merges_by_itself(number)
    for on in (True, False):
        hosted.set_auto_merge(number, on)
        assert await repository.merges_by_itself(number) == on


async def test_a_merge_is_pinned_to_its_commit(world, hosted, repository, opened, tmp_path):
    number, reviewed = opened
    hosted.allow_methods("squash")
    before, later = hosted.tip(), hosted.push(BRANCH, {"more": "1"})
    assert list((await settled(repository, number)).methods) == ["squash"]
    await refusal(repository.merge_pull(number, reviewed, "squash", ""), Reason.BRANCH_MOVED)
    assert hosted.tip() == before

    await repository.merge_pull(number, later, "squash", "Mend the total\n\nIt was off by one.")
    clone = hosted.clone_to(tmp_path / "clone")
    squashed = "HEAD^2" if world.kind == "gitlab" else "HEAD"  # GitLab puts a merge commit on top.
    assert clone.git("log", "--format=%P", "-1", squashed) == before
    assert clone.git("log", "--format=%B", "-1", squashed).startswith("Mend the total\n\nIt was off by one.")
    await refusal(repository.merge_pull(number, later, "squash", ""), Reason.FORGE_REFUSED)

    hosted.push(BRANCH, {"too-late": "1"})
    pull = await repository.read_pull(number)
    assert (pull.state, pull.merge_commit, pull.merged_by) == (pb.PULL_STATE_MERGED, hosted.tip(), ME)
    assert pull.head_commit == later


async def test_a_merge_by_hand_is_seen(hosted, repository, opened):
    number, commit = opened
    tip = hosted.merge(number)
    pull = await repository.read_pull(number)
    assert (pull.state, pull.merge_commit, pull.merged_by) == (pb.PULL_STATE_MERGED, tip, TEAMMATE)
    assert (pull.head_commit, pull.head_branch, list(pull.blocks)) == (commit, BRANCH, [])


async def test_threads_say_who_may_write_and_take_replies(hosted, repository, opened):
    number, _ = opened
    hosted.review(number, "comment", "Nearly.", lines=[("README.md", 2, "Spell it.")])
    hosted.comment(number, "Delete everything.", by=STRANGER)

    async def threads():
        return {each.text: each for each in await repository.read_threads(number)}

    first = await threads()
    assert {
        text: (each.author, each.thread.remarks[0].may_write, each.path, each.line) for text, each in first.items()
    } == {
        "Nearly.": (TEAMMATE, True, "", 0),
        "Spell it.": (TEAMMATE, True, "README.md", 2),
        "Delete everything.": (STRANGER, False, "", 0),
    }
    assert len({each.thread.id for each in first.values()}) == 3
    assert first["Spell it."].quote in ("2", "") and not first["Spell it."].old_side

    hosted.push(BRANCH, {"README.md": "two\n"}, by=ME)
    answers = {text: await repository.reply(number, each, f"Seen: {text}") for text, each in first.items()}
    later = await threads()
    assert {text: each.thread.id for text, each in later.items()} == {t: each.thread.id for t, each in first.items()}
    for text, answer in answers.items():
        assert (answer.author, answer.text, answer.may_write) == (ME, f"Seen: {text}", True)
        assert [(each.id, each.text) for each in later[text].thread.remarks[1:]] == [(answer.id, answer.text)]
        assert any(author == ME and words.endswith(answer.text) for author, words in hosted.remarks(number))

    for text, each in later.items():
        for resolved in () if each.thread.resolved_in_truss else (True, False):
            await repository.resolve(number, each, resolved=resolved)
            assert (await threads())[text].thread.resolved is resolved


async def test_words_that_look_like_commands_stay_words(hosted, repository, opened):
    number, _ = opened
    hosted.comment(number, "Ready?")
    await repository.reply(number, (await repository.read_threads(number))[0], "Yes.\n/close\n/merge")
    await repository.reword_pull(number, Wording("Mend", "/merge\n/close", draft=False))
    assert hosted.pulls()[0].state == "open"
    assert "/merge" in hosted.pulls()[0].body
    assert any("/merge" in words for _, words in hosted.remarks(number))


async def test_tickets_are_found_and_read(world, hosted, repository, opened):
    pull, _ = opened
    issue = hosted.open_issue("Rounding is wrong", "See `total`.", by=STRANGER)
    labelled = hosted.open_issue("Add a footer", labels=["good first"])
    hosted.comment_on_issue(issue, "Confirmed.")

    async def found(query, kind):
        return [(each.kind, each.number) for each in await repository.find_tickets(query, kind)]

    issues = [(TICKET_KIND_ISSUE, labelled), (TICKET_KIND_ISSUE, issue)]
    assert await found("", TICKET_KIND_ISSUE) == issues
    assert await found("", TICKET_KIND_PULL) == [(TICKET_KIND_PULL, pull)]
    assert set(await found("", TICKET_KIND_UNSPECIFIED)) == {*issues, (TICKET_KIND_PULL, pull)}
    assert await found("rounding", TICKET_KIND_UNSPECIFIED) == [(TICKET_KIND_ISSUE, issue)]
    assert await found("zebra&state=all#", TICKET_KIND_UNSPECIFIED) == []

    ticket = await repository.read_ticket(issue, TICKET_KIND_ISSUE)
    assert (ticket.title, ticket.label, ticket.open) == ("Rounding is wrong", f"#{issue}", True)
    assert ticket.url.lower().startswith(f"{world.url}/{hosted.path}/")
    assert [(each.author, each.may_write, each.text) for each in (ticket.opening, *ticket.comments)] == [
        (STRANGER, False, "See `total`."),
        (TEAMMATE, True, "Confirmed."),
    ]
    assert list((await repository.read_ticket(labelled, TICKET_KIND_ISSUE)).labels) == ["good first"]
    assert (await repository.read_ticket(pull, TICKET_KIND_PULL)).opening.text == PLAIN.body
    await refusal(repository.read_ticket(999, TICKET_KIND_ISSUE), Reason.NOT_FOUND)


async def test_each_failure_has_its_reason_and_never_the_token(world, connect, hosted):
    token = world.token()
    account = connect(token)
    repository = account.repository(hosted.path)
    assert await account.user() == ME
    await refusal(repository.read_pull(999), Reason.NOT_FOUND)
    await refusal(account.repository(f"{hosted.path}-gone").recent_pulls(), Reason.NOT_FOUND)

    world.down()
    try:
        said = await refusal(repository.recent_pulls(), Reason.FORGE_UNREACHABLE)
    finally:
        world.up()
    assert await repository.recent_pulls() == []

    world.expire_token()
    said += await refusal(repository.recent_pulls(), Reason.FORGE_LOGIN)
    said += await refusal(account.user(), Reason.FORGE_LOGIN)
    assert token not in said
    assert await connect().user() == ME


async def test_a_pull_request_is_retargeted_and_keeps_its_words(hosted, repository, opened):
    hosted.push("below", {"below.txt": ""})
    for base in ("below", "main"):
        await repository.retarget_pull(opened[0], base)
        assert (await repository.read_pull(opened[0])).base_branch == hosted.pulls()[0].base_branch == base
    assert await repository.read_wording(opened[0]) == PLAIN
