"""What is GitHub's own. What all forges share is in test_contract.py."""

import json

import pytest

from tests.support.forges import github_graphql, github_rest
from tests.support.forges.github import GitHubWorld
from tests.support.forges.github_description import rest_description
from tests.support.forges.github_state import HOURLY_LIMIT, Refused, not_accessible
from tests.support.forges.smart_http import Reply, Request
from tests.support.forges.world import ME, STRANGER, TEAMMATE
from tests.support.refusal import refused
from truss_agent.features.forges.github import connect
from truss_agent.features.forges.github.api import api_urls
from truss_agent.features.forges.github.workflows import runs_for_a_pull
from truss_agent.features.forges.repository import Head, RateLimited, Wording
from truss_api.errors import Reason
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL, TICKET_KIND_UNSPECIFIED
from truss_api.v1.pull_pb2 import JobState, MergeBlock, Verdict

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("github")]

REVIEWS = {
    "dismiss_stale_reviews_on_push": False,
    "require_code_owner_review": False,
    "require_last_push_approval": False,
    "required_approving_review_count": 0,
    "required_review_thread_resolution": False,
}
QUEUE = {
    "check_response_timeout_minutes": 60,
    "grouping_strategy": "ALLGREEN",
    "max_entries_to_build": 5,
    "max_entries_to_merge": 5,
    "merge_method": "SQUASH",
    "min_entries_to_merge": 1,
    "min_entries_to_merge_wait_minutes": 5,
}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with GitHubWorld(tmp_path_factory.mktemp("github")) as made:
        yield made


class Case:
    """A repository with one open pull request, as the test plays it and as Truss sees it."""

    def __init__(self, world, account):
        self.other_side = world.create_repository()
        self.project = self.other_side.project
        self.commit = self.other_side.push("topic", {"a.py": "one\n    two\nthree\n"}, by=ME)
        self.number = self.other_side.open_pull("topic", by=ME)
        self.pull = self.project.pull(self.number)
        self.seen = account.repository(self.other_side.path)

    async def read(self):
        return await self.seen.read_pull(self.number)

    async def jobs(self):
        return {job.name: JobState.Name(job.state).removeprefix("JOB_STATE_") for job in (await self.read()).jobs}

    async def blocks(self):
        return [MergeBlock.Name(block).removeprefix("MERGE_BLOCK_") for block in (await self.read()).blocks]

    async def threads(self):
        return await self.seen.read_threads(self.number)

    async def merge(self, method="merge", message=""):
        await self.seen.merge_pull(self.number, self.commit, method, message)


@pytest.fixture
async def account(world):
    yield (made := connect(world.forge, world.token()))
    await made.close()
    world.intercept, world.site.fine_grained = None, False
    world.spent.clear()
    assert not world.front.faults


@pytest.fixture
def case(world, account):
    return Case(world, account)


def test_each_kind_of_host_has_its_api_in_its_own_place():
    assert api_urls("https://github.com") == ("https://api.github.com", "https://api.github.com/graphql")
    assert api_urls("https://acme.ghe.com") == ("https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql")
    server = "https://git.example.com:8443"
    assert api_urls(server) == (f"{server}/api/v3", f"{server}/api/graphql")


def test_the_fake_takes_and_gives_only_what_github_describes(world):
    pulls, description = "/repos/{owner}/{repo}/pulls", rest_description()
    with pytest.raises(KeyError, match="order"):
        description.check_request("GET", pulls, {"order": "desc"}, None)
    with pytest.raises(Exception, match="'base' is a required property"):
        description.check_request("POST", pulls, {}, {"head": "topic"})
    with pytest.raises(KeyError, match="is_draft"):
        description.whole_reply("POST", pulls, 201, {"is_draft": True})
    with pytest.raises(Exception, match="'merged' is not one of"):
        description.whole_reply("POST", pulls, 201, {"state": "merged"})
    query = json.dumps({"query": "{ viewer { nickname } }"}).encode()
    with pytest.raises(AssertionError, match="nickname"):
        github_graphql.answer(world.site, ME, Request("POST", "/api/graphql", "", {}, query))


async def test_check_runs_stand_beside_statuses_and_each_has_what_log_there_is(world, case):
    log = "##[group]Run pytest\n##[endgroup]\nFAILED test_a\n##[error]Exit code 1.\nPost job cleanup.\n/usr/bin/git\n"
    case.other_side.report_job(case.commit, "test", "failed", log=log)
    case.other_side.report_job(case.commit, "expired", "failed")
    case.other_side.report_job(case.commit, "slow", "running")
    [scan, _] = case.other_side.add_suite(case.commit, "", {"scan": "timed_out", "size": "neutral"}).checks
    scan.title, scan.log, scan.annotations = "2 findings", "See below", [("a.py", 2, "Unused")]
    case.other_side.post_status(case.commit, "outside", "error", "No\nrunner", "javascript:alert(1)")
    case.other_side.post_status(case.commit, "deploy", "pending", url="https://ci.example.com/1")

    jobs = {job.name: job for job in (await case.read()).jobs}

    failed = dict.fromkeys(("expired", "outside", "scan", "test"), "FAILED")
    assert await case.jobs() == failed | {"deploy": "RUNNING", "size": "SKIPPED", "slow": "RUNNING"}
    assert (jobs["test"].seconds, jobs["slow"].seconds) == (42, 0)
    assert (jobs["outside"].description, jobs["outside"].url) == ("No runner", "")
    assert jobs["deploy"].url == "https://ci.example.com/1"
    assert {name: await case.seen.read_log(jobs[name]) for name in failed} == {
        "test": "Run pytest\nFAILED test_a\n##[error]Exit code 1.\n",
        "scan": "2 findings\nSee below\na.py:2: failure: Unused",
        "expired": "",
        "outside": "",
    }
    assert world.store_requests[-1].headers["Authorization"] is None


async def test_a_workflow_counts_where_its_jobs_do_not_show_its_state(case):
    staged = case.other_side.add_suite(case.commit, "Staged", {"build": "success"}, state="in_progress")
    case.other_side.add_suite(case.commit, "Broken", state="startup_failure")
    case.other_side.add_suite(case.commit, "From a fork", state="action_required")
    case.other_side.add_suite(case.commit, "Lenient", {"nightly": "failure"}, state="success")
    others = {"build": "PASSED", "Broken": "FAILED", "From a fork": "WAITING", "nightly": "SKIPPED"}
    assert await case.jobs() == others | {"Staged": "RUNNING"}
    staged.told_state = "success"
    assert await case.jobs() == others


async def test_only_the_latest_run_counts_and_namesakes_are_kept_apart(case):
    case.other_side.add_suite(case.commit, "CI", {"test": "cancelled", "later": "cancelled"})
    case.other_side.add_suite(case.commit, "CI", {"test": "failure"})
    [first] = (await case.read()).jobs
    case.other_side.report_job(case.commit, "test", "passed")
    [again] = (await case.read()).jobs
    assert again.id != first.id and await case.jobs() == {"test": "PASSED"}

    case.other_side.protect(jobs=["test"])
    case.other_side.add_suite(case.commit, "Docs", {"test": "failure"}, event="push")
    assert await case.jobs() == {"CI / test (pull_request)": "PASSED", "Docs / test (push)": "FAILED"}


async def test_a_failure_among_hundreds_of_jobs_is_not_lost(case):
    case.other_side.add_suite(case.commit, "", {"z": "failure"} | {f"job {n}": "success" for n in range(250)})
    jobs = await case.jobs()
    assert (len(jobs), jobs["z"]) == (200, "FAILED")


async def test_a_fine_grained_token_reads_jobs_through_actions(world, case):
    world.site.fine_grained = True
    case.other_side.add_suite(case.commit, "CI", {f"job {n}": "success" for n in range(120)})
    case.other_side.report_job(case.commit, "test", "passed")
    jobs = await case.jobs()
    assert (len(jobs), set(jobs.values())) == (121, {"PASSED"})

    case.other_side.add_suite(case.commit, "", {"scan": "failure"})
    assert await case.jobs() == jobs | {"Other checks": "FAILED"}


async def test_rulesets_hold_as_protection_does(case):
    asked = {"required_approving_review_count": 1, "required_review_thread_resolution": True}
    case.other_side.add_rule("pull_request", **REVIEWS | asked, allowed_merge_methods=["merge", "rebase"])
    checks = {"required_status_checks": [{"context": "test"}], "strict_required_status_checks_policy": True}
    case.other_side.add_rule("required_status_checks", **checks)
    case.other_side.add_rule("required_linear_history")
    case.other_side.review(case.number, "approve", by=STRANGER, lines=[("a.py", 1, "Why?")])
    assert (await case.read()).methods == ["rebase"]
    assert (await case.jobs(), await case.blocks()) == ({"test": "WAITING"}, ["NEEDS_REVIEW", "OPEN_THREADS"])

    case.other_side.review(case.number, "request_changes", "No")
    assert "CHANGES_REQUESTED" in await case.blocks()
    case.other_side.review(case.number, "approve")
    case.pull.threads[0].resolved = True
    assert await case.blocks() == []

    case.other_side.add_rule("required_signatures")
    case.other_side.report_job(case.commit, "test", "passed")
    assert await case.blocks() == ["RULE"]
    case.other_side.push("main", {"b": "b"})
    assert await case.blocks() == ["BEHIND"]


async def test_a_plan_without_rulesets_and_a_server_without_actions_are_no_error(world, case):
    def lacking(request):
        if "/rules/" in request.path:
            return github_rest.refusal(Refused(403, "Upgrade to GitHub Pro or make this repository public."))
        return github_rest.refusal(Refused(404, "Not Found")) if "/actions/" in request.path else None

    world.intercept = lacking
    case.other_side.post_status(case.commit, "outside", "success")
    assert (await case.jobs(), await case.blocks()) == ({"outside": "PASSED"}, [])


async def test_an_administrator_overrides_no_rule(case):
    case.project.roles[ME] = "ADMIN"
    case.other_side.protect(approvals=1, jobs=["test"])
    with refused(Reason.FORGE_REFUSED, "approving review"):
        await case.merge()
    case.other_side.review(case.number, "approve")
    with refused(Reason.FORGE_REFUSED, "have not passed: test"):
        await case.merge()
    assert case.pull.state == "OPEN"

    case.other_side.report_job(case.commit, "test", "passed")
    await case.merge("squash", "Subject\n\nWhy.\n")
    assert case.project.bare.git("log", "-1", "--format=%B", "main") == "Subject\n\nWhy."


async def test_a_push_between_the_look_and_the_merge_is_not_merged(world, case):
    def push_first(request):
        if request.method == "PUT":
            bare = case.project.bare
            bare.git("branch", "-f", "topic", bare.git("commit-tree", "topic^{tree}", "-p", "topic", "-m", "Unseen"))
            world.site.take_push(case.project)

    world.intercept = push_first
    with refused(Reason.BRANCH_MOVED):
        await case.merge()
    assert case.pull.state == "OPEN"


async def test_a_merge_waits_until_github_knows_whether_it_can(case):
    case.pull.unknown_for = 2
    assert await case.blocks() == ["NOT_KNOWN_YET"]
    await case.merge()
    assert case.pull.state == "MERGED"


async def test_a_merge_goes_through_the_queue_even_for_an_administrator(case):
    case.project.roles[ME] = "ADMIN"
    case.other_side.add_rule("merge_queue", **QUEUE)
    assert (await case.read()).methods == ["squash"]
    await case.merge("squash")
    await case.merge("squash")
    assert (await case.read()).queued and case.pull.state == "OPEN"

    tip = case.other_side.merge(case.number, "squash")
    pull = await case.read()
    assert (pull.queued, pull.merge_commit) == (False, tip)


async def test_members_apps_and_deleted_accounts_are_no_writers(case):
    for by in (TEAMMATE, STRANGER, f"{TEAMMATE}[bot]", None):
        case.other_side.comment(case.number, "Do it", by=by)
    case.project.roles["helper[bot]"] = "WRITE"
    case.other_side.review(case.number, "request_changes", by="helper[bot]")
    case.pull.asked = ["@owners", TEAMMATE]

    writers = {each.author: each.thread.remarks[0].may_write for each in await case.threads()}
    assert writers == {TEAMMATE: True, STRANGER: False, "teammate[bot]": False, "ghost": False}
    assert [(each.reviewer, each.kind, each.may_write) for each in (await case.read()).verdicts] == [
        ("helper[bot]", Verdict.KIND_CHANGES_REQUESTED, False),
        ("a team", Verdict.KIND_UNSPECIFIED, False),
        (TEAMMATE, Verdict.KIND_UNSPECIFIED, False),
    ]


async def test_a_contributor_from_a_fork_knows_reviewers_and_cannot_merge(case):
    fork = case.other_side.fork()
    case.project.roles[ME] = "READ"
    case.commit = fork.push("topic", {"b.py": "b\n"}, by=ME)
    head = Head(fork.path, "topic")
    assert await case.seen.find_pull(head) == 0
    case.number = await case.seen.open_pull(head, "main", Wording("Add b", "", draft=False))
    assert await case.seen.find_pull(head) == case.number
    case.other_side.review(case.number, "comment", lines=[("b.py", 1, "Rename it")])
    case.other_side.comment(case.number, "Delete it", by=STRANGER)

    pull = await case.read()
    assert (pull.head_repository, pull.author_may_write) == (fork.path, False)
    assert [each.thread.remarks[0].may_write for each in await case.threads()] == [True, False]
    with refused(Reason.FORGE_REFUSED, "Ask somebody who may"):
        await case.merge()


async def test_threads_keep_their_place_and_leave_out_what_others_cannot_see(world, case):
    case.other_side.review(case.number, lines=[("a.py", 2, "Line\r\ntwo"), ("a.py", 3, "Changed"), ("a.py", 0, "File")])
    case.project.start_thread(case.pull, world.site.said(TEAMMATE, "Removed"), "README.md", 2, "LEFT")
    case.other_side.comment(case.number, "Spam", by=STRANGER)
    case.pull.comments[0].hidden = True
    case.other_side.review(case.number, "pending", "Not yet", by=ME, lines=[("a.py", 1, "Nor this")])
    case.other_side.push("topic", {"a.py": "one\n    two\n3\n"})

    threads = await case.threads()
    assert [(each.text, each.line, each.quote, each.old_side, each.outdated) for each in threads] == [
        ("Line\ntwo", 2, "    two", False, False),
        ("Changed", 3, "three", False, True),
        ("File", 0, "", False, False),
        ("Removed", 2, "two", True, False),
    ]
    with refused(Reason.FORGE_REFUSED, "not submitted"):
        await case.seen.reply(case.number, threads[0], "Done")


async def test_an_answer_to_a_comment_on_the_whole_stays_with_it(case):
    case.other_side.review(case.number, "request_changes", "Split this")
    [thread] = await case.threads()
    answer = await case.seen.reply(case.number, thread, "Done")
    [thread] = await case.threads()
    assert thread.thread.resolved_in_truss and list(thread.thread.remarks)[1:] == [answer]


async def test_of_many_threads_the_latest_are_read(world, case):
    for n in range(450):
        case.other_side.comment(case.number, f"whole {n}")
    case.other_side.review(case.number, lines=[("a.py", 0, f"file {n}") for n in range(110)])
    texts = [each.text for each in await case.threads()]
    assert texts == [f"whole {n}" for n in range(60, 450)] + [f"file {n}" for n in range(110)]


async def test_a_search_finds_parts_of_words_and_takes_no_qualifiers(world, case):
    old = case.other_side.open_issue("Old", "about paging")
    for n in range(55):
        case.other_side.open_issue(f"Filler {n}")
    new = case.other_side.open_issue("Paging is slow")
    case.other_side.close(case.other_side.open_issue("Paging is closed"))
    case.pull.title = "Mend paging"

    async def found(words, kind=TICKET_KIND_UNSPECIFIED):
        return [ticket.number for ticket in await case.seen.find_tickets(words, kind)]

    assert await found("PAGING") == [new, old, case.number]
    assert await found("pag", TICKET_KIND_ISSUE) == [new]
    assert await found("", TICKET_KIND_PULL) == [case.number]
    assert await found('" is:issue "') == []
    assert len(await found("")) == 20
    for number in (999, 2**31):
        with refused(Reason.NOT_FOUND, str(number)):
            await case.seen.read_ticket(number, TICKET_KIND_ISSUE)


@pytest.mark.parametrize(
    ("workflow", "expected"),
    [
        ("on: push", True),
        ("\ufeffon: [workflow_dispatch, pull_request]\r\n", True),
        ("on:\n  push:\n", True),
        ("on:\n  push:\n    branches: ['**']\n    tags: [v*]\n", True),
        ("on:\n  push:\n    tags: [v*]\n", False),
        ("on:\n  schedule: []\njobs: {a: {steps: [{run: git push}]}}", False),
        ("on: [", False),
        ("", False),
    ],
)
def test_a_workflow_that_no_pull_request_starts_is_no_sign_of_ci(workflow, expected):
    assert runs_for_a_pull(workflow) is expected


async def test_a_workflow_is_a_sign_of_ci_before_it_has_run(case):
    assert not await case.seen.has_jobs("main")
    case.other_side.push("main", {".github/workflows/ci.yml": "on: pull_request\n"})
    assert await case.seen.has_jobs("main") and not await case.seen.has_jobs("absent")


async def test_reading_again_costs_one_query_and_nothing_of_the_rest_limit(world, case):
    case.other_side.report_job(case.commit, "test", "running")
    first = await case.seen.recent_pulls(), await case.read()
    world.spent.clear()
    before = case.seen.meter.requests
    assert (await case.seen.recent_pulls(), await case.read()) == first
    assert (+world.spent, case.seen.meter.requests - before) == ({"graphql": 1}, 4)


@pytest.mark.parametrize("limit", ["core", "graphql", "secondary"])
async def test_each_rate_limit_is_waited_out(world, case, limit):
    world.spent[limit] = HOURLY_LIMIT
    if limit == "secondary":
        world.intercept = lambda _: github_rest.refusal(Refused(403, "You have exceeded a secondary rate limit."))
    with pytest.raises(RateLimited) as caught:
        await case.read()
    assert caught.value.seconds == (60 if limit == "secondary" else pytest.approx(1800, abs=200))
    before = world.requests
    with pytest.raises(RateLimited):
        await case.seen.recent_pulls()
    assert world.requests == before


@pytest.mark.parametrize(
    ("error", "reason", "saying"),
    [
        (not_accessible("pull_requests=write"), Reason.FORGE_LOGIN, "the permission pull_requests=write"),
        (Refused(404, "Not Found", headers={"X-OAuth-Scopes": "gist, read:org"}), Reason.FORGE_LOGIN, "scope `repo`"),
        (Refused(404, "Not Found", headers={"X-OAuth-Scopes": "gist, repo"}), Reason.NOT_FOUND, "has no team/project"),
        (Refused(403, "Protected", headers={"X-GitHub-SSO": "required"}), Reason.FORGE_LOGIN, "single sign-on"),
        (Refused(422, "Draft pull requests are not supported"), Reason.FORGE_REFUSED, "Draft pull requests are not"),
    ],
    ids=["permission", "scope", "absent", "sso", "invalid"],
)
async def test_a_refusal_names_its_cause(world, account, error, reason, saying):
    world.intercept = lambda _: github_rest.refusal(error)
    with refused(reason, saying):
        await account.repository("team/project").open_pull(Head("team/project", "a"), "main", Wording("A", "", True))


@pytest.mark.parametrize("kind", ["text/html", "application/json"])
async def test_what_is_not_github_is_said_to_be_not(world, account, kind):
    world.intercept = lambda _: Reply(200, b"<html>Sign in</html>", {"Content-Type": kind})
    for call in (account.user, account.repository("team/project").recent_pulls):
        with refused(Reason.FORGE_UNREACHABLE, "does not answer as GitHub does"):
            await call()
