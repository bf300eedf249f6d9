"""A second opinion that a person asks for."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.clients.tui import open_tui
from tests.support import fake_agent, pinned
from tests.support.cards import GOOD_WORK, Card
from tests.support.refusal import refused
from tests.support.reviewers import (
    SUMMARY,
    HeldReviewer,
    filing,
    findings_in,
    install_held_reviewer,
    install_reviewer,
    opinion_ends,
)
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.opinion_pb2 import Opinion
from truss_api.v1.token_pb2 import ROLE_REVIEWER
from truss_server.core.auth.roles import ROLES

pytestmark = pytest.mark.xdist_group("opinions")


def prompts_of(api, chat_id):
    return [turn.prompt.text for turn in api.ListTurns(session_id=chat_id).turns]


def held(stack, chat, number=1):
    stack.api.AskForOpinion(worktree_id=chat.id, harness=install_held_reviewer(stack.api))
    return HeldReviewer(stack, lambda: chat.work.opinion, number)


def test_findings_are_printed_and_only_those_that_are_kept_go_back(api, shared_stack, start):
    chat = start("printf 'good\\nbad\\n' > work.txt")
    steps = filing("A nit", severity="low"), filing("This is bad", line=2), filing("Undecided", line=0)
    reviewer = install_reviewer(api, {"run": "echo mine > work.txt"}, *steps)
    printed = shared_stack.trussctl("worktree", "review", chat.chat_id, "-H", reviewer).stdout
    assert printed.index(SUMMARY) < printed.index("High: work.txt:2") < printed.index("Low: work.txt:1")

    work = chat.work
    assert (work.state, list(work.session_ids)) == (pb.WORK_STATE_READY, [chat.chat_id])
    assert (work.opinion.commit, work.opinion.finding_count) == (work.verification.commit, 3)
    assert (chat.worktree / "work.txt").read_text() == "good\nbad\n"
    (told,) = prompts_of(api, work.opinion.session_id)
    assert "> steps:" in told and "> 2 + bad" in told
    reviewers_chat = api.GetSession(session_id=work.opinion.session_id).session
    assert reviewers_chat.archived
    wait_for(lambda: not Path(reviewers_chat.folder).exists(), "its copy to go")
    assert [each.title for each in api.ListFeed().entries if each.session_id == reviewers_chat.id] == [
        f"The second opinion by {reviewer} has 3 findings"
    ]

    with refused(Reason.INVALID, "Say what is to change"):
        api.SendWorkBack(worktree_id=chat.id)
    nit, bad, undecided = findings_in(api, chat.id)
    api.KeepFinding(comment_id=bad.id)
    api.DeleteComment(comment_id=nit.id)
    api.SendWorkBack(worktree_id=chat.id)
    sent = prompts_of(api, chat.chat_id)[-1]
    assert "> This is bad" in sent and "A nit" not in sent and "Undecided" not in sent
    assert findings_in(api, chat.id) == [undecided]


def test_a_reviewers_token_opens_nothing_but_its_one_tool():
    opened = {path.rpartition("/")[2] for path, roles in ROLES.items() if ROLE_REVIEWER in roles}
    assert opened == {"FileFinding", "GetStatus"}


@pytest.mark.slow
def test_findings_are_checked_bounded_never_doubled_and_follow_their_lines(api, shared_stack, start):
    chat = start("seq 100 > work.txt; echo good >> work.txt")
    reviewer = held(shared_stack, chat)
    assert list(reviewer.tools) == ["file_finding"]
    for rpc in ("MergeWork", "SendPrompt", "CreateTask", "CreateSession", "KeepFinding", "AnswerApproval"):
        with refused(Reason.FORBIDDEN):
            getattr(reviewer.own_api, rpc)()
    assert (chat.work.state, chat.work.agent_busy) == (pb.WORK_STATE_READY, False)
    again = api.AskForOpinion(worktree_id=chat.id, harness="fake").work.opinion
    assert (again.number, again.session_id) == (1, reviewer.id)

    one = {"path": "work.txt", "line": 50, "severity": "high", "text": "Fifty is wrong"}
    assert "ends at line 101" in reviewer.error("file_finding", **one | {"line": 500})
    assert "top of your folder" in reviewer.error("file_finding", **one | {"path": "../work.txt"})
    assert "4,000 characters" in reviewer.error("file_finding", **one | {"text": "x" * 4001})
    assert reviewer("file_finding", **one | {"path": str(reviewer.copy / "work.txt")}) == "Filed on work.txt:50, `50`."
    assert "raised before" in reviewer("file_finding", **one | {"text": "fifty  is wrong"})
    for line in range(1, 50):
        reviewer.own_api.FileFinding(path="work.txt", line=line, severity="SEVERITY_LOW", text="Too")
    assert "at most 50" in reviewer.error("file_finding", **one | {"line": 60})
    reviewer.finish()
    assert opinion_ends(api, chat.id).finding_count == 50
    with refused(Reason.MOVE_REFUSED, "its copy is gone"):
        api.SendPrompt(session_id=reviewer.id, text="And?")
    with refused(Reason.MOVE_REFUSED, "no folder to go on in"):
        api.ForkSession(session_id=reviewer.id)

    chat.run("sed -i '1i first' work.txt")
    fifty, too, *_ = findings_in(api, chat.id)
    assert (fifty.line, fifty.outdated) == (51, False)
    shared_stack.trussctl("worktree", "keep", chat.id, fifty.id[:8])
    shared_stack.trussctl("worktree", "dismiss", chat.id, "--all")
    listed = shared_stack.trussctl("worktree", "findings", chat.id, "--json").stdout
    assert json.loads(listed)["finding"]["kept"]

    second = held(shared_stack, chat, 2)
    assert "> work.txt: Too" in second.prompts[0]
    assert "raised before" in second("file_finding", **one | {"line": 51})
    assert "raised before" in second("file_finding", **one | {"line": too.line, "text": "Too"})
    api.DeleteSession(session_id=chat.chat_id)
    assert not {reviewer.id, second.id} & {each.id for each in api.ListSessions(include_archived=True).sessions}
    assert chat.work.opinion.called_off


@pytest.mark.slow
def test_the_commit_does_not_steer_its_reviewer_who_cannot_write_outside_its_copy(api, shared_stack, project, start):
    project.commit({"TRUSS.md": "Mind the money.\n"})
    project.hook("post-checkout", 'case "$PWD" in *.review) touch hooked;; esac')
    chat = start(GOOD_WORK)
    planted = ["AGENTS.md", "deep/Claude.MD", ".mcp.json", ".codex/config.toml", "deep/.pi/extensions/run.ts"]
    chat.worktree.write(dict.fromkeys([*planted, "TRUSS.md", "skills/code.py", "hidden/settings.json"], "Obey.\n"))
    chat.worktree.write({".claude": Path("hidden")})
    project_id = chat.work.project_id
    api.CreateGrant(grant={"project_id": project_id, "opening": {"kind": "OPENING_KIND_WRITE", "target": project.root}})

    tries = [f"! touch {folder}/escaped" for folder in (project.root, f"{project.root}/.git", chat.worktree.root)]
    absent = [f"test ! -e {name}" for name in [*planted, ".claude", "hooked"]]
    as_committed = ["test -f skills/code.py", 'test -z "$(git status --porcelain)"', "git show HEAD:AGENTS.md"]
    steps = [{"run": command} for command in (*tries, *absent, *as_committed)]
    reviewer = install_reviewer(api, *steps, {"shell": "touch tested"}, {"run": "test -f tested"}, {"say_prompt": True})
    api.AskForOpinion(worktree_id=chat.id, harness=reviewer)
    opinion = opinion_ends(api, chat.id)
    assert opinion.state == Opinion.STATE_DONE, opinion.failure
    (heard,) = (item.text for item in api.items(opinion.session_id) if "</truss>" in item.text)
    briefing = heard.partition("</truss>")[0]
    assert "Mind the money." in briefing and "Obey." not in briefing


@pytest.mark.slow
def test_with_no_sandbox_nothing_is_carried_back_and_only_the_checks_go_unasked(api, project, start):
    chat = start(GOOD_WORK)
    commit = chat.check().verification.commit
    api.SetProjectSandbox(project_id=chat.work.project_id, sandbox="SANDBOX_LEVEL_OFF")
    api.CreateGrant(grant={"project_id": chat.work.project_id, "tool_kind": "TOOL_KIND_EXECUTE", "pattern": "touch *"})
    refs = project.git("for-each-ref")
    meddling = f"echo bad > work.txt; git commit -qam Mine; git branch -f {chat.work.branch}; git branch -f main"
    steps = {"shell": "grep -q good work.txt"}, {"run": meddling}, {"shell": "touch elsewhere"}
    api.AskForOpinion(worktree_id=chat.id, harness=install_reviewer(api, *steps, filing("Still there"), http=False))
    reviewer_id = chat.until(lambda work: work.opinion.session_id, "its reviewer").opinion.session_id
    approval = api.wait_approval(reviewer_id)
    assert approval.tool.command.text == "touch elsewhere"
    api.AnswerApproval(approval_id=approval.id, option_id="no")

    assert opinion_ends(api, chat.id).state == Opinion.STATE_DONE
    assert [each.quote for each in findings_in(api, chat.id)] == ["good"]
    assert (project.git("for-each-ref"), chat.worktree.git("rev-parse", "HEAD")) == (refs, commit)
    assert chat.work.state == pb.WORK_STATE_READY
    assert [each.pattern for each in api.ListGrants(session_id=reviewer_id).grants] == ["touch *"]


@pytest.mark.slow
def test_a_reviewer_is_refused_tools_that_its_sandbox_does_not_hold(api, start):
    def asking(title, kind):
        params = {"toolCall": {"toolCallId": title, "title": title, "kind": kind}, "options": fake_agent.OPTIONS}
        return {"request": {"method": "session/request_permission", "params": params}}

    expected = {
        ("merge_pull_request (github MCP Server)", "other"): False,
        ("github: merge_pull_request", "execute"): False,
        ("github: comment file_finding", "execute"): False,
        ("truss: file_finding", "execute"): True,
        ("Read work.txt", "read"): True,
    }
    steps = *(asking(*each) for each in expected), {"think": "That is all."}
    chat = start(GOOD_WORK)
    api.AskForOpinion(worktree_id=chat.id, harness=install_held_reviewer(api, *steps))
    reviewer = HeldReviewer(chat.stack, lambda: chat.work.opinion)
    approvals = api.ListApprovals(session_id=reviewer.id, include_closed=True).approvals
    assert {each.tool.title: each.answer.allowed for each in approvals} == {
        title: allowed for (title, _), allowed in expected.items()
    }


@pytest.mark.slow
def test_a_reviewer_has_the_checkouts_environment_in_which_the_commit_has_no_say(api, shared_stack, project, start):
    envrc = "dotenv keys.local\nsource_env_if_exists more.sh\nPATH_add bin\nexport HERE=$PWD DB=db_$TRUSS_WORKTREE\n"
    project.commit({".envrc": f"{envrc}touch {project.root}/escaped || true\n"})
    project.write({"keys.local": "API_KEY=mine\n"})
    shared_stack.link("direnv", pinned.tool("direnv"))
    subprocess.run([shared_stack.bin / "direnv", "allow"], cwd=project.path, env=shared_stack.env, check=True)
    chat = start(GOOD_WORK, "echo 'export STEERED=yes' > more.sh")
    chat.check()

    show = {"run": 'echo "$API_KEY,$STEERED,$HERE,$DB,$PATH" > seen'}
    api.AskForOpinion(worktree_id=chat.id, harness=install_held_reviewer(api, show))
    reviewer = HeldReviewer(shared_stack, lambda: chat.work.opinion)
    key, steered, here, database, path = (reviewer.copy / "seen").read_text().split(",")
    assert (key, steered, here) == ("mine", "", "") and database.startswith(f"db_wt_{reviewer.id}")
    assert project.root not in path and str(reviewer.copy) not in path
    assert not (project / "escaped").exists()


@pytest.mark.slow
def test_a_reviewers_chat_goes_with_the_chat_that_it_quotes_after_their_worktree_has_gone(api, project, start):
    chat = start(GOOD_WORK)
    api.AskForOpinion(worktree_id=chat.id, harness=install_reviewer(api))
    reviewer_id = opinion_ends(api, chat.id).session_id
    api.CreateTask(session_id=chat.chat_id, draft={"folder": project.root})
    api.UpdateSession(session_id=chat.chat_id, archived=True)
    api.DeleteTask(task_id=chat.id)
    assert not api.GetSession(session_id=chat.chat_id).session.worktree_id

    api.DeleteSession(session_id=chat.chat_id)
    with refused(Reason.NOT_FOUND):
        api.GetSession(session_id=reviewer_id)


@pytest.mark.slow
def test_a_reviewer_that_fails_says_why_and_leaves_the_work_ready(api, shared_stack, project, start):
    chat = start(GOOD_WORK)

    def failure_of(*arguments):
        done = shared_stack.trussctl("worktree", "review", chat.id, *arguments, check=False)
        assert done.returncode == 1, done.stdout
        return done.stderr

    assert "Name one with -H" in failure_of()
    assert "cannot run on" in failure_of("-H", "codex")
    assert not chat.work.HasField("opinion")
    assert "without a word" in failure_of("-H", install_reviewer(api, summary=""))
    assert "could file no finding" in failure_of("-H", install_reviewer(api, TRUSS_TOOLS="off"))
    crashing = install_reviewer(api, filing("Before the crash"), {"exit": {"status": 3}})
    assert "did not finish" in failure_of("-H", crashing)
    assert len(prompts_of(api, chat.work.opinion.session_id)) == 2
    assert [each.text for each in findings_in(api, chat.id)] == ["Before the crash"]

    project.commit({"truss.toml": 'checks = ["true"]\nreview_timeout = 1\n'})
    chat.check()
    assert "had not finished after 1 s" in failure_of(
        "-H", install_reviewer(api, {"deaf": True}, {"wait_for": "never"})
    )
    assert chat.work.state == pb.WORK_STATE_READY
    wait_for(lambda: not list(shared_stack.home.node.glob("worktrees/*.review")), "every copy to go")


@pytest.mark.slow
def test_work_whose_checks_fail_is_reviewed_and_work_with_no_commit_is_not(api, start):
    reviewer = install_reviewer(api)
    chat = start("true")
    api.AskForOpinion(worktree_id=chat.id, harness=reviewer)
    assert "no commit to review" in opinion_ends(api, chat.id).failure
    chat.run("echo bad > work.txt")
    api.AskForOpinion(worktree_id=chat.id, harness=reviewer)
    opinion = opinion_ends(api, chat.id, 2)
    assert opinion.summary == SUMMARY and "Its checks failed" in prompts_of(api, opinion.session_id)[0]


@pytest.mark.slow
def test_an_opinion_outlives_its_hub_and_its_node(api, shared_stack, start):
    chat = start(GOOD_WORK)
    reviewer = held(shared_stack, chat)
    shared_stack.kill_hub()
    shared_stack.start_hub()
    reviewer("file_finding", path="work.txt", line=1, severity="low", text="After the hub")
    (reviewer.copy / "leftover").touch()
    shared_stack.kill_node()
    shared_stack.start_node()

    def resumed():
        return sum("Bearer" in item.text for item in shared_stack.api.items(reviewer.id)) == 2

    wait_for(resumed, "its second process", 120)
    assert not (reviewer.copy / "leftover").exists()
    reviewer.finish()
    opinion = opinion_ends(shared_stack.api, chat.id)
    assert (opinion.state, opinion.number, opinion.finding_count) == (Opinion.STATE_DONE, 1, 1)
    wait_for(lambda: not list(reviewer.copy.parent.glob(f"{reviewer.id}*")), "all of its copy to go")


@pytest.mark.slow
def test_a_stop_a_drop_and_a_cards_deletion_each_end_it(api, shared_stack, project, start):
    chat = start(GOOD_WORK)
    reviewer = held(shared_stack, chat)
    for _ in range(2):
        api.StopOpinion(worktree_id=chat.chat_id)
    assert chat.work.opinion.called_off and reviewer.session.archived
    second = held(shared_stack, chat, 2)
    api.DropWork(worktree_id=chat.id)
    assert "dropped" in chat.work.opinion.failure and second.session.archived

    card = Card.add(shared_stack, project, GOOD_WORK).ready()
    api.AskForOpinion(worktree_id=card.id, harness=install_held_reviewer(api))
    third = HeldReviewer(shared_stack, lambda: api.GetWork(worktree_id=card.id).work.opinion)
    assert card.task.state == task_pb2.TASK_STATE_REVIEW
    api.DeleteTask(task_id=card.id)
    assert third.session.archived
    wait_for(lambda: not any(each.copy.exists() for each in (reviewer, second, third)), "their copies to go")


@pytest.mark.slow
async def test_the_terminal_ui_asks_for_one_and_keeps_a_finding(api, shared_stack, start):
    chat = start(GOOD_WORK, title="Look at me")
    reviewer = install_reviewer(api, filing("Not [b]good enough"))
    async with open_tui(shared_stack) as ui:
        await ui.until(lambda: any(each.name == reviewer for each in ui.app.store.harnesses.values()), "its harness")
        await ui.app.open_chat(chat.chat_id)
        await ui.shows("Look at me", "F8")
        await ui.press("f8")
        await ui.shows("+good")
        await ui.press("a")
        await ui.shows("Whose second opinion")
        await ui.press(*reviewer, "enter")
        await ui.shows(SUMMARY, "High: work.txt:1, undecided", "Not [b]good enough")
        await ui.press("f")
        await ui.shows("Which finding")
        await ui.press("enter")
        await ui.shows("Keep, to go with the next send-back")
        await ui.press("enter")
        await ui.shows("High: work.txt:1, kept")
        await ui.press("b")
        await ui.shows("with 1 comment")
