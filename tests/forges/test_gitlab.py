"""What is particular to GitLab. test_contract.py has what all forges share."""

import re
from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forges.gitlab import GitLabWorld
from tests.support.forges.gitlab_api import json_reply
from tests.support.forges.gitlab_model import Job, Note
from tests.support.forges.smart_http import Listener, Reply
from tests.support.forges.world import ME, STRANGER, TEAMMATE
from truss_agent.features.forges.gitlab import connect
from truss_agent.features.forges.gitlab.wording import as_text
from truss_agent.features.forges.repository import Head, RateLimited, Wording
from truss_agent.features.pulls.pace import Pace
from truss_agent.features.pulls.reading import Reader
from truss_agent.features.pulls.tracked import Tracked
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL, TICKET_KIND_UNSPECIFIED
from truss_api.v1.pull_pb2 import PULL_STATE_MERGED, JobState, MergeBlock, Verdict
from truss_link.pulls_pb2 import Followed

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with GitLabWorld(tmp_path_factory.mktemp("gitlab"), sub_path="/code") as world:
        yield world


class Scene:
    """A project in a nested group, whose branch `fix/a.b` is merge request 1."""

    def __init__(self, world, account):
        self.other_side = world.create_repository()
        self.project = self.other_side.project
        self.commit = self.other_side.push("fix/a.b", {"README.md": "one\n2\nthree\n"})
        self.request = self.other_side.request(self.other_side.open_pull("fix/a.b", by=ME))
        self.repository = account.repository(self.other_side.path)

    def pipeline(self, *jobs, **options):
        return self.project.add_pipeline(self.commit, "fix/a.b", *jobs, **options)

    async def pull(self):
        return await self.repository.read_pull(1)

    async def jobs(self):
        return {job.name: JobState.Name(job.state).removeprefix("JOB_STATE_") for job in (await self.pull()).jobs}

    async def blocks(self):
        return {MergeBlock.Name(block).removeprefix("MERGE_BLOCK_") for block in (await self.pull()).blocks}

    async def log(self, name):
        return await self.repository.read_log(next(job for job in (await self.pull()).jobs if job.name == name))


@pytest.fixture
async def scene(world):
    account = connect(world.forge, world.token())
    yield Scene(world, account)
    world.intercept = lambda request: None
    await account.close()


async def refusal(call):
    with pytest.raises(TrussError) as caught:
        await call
    return caught.value


async def test_quick_actions_stay_text(scene):
    body = "/merge\n\nSee:\r\n/Close now\n/app\rrove\n\n```\n/usr/bin/env\n```\n/merge"
    await scene.repository.reword_pull(1, Wording("Fix", body, draft=False))
    scene.other_side.comment(1, "Why?")
    (thread,) = await scene.repository.read_threads(1)
    await scene.repository.reply(1, thread, "  \n/merge")

    assert scene.request.quick_actions == []
    assert scene.request.description == "\\/merge\n\nSee:\n /Close now\n /approve\n\n```\n/usr/bin/env\n```\n /merge"
    assert scene.other_side.remarks(1)[-1] == (ME, "\\/merge")
    assert (await scene.repository.read_wording(1)).body == body.replace("\r", "")

    scene.request.without_quick_actions(body)
    assert scene.request.quick_actions == ["merge", "close", "approve", "merge"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["/", "merge", "/merge", "\n", "\r", " ", "\t", "\\", "\0", "`", "x"])).map("".join))
def test_no_text_leaves_a_quick_action(text):
    sent = as_text(text)
    assert not re.search(r"^/merge(\s|$)", sent.replace("\r", "").replace("\0", "").strip(), re.MULTILINE)
    assert sent.count("merge") >= text.count("merge")
    assert as_text(sent) == sent


@slow
async def test_a_draft_is_marked_once_in_a_title_that_fits(scene):
    await scene.repository.reword_pull(1, Wording("[Draft] two\nlines", "", draft=True))
    assert scene.request.title == "Draft: two lines"
    assert await scene.repository.read_wording(1) == Wording("two lines", "", draft=True)
    await scene.repository.reword_pull(1, Wording("x" * 255, "", draft=True))
    assert (len(scene.request.title), scene.request.draft) == (255, True)


async def test_an_earlier_commits_pipeline_is_not_the_heads(scene):
    scene.pipeline(Job("test", "success"))
    assert await scene.jobs() == {"test": "PASSED"}
    scene.other_side.push("fix/a.b", {"more": "1"})
    assert scene.request.head_pipeline.status == "success"
    assert await scene.jobs() == {}
    scene.other_side.protect(jobs=["test"])
    assert await scene.jobs() == {"pipeline": "WAITING"}


@slow
@pytest.mark.parametrize("kind", ["merge", "train"])
async def test_a_pipeline_on_a_merged_result_counts_until_the_next_push(scene, kind):
    parents = ["-p", "main", "-p", scene.commit] if kind == "merge" else ["-p", "main"]
    result = scene.project.bare.git("commit-tree", f"{scene.commit}^{{tree}}", *parents, "-m", "Result")
    scene.project.add_pipeline(result, f"refs/merge-requests/1/{kind}", Job("test", "failed"), source_sha=scene.commit)
    assert await scene.jobs() == {"test": "FAILED"}
    scene.other_side.push("fix/a.b", {"more": "1"})
    assert await scene.jobs() == {}


@slow
async def test_jobs_of_every_kind(scene):
    child = scene.pipeline(Job("unit", "failed", log="boom"), is_child=True)
    optional = scene.pipeline(Job("unit", "failed"), is_child=True)
    elsewhere = scene.other_side.fork().project.add_pipeline("0" * 40, "main", Job("deploy", "running"))
    scene.pipeline(
        Job("lint", "failed", allow_failure=True),
        Job("stopped", "canceled"),
        Job("late", "failed", failure_reason="job_execution_timeout"),
        Job("release", "manual", allow_failure=True),
        Job("queued", "pending"),
        Job("jenkins", "success", "outside", description="Built"),
        Job("app", "success", "bridge", downstream=child),
        Job("nightly", "failed", "bridge", downstream=optional, allow_failure=True),
        Job("site", "success", "bridge", downstream=elsewhere),
        Job("unstarted", "created", "bridge"),
        *(Job(f"shard {number}", "success") for number in range(120)),
    )
    jobs = await scene.jobs()
    assert [jobs.pop(f"shard {number}") for number in range(120)] == ["PASSED"] * 120
    assert jobs == {
        "lint": "SKIPPED",
        "stopped": "FAILED",
        "late": "FAILED",
        "release": "SKIPPED",
        "queued": "WAITING",
        "jenkins": "PASSED",
        "app / unit": "FAILED",
        "nightly / unit": "SKIPPED",
        "site": "PASSED",
        "unstarted": "WAITING",
    }
    by_name = {job.name: job for job in (await scene.pull()).jobs}
    assert (by_name["late"].description, by_name["late"].seconds) == ("Job execution timeout", 12)
    assert by_name["jenkins"].description == "Built"
    assert (await scene.log("app / unit"), await scene.log("jenkins")) == ("boom", "")


@slow
async def test_a_pipeline_speaks_where_its_jobs_do_not(scene):
    scene.other_side.protect(jobs=["test"])
    scene.pipeline(yaml_errors="jobs:test config should implement a script")
    (job,) = (await scene.pull()).jobs
    assert (job.state, job.description) == (JobState.JOB_STATE_FAILED, "jobs:test config should implement a script")

    scene.pipeline(Job("test", "success"), Job("gate", "manual"))
    assert await scene.jobs() == {"test": "PASSED", "gate": "SKIPPED", "pipeline": "WAITING"}

    scene.pipeline()
    assert (await scene.jobs(), await scene.blocks()) == ({"pipeline": "SKIPPED"}, {"RULE"})


@slow
async def test_a_log_loses_the_runners_marks_and_the_token_stays_home(scene):
    stamp = "2026-05-14T11:19:20.000001Z"
    log = f"{stamp} 00O section_start:171:step_script[collapsed=true]\r$ make\n{stamp} 01E FAIL\n{stamp} 01E+ED\n"
    logins = []
    store = Listener(lambda request: logins.append(request.headers.get("Authorization")) or Reply(200, log.encode()))
    try:
        scene.pipeline(Job("test", "failed", log_url=f"{store.url}/log"))
        assert (await scene.log("test"), logins) == ("$ make\nFAILED\n", [None])
    finally:
        store.close()


@slow
async def test_signs_of_ci(scene):
    assert not await scene.repository.has_jobs("main")
    scene.other_side.push("with/ci", {".gitlab-ci.yml": "test: {script: make}"})
    assert await scene.repository.has_jobs("with/ci")
    scene.project.settings["ci_config_path"] = "ci.yml@team/shared"
    assert await scene.repository.has_jobs("main")
    scene.project.settings["builds_access_level"] = "disabled"
    assert not await scene.repository.has_jobs("with/ci")


@slow
async def test_blocks_that_the_status_hides_are_found(scene):
    scene.other_side.protect(approvals=1, up_to_date=True)
    scene.project.settings["only_allow_merge_if_all_discussions_are_resolved"] = True
    scene.other_side.comment_on_line(1, "Why?", "README.md", new_line=2)
    scene.other_side.push("fix/a.b", {"more": "1"})
    scene.request.title = "Draft: fix"
    assert scene.request.detailed_merge_status == "draft_status"
    assert await scene.blocks() == {"NEEDS_REVIEW", "OPEN_THREADS"}

    scene.other_side.push("other", {"README.md": "one\nII\nthree\n"})
    scene.other_side.merge(scene.other_side.open_pull("other"))
    assert await scene.blocks() == {"NEEDS_REVIEW", "OPEN_THREADS", "CONFLICTS", "BEHIND"}


@slow
async def test_a_status_that_is_not_known_blocks(scene):
    for status, block in ("checking", "NOT_KNOWN_YET"), ("locked_paths", "RULE"), ("of_a_later_version", "RULE"):
        scene.request.forced_status = status
        assert await scene.blocks() == {block}


@slow
async def test_verdicts(scene):
    scene.request.reviewers = {TEAMMATE: "approved", STRANGER: "requested_changes", ME: "reviewed"}
    verdicts = {each.reviewer: (each.kind, each.may_write) for each in (await scene.pull()).verdicts}
    # A push has taken the approval away.
    assert verdicts == {TEAMMATE: (Verdict.KIND_UNSPECIFIED, True), STRANGER: (Verdict.KIND_CHANGES_REQUESTED, False)}


@slow
async def test_methods_follow_the_project(scene):
    for merge_method, squash_option, methods in (
        ("merge", "default_off", ["merge", "squash"]),
        ("rebase_merge", "default_on", ["squash", "merge"]),
        ("ff", "never", ["rebase"]),
        ("ff", "always", ["squash"]),
    ):
        scene.project.settings |= {"merge_method": merge_method, "squash_option": squash_option}
        assert (await scene.pull()).methods == methods
    assert "by squash" in (await refusal(scene.repository.merge_pull(1, scene.commit, "merge", ""))).message
    await scene.repository.merge_pull(1, scene.commit, "squash", "All in one")
    assert (await scene.pull()).merge_commit == scene.other_side.tip()
    assert scene.project.bare.git("log", "-1", "--format=%s", "main") == "All in one"


@slow
async def test_a_merge_does_not_squash_because_the_request_was_marked_so(scene):
    scene.request.squash = True
    await scene.repository.merge_pull(1, scene.commit, "merge", "Whole")
    assert scene.project.bare.git("rev-parse", "main^2") == scene.commit


@slow
async def test_a_user_who_may_not_merge_is_not_told_that_the_token_is_bad(scene):
    scene.project.merge_level = 40
    assert await scene.blocks() == {"RULE"}
    error = await refusal(scene.repository.merge_pull(1, scene.commit, "merge", ""))
    assert (error.reason, "maintainer" in error.message) == (Reason.FORGE_REFUSED, True)


@slow
async def test_a_push_during_a_merge_is_named_as_the_cause(scene, world):
    bare = scene.project.bare

    def push_first(request):
        if request.path.endswith("/merge"):
            later = bare.git("commit-tree", f"{scene.commit}^{{tree}}", "-p", scene.commit, "-m", "Later")
            bare.git("update-ref", "refs/heads/fix/a.b", later)
            scene.project.refresh()
            scene.request.forced_status = "checking"

    world.intercept = push_first
    assert (await refusal(scene.repository.merge_pull(1, scene.commit, "merge", ""))).reason is Reason.BRANCH_MOVED
    assert scene.request.state == "opened"


@slow
async def test_a_merge_train_is_never_passed(scene):
    scene.project.settings |= {"merge_pipelines_enabled": True, "merge_trains_enabled": True}
    assert not (await scene.pull()).queued
    for _ in range(2):
        await scene.repository.merge_pull(1, scene.commit, "squash", "")
    assert ((await scene.pull()).queued, scene.request.state, scene.request.squash) == (True, "opened", True)
    scene.request.merge(ME)
    pull = await scene.pull()
    assert (pull.state, pull.queued, pull.merged_by) == (PULL_STATE_MERGED, False, ME)


@slow
async def test_a_fork_with_a_branch_of_the_same_name(scene):
    fork = scene.other_side.fork()
    head = Head(fork.path, "fix/a.b")
    assert await scene.repository.find_pull(head) == 0
    scene.project.settings |= {"squash_option": "default_on", "remove_source_branch_after_merge": True}
    assert await scene.repository.open_pull(head, "main", Wording("From a fork", "", draft=False)) == 2
    assert await scene.repository.find_pull(Head(fork.path.upper(), "fix/a.b")) == 2
    assert await scene.repository.find_pull(Head(scene.other_side.path, "fix/a.b")) == 1
    assert (await scene.repository.recent_pulls())[0].head == head
    assert (scene.other_side.request(2).squash, scene.other_side.request(2).remove_source_branch) == (True, True)


@slow
async def test_threads(scene):
    other_side = scene.other_side
    other_side.comment_on_line(1, "Moves", "README.md", new_line=3)
    other_side.comment_on_line(1, "Goes", "README.md", new_line=2)
    other_side.comment_on_line(1, "Removed", "README.md", old_line=2)
    long = other_side.comment_on_line(1, "File", "README.md")
    long.notes += [Note(STRANGER, str(number)) for number in range(150)]
    scene.request.discuss(Note(TEAMMATE, "For members only", internal=True))
    scene.request.discuss(Note(TEAMMATE, "added 1 commit", system=True))
    scene.request.discuss(Note(TEAMMATE, "By somebody else, long ago", imported=True))
    other_side.push("fix/a.b", {"README.md": "zero\none\nII\nthree\n"})

    threads = await scene.repository.read_threads(1)
    assert [(each.text, each.line, each.old_side, each.outdated, each.quote) for each in threads] == [
        ("Moves", 4, False, False, ""),
        ("Goes", 2, False, True, "2"),
        ("Removed", 2, True, False, "two"),
        ("File", 0, False, False, ""),
        ("By somebody else, long ago", 0, False, False, ""),
    ]
    assert [remark.text for remark in threads[3].thread.remarks] == ["File", *map(str, range(51, 150))]
    assert [each.thread.remarks[-1].may_write for each in threads] == [True, True, True, False, False]
    assert [each.thread.resolved_in_truss for each in threads] == [False] * 4 + [True]


@slow
async def test_a_comment_after_a_full_page_is_seen_and_unchanged_reads_are_conditional(scene, world):
    for number in range(100):
        scene.other_side.comment(1, str(number))
    assert len(await scene.repository.read_threads(1)) == 100
    scene.other_side.comment(1, "One more")
    assert (await scene.repository.read_threads(1))[-1].text == "One more"

    scene.pipeline(Job("test", "success"))
    first = await scene.pull()
    world.answered.clear()
    assert await scene.pull() == first
    assert {status for _, status in world.answered} == {304}


@slow
async def test_the_stamp_moves_again_once_a_change_may_have_gone_unmarked(scene, monkeypatch):
    (before,) = await scene.repository.recent_pulls()
    scene.other_side.review(1, "approve")
    assert await scene.repository.recent_pulls() == [before]
    monkeypatch.setattr("truss_agent.features.forges.gitlab.repository._SETTLING", timedelta(0))
    (after,) = await scene.repository.recent_pulls()
    assert after.stamp != before.stamp


@slow
async def test_issues_and_merge_requests_are_numbered_apart(scene):
    scene.other_side.open_issue("Rounding", "It is off")
    scene.project.issues[0].discuss(Note(TEAMMATE, "For members only", internal=True))
    issue = await scene.repository.read_ticket(1, TICKET_KIND_UNSPECIFIED)
    assert (issue.kind, issue.label, issue.opening.text, list(issue.comments)) == (
        TICKET_KIND_ISSUE,
        "#1",
        "It is off",
        [],
    )
    assert (await scene.repository.read_ticket(1, TICKET_KIND_PULL)).label == "!1"
    assert [each.label for each in await scene.repository.find_tickets("", TICKET_KIND_UNSPECIFIED)] == ["#1", "!1"]
    scene.project.settings["issues_access_level"] = "disabled"
    assert [each.label for each in await scene.repository.find_tickets("", TICKET_KIND_UNSPECIFIED)] == ["!1"]


@slow
async def test_refusals_are_in_plain_words(scene, world):
    for reply, reason, words in (
        (json_reply(403, {"error": "insufficient_scope", "scope": "api"}), Reason.FORGE_LOGIN, "`api` scope"),
        (json_reply(400, {"message": {"title": ["is odd"]}}), Reason.FORGE_REFUSED, "refuses: title is odd."),
        (json_reply(422, {"error": [f"no {world.token()}"]}), Reason.FORGE_REFUSED, "refuses: no …"),
        (Reply(200, b"<html>Sign in", {"Content-Type": "text/html"}), Reason.FORGE_UNREACHABLE, "Check its URL"),
        (Reply(200, b"{", {"Content-Type": "application/json"}), Reason.FORGE_UNREACHABLE, "Check its URL"),
    ):
        world.intercept = lambda request, reply=reply: reply
        error = await refusal(scene.repository.read_wording(1))
        assert (error.reason, words in error.message) == (reason, True), error.message

    world.intercept = lambda request: Reply(429, b"Retry later\n", {"Retry-After": "120"})
    assert (await refusal(scene.repository.recent_pulls())).seconds == 120
    sent = world.requests
    assert isinstance(await refusal(scene.repository.recent_pulls()), RateLimited)
    assert world.requests == sent


async def test_a_log_that_comes_late_is_read_and_one_that_never_does_is_not_asked_for_for_ever(world, scene):
    late = Job("late", "failed")
    scene.pipeline(late, Job("never", "failed"))
    reader, tracked = Reader(SimpleNamespace(put=lambda event: None), None, Pace()), Tracked(Followed())
    world.answered.clear()
    for _ in range(6):
        await reader.read(tracked, scene.repository, 1, threads=False)
        late.log = "boom"
    assert {job.name: job.excerpt for job in tracked.pull.jobs} == {"late": "boom", "never": ""}
    assert sum(route.endswith("/trace") for route, _ in world.answered) == 2 + 3
