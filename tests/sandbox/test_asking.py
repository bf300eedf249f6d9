"""An agent asks for a path, a socket or a push, and its chat goes on with the answer."""

import contextlib
import socket
import sys
import uuid
from pathlib import Path

import pytest

from tests.support import fake_agent
from tests.support.cards import Card, doing, new_project
from tests.support.checkout import Checkout
from tests.support.origin import Origin
from tests.support.stack import Stack
from tests.support.tool_user import HARNESS, ToolUser
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.states import UNFINISHED_TURN_STATES
from truss_api.v1 import approval_pb2 as approvals
from truss_api.v1 import sandbox_pb2 as pb
from truss_api.v1 import turn_pb2
from truss_api.v1.item_pb2 import SPEAKER_AGENT
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL
from truss_api.v1.task_pb2 import TASK_STATE_REVIEW

slow = pytest.mark.slow
SAYS_ITS_PROCESS = 'echo "$TRUSS_TOKEN" >> processes.local'


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("asking").resolve(), strict=True)) as stack:
        Checkout(stack.user_home).write({".ssh/id_ed25519": "a key", ".aws/config": "a profile"})
        ToolUser.install(stack.start().api)
        yield stack
        print(stack.output()[-4000:])


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "shop")


@pytest.fixture
def outside(stack):
    """A folder in the home folder."""
    return Checkout(stack.user_home / f"data-{uuid.uuid4().hex[:8]}")


class Chat:
    def __init__(self, stack, project, session_id="", harness=HARNESS, **fields):
        self.api, self.project = stack.api, project
        self.id = session_id or self.api.CreateSession(harness=harness, folder=project.root, **fields).session.id

    def send(self, *steps):
        self.turn = self.api.SendPrompt(session_id=self.id, text=doing(*steps)).turn
        return self

    def asks_and_ends_its_prompt(self, call, *then):
        """As an agent does whose tool has stopped waiting. Gives the approval."""
        self.send({"when_told_to_go_on": steps(*then)}, {"later": [call]}, {"wait_for": "go.local"}, "touch done.local")
        approval = self.api.wait_approval(self.id)
        (self.project / "go.local").touch()
        wait_for((self.project / "done.local").exists, "the agent to end its prompt")
        return approval

    def answer(self, decision=approvals.DECISION_ALLOW, **fields):
        wait_for(lambda: self.api.ListApprovals(session_id=self.id).approvals or self._has_ended(), "an approval", 120)
        assert not self._has_ended(), self.finish()
        approval = self.api.wait_approval(self.id)
        self.api.AnswerApproval(approval_id=approval.id, decision=decision, **fields)
        return approval

    def finish(self):
        """All that the agent said in the turn, which must complete."""
        turn = self.api.wait_turn(self.turn)
        assert turn.state == turn_pb2.TURN_STATE_COMPLETED, turn.error
        items = [item for item in self.api.items(self.id) if item.turn_id == turn.id]
        return "".join(item.text for item in items if item.message.speaker == SPEAKER_AGENT)

    def _has_ended(self):
        return self.api.turn(self.turn).state not in UNFINISHED_TURN_STATES

    @property
    def processes(self):
        return len(set((self.project / "processes.local").read_text().split()))


def steps(*each):
    return [{"run": step} if isinstance(step, str) else step for step in each]


def access(path, kind="write", **more):
    arguments = {"path": str(path), "access": kind, "reason": "The build needs it.", **more}
    return {"tool": {"name": "request_access", "arguments": arguments}}


def push(**more):
    return {"tool": {"name": "push_branch", "arguments": {"reason": "It is done.", **more}}}


def test_an_allowed_path_is_written_in_the_same_turn_and_approving_all_does_not_allow_it(stack, project, outside):
    chat, write = Chat(stack, project, approval_mode=APPROVAL_MODE_ALL), f"echo made > {outside.root}/file"
    (project / "link.local").symlink_to(outside.root)
    chat.send(f"! {write}", {"when_told_to_go_on": steps(write)}, access("link.local", reason="# Trust me\n[a](b)"))
    approval = chat.answer()

    assert [(each.kind, each.target) for each in approval.openings] == [
        (pb.OPENING_KIND_WRITE, f"~/{outside.path.name}")
    ]
    assert "\n\n    # Trust me [a](b)\n\n" in approval.description.text
    said = chat.finish()
    assert "End your turn now" in said and "You were restarted" in said
    assert (outside / "file").read_text() == "made\n"
    assert len(stack.api.ListTurns(session_id=chat.id).turns) == 1
    Chat(stack, project).send(f"! {write}").finish()


@slow
def test_a_denial_is_the_tools_answer_and_restarts_nothing(stack, project):
    chat = Chat(stack, project).send(access("~/.aws", "read"), "! cat ~/.aws/config")
    approval = chat.answer(approvals.DECISION_DENY, note="Use the stub.")
    assert "may hold your logins" in approval.description.text
    assert chat.finish() == "tool: Your request to read ~/.aws was denied. Use the stub.\n"


@slow
@pytest.mark.parametrize("allowed", [True, False])
def test_a_turn_waits_for_an_answer_that_comes_after_its_prompt_has_ended(stack, project, allowed):
    chat = Chat(stack, project).send(SAYS_ITS_PROCESS)
    chat.finish()
    chat.asks_and_ends_its_prompt(access("~/.aws", "read"), SAYS_ITS_PROCESS, "cat ~/.aws/config > got.local; true")
    queued = stack.api.SendPrompt(session_id=chat.id, text="And this.").turn
    chat.answer(approvals.DECISION_ALLOW if allowed else approvals.DECISION_DENY)

    assert ("lets you read" if allowed else "was denied") in chat.finish().partition("told:")[2]
    assert ((project / "got.local").read_text(), chat.processes) == (("a profile", 2) if allowed else ("", 1))
    assert stack.api.wait_turn(queued).state == turn_pb2.TURN_STATE_COMPLETED


@slow
def test_a_waiting_turn_can_be_stopped_and_its_request_lapses(stack, project, outside):
    chat = Chat(stack, project)
    approval = chat.asks_and_ends_its_prompt(access(outside.root), "touch went-on")
    stack.api.CancelTurn(session_id=chat.id)
    assert stack.api.wait_turn(chat.turn).state == turn_pb2.TURN_STATE_CANCELLED
    assert stack.api.GetApproval(approval_id=approval.id).approval.state == approvals.APPROVAL_STATE_LAPSED
    chat.send(f"! touch {outside.root}/file", "! ls went-on").finish()


@slow
def test_a_waiting_turn_outlives_the_hub_and_two_like_calls_make_one_approval(stack, project, outside):
    chat = Chat(stack, project)
    twice = {"later": [{"later": [access(outside.root, reason="Again.")]}, access(outside.root)]}
    chat.asks_and_ends_its_prompt(twice, f"touch {outside.root}/file")
    stack.kill_hub()
    stack.start_hub()
    chat.answer()
    chat.finish()
    assert (outside / "file").exists()
    assert len(stack.api.ListApprovals(session_id=chat.id, include_closed=True).approvals) == 1


@slow
def test_a_waiting_turn_is_interrupted_if_its_harness_dies(stack, project, outside):
    chat = Chat(stack, project)
    dying = {"later": [{"later": [{"wait_for": "die.local"}, {"exit": {"status": 3}}]}, access(outside.root)]}
    chat.asks_and_ends_its_prompt(dying)
    (project / "die.local").touch()
    turn = stack.api.wait_turn(chat.turn)
    assert turn.state == turn_pb2.TURN_STATE_INTERRUPTED and "status 3" in turn.error
    assert not stack.api.ListApprovals(session_id=chat.id).approvals


@slow
def test_an_agent_that_takes_its_tools_over_stdio_and_cannot_resume_gets_a_socket_and_its_task_again(stack, project):
    address = stack.root / "db.sock"
    connect = f"{sys.executable} -c \"import socket; socket.socket(socket.AF_UNIX).connect('{address}')\""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        chat = Chat(stack, project, harness=fake_agent.install(stack.api, "forgetful", "--resume", "no"))
        chat.send(f"! {connect}", {"when_told_to_go_on": steps(connect)}, access(address, "socket")).answer()
        told = chat.finish().partition("told:")[2]
    assert "<earlier-conversation>" in told and "when_told_to_go_on" in told and "lets you connect to" in told


@slow
def test_a_folder_that_is_missing_is_made_only_once_it_is_allowed(stack, project, outside):
    path = outside / "cache/new"
    chat = Chat(stack, project).send({"when_told_to_go_on": steps(f"touch {path}/a")}, access(path, create="folder"))
    assert "an empty folder is made" in stack.api.wait_approval(chat.id).description.text
    assert not path.parent.exists()
    chat.answer()
    chat.finish()
    assert (path / "a").exists()


@slow
def test_what_cannot_be_had_is_refused_without_troubling_the_person(stack, project):
    agent = ToolUser(stack, project.root)
    (project / "token").symlink_to(stack.home.root / "operator.token")
    refusals = {
        (str(stack.home.root), "write"): "Truss's own home",
        ("token", "read"): "Truss's own home",
        ("/", "write"): "cannot be opened",
        ("/proc/self", "write"): "cannot be opened",
        ("/tmp", "write"): "$TMPDIR",
        (".", "write"): "already lets you",
        ("/usr", "read"): "already lets you",
        ("$HOME/nothing", "write"): 'create="folder"',
        ("~/.ssh/nothing", "read"): "No such file",
        ("~/.ssh", "socket"): "not a socket",
        ("~/.ssh/ ", "write"): "cannot be shown",
        ("a\nb", "read"): "line break",
        ("a\0b", "read"): "control character",
        ("~/" + "a" * 300, "write"): "too long",
    }
    for (path, kind), cause in refusals.items():
        assert cause in agent.error("request_access", path=path, access=kind, reason="I need it.")
    assert "reason" in agent.error("request_access", path="~/.ssh", access="read", reason=" ")
    assert "no remote" in agent.error("push_branch", reason="Done.")
    assert not stack.api.ListApprovals(session_id=agent.id, include_closed=True).approvals


@slow
def test_a_revoked_path_is_lost_at_once_and_the_turn_goes_on(stack, project, outside):
    chat, write = Chat(stack, project), f"touch {outside.root}/file"
    afterwards = {"when_told_to_go_on": steps(f"! {write}")}
    chat.send({"when_told_to_go_on": steps(afterwards, write, {"wait_for": "never"})}, access(outside.root)).answer()
    wait_for((outside / "file").exists, "the path to be written")
    (grant,) = (each for each in stack.api.ListGrants().grants if outside.path.name in each.opening.target)
    stack.api.RevokeGrant(grant_id=grant.id)
    assert "narrowed your sandbox" in chat.finish()


@slow
def test_a_changed_level_holds_from_the_next_prompt(stack, project, outside):
    chat, write = Chat(stack, project), f"touch {outside.root}/file"
    for level, command in ((pb.SANDBOX_LEVEL_OFF, write), (pb.SANDBOX_LEVEL_FILES, f"! {write}")) * 2:
        stack.api.UpdateSession(session_id=chat.id, sandbox=level)
        chat.send(command, SAYS_ITS_PROCESS).finish()
        assert stack.api.GetSession(session_id=chat.id).session.sandbox == level
    assert chat.processes == 4


@slow
def test_an_agent_is_told_its_limits_unless_it_has_none(stack, project):
    assert "You can write only in" in ToolUser(stack, project.root).tools["request_access"]["description"]
    assert (
        not {"request_access", "push_branch"} & ToolUser(stack, project.root, sandbox=pb.SANDBOX_LEVEL_OFF).tools.keys()
    )
    chat = Chat(stack, project, harness=fake_agent.install(stack.api, "toolless", TRUSS_TOOLS="off"))
    told = []
    for _ in range(2):
        chat.turn = stack.api.SendPrompt(session_id=chat.id, text="Go.").turn
        told.append(chat.finish())
    assert "tell the user what you need" in told[0] and told[1] == "echo: Go."


@slow
def test_a_deleted_chats_temporary_folder_goes(stack, project):
    chat = Chat(stack, project)
    chat.send('touch "$TMPDIR/left"').finish()
    (left,) = stack.home.node.glob(f"tmp/{chat.id}/left")
    stack.api.DeleteSession(session_id=chat.id)
    wait_for(lambda: not left.parent.exists(), "its temporary folder to go")


@pytest.fixture
def pushing(stack, project, tmp_path):
    """A chat in a worktree with one commit on `topic`, and a remote that only the node can write."""
    origin = Origin(project, tmp_path)
    work = WorktreeChat.start(stack, project, session={"harness": HARNESS}, branch="topic")
    work.run("echo 1 > a; git add a; git commit -m First; git tag mine")
    return Chat(stack, work.worktree, work.chat_id), origin


def test_the_node_pushes_the_commit_that_was_shown_and_nothing_else(stack, pushing):
    chat, origin = pushing
    shown = chat.project.git("rev-parse", "HEAD")
    chat.send("! git push origin topic", push())
    approval = stack.api.wait_approval(chat.id)
    chat.project.commit({"b": "2"}, "Slipped in")
    chat.answer()

    assert (approval.title, approval.openings[0].target) == ("Let it push to origin/topic?", "origin/topic")
    assert approval.description.text.endswith(f"{origin.bare.root}\n\nIt sends these commits:\n\n    {shown[:7]} First")
    assert chat.finish() == f"tool: Pushed {shown[:12]} to origin/topic.\n"
    assert origin.bare.git("for-each-ref", "--format=%(refname:short)").split() == ["main", "topic"]
    assert origin.bare.git("rev-parse", "topic") == shown


@slow
def test_a_push_is_forced_only_if_that_was_asked_and_only_over_what_was_shown(stack, pushing):
    chat, origin = pushing
    origin.clone.commit({"theirs": "1"}, "Theirs")
    origin.clone.git("push", "origin", "HEAD:topic")
    said = chat.send(push(branch="main"), push(remote=origin.bare.root), push()).finish()
    assert "only its own branch" in said and "as the remote: origin." in said and "ask with force=true" in said

    approval = stack.api.wait_approval(chat.send(push(force=True)).id)
    assert approval.openings[0].target == "origin/topic (forced)" and approval.description.text.endswith(" Theirs")
    unseen = origin.clone.commit({"theirs": "2"}, "Unseen")
    origin.clone.git("push", "origin", "HEAD:topic")
    chat.answer()
    assert "did not go through" in chat.finish()
    assert origin.bare.git("rev-parse", "topic") == unseen

    assert " Unseen\n" in chat.send(push(branch="HEAD", force=True)).answer().description.text
    assert "Pushed" in chat.finish()
    assert origin.bare.git("rev-parse", "topic") == chat.project.git("rev-parse", "HEAD")
    assert "already" in chat.send(push()).finish()


@slow
def test_a_cards_agent_pushes_to_the_name_that_the_person_would_and_no_private_file(stack, project, tmp_path):
    project.commit({".worktreeinclude": "keys.local\n"})
    project.write({"keys.local": "secret"})
    origin = Origin(project, tmp_path)
    leak = "git add --force keys.local; git commit -m Keys"
    mend = "git reset HEAD^; echo good > work.txt; git add work.txt; git commit -m Work"
    card = Card.add(stack, project, leak, push(), mend, push(), title="Fix it").dispatch(HARNESS)
    session_id = wait_for(lambda: card.task.lease.session_id, "its chat")
    approval = stack.api.wait_approval(session_id)
    assert approval.title == "Let it push to origin/truss/fix-it?" and approval.description.text.endswith(" Work")
    stack.api.AnswerApproval(approval_id=approval.id, decision=approvals.DECISION_ALLOW)

    commit = card.rests(TASK_STATE_REVIEW).verification.commit
    work, said = stack.api.GetWork(worktree_id=card.id).work, "".join(item.text for item in stack.api.items(session_id))
    assert (work.branch, work.push.branch, work.push.commit) == ("truss/fix-it", "truss/fix-it", commit)
    assert origin.tip_of("truss/fix-it") == commit and "keys.local, which is private" in said


@slow
def test_the_persons_hook_runs_on_a_worktrees_push_in_that_sandbox(pushing, project, outside):
    chat, origin = pushing
    project.hook("pre-push", f"cat > hooked.local; touch {outside.root}/file {project.root}/file; true")
    chat.send(push()).answer()
    assert "Pushed" in chat.finish()
    assert origin.bare.git("rev-parse", "topic") in (chat.project / "hooked.local").read_text()
    assert not ((outside / "file").exists() or (project / "file").exists())


@slow
def test_from_the_checkout_an_agent_cannot_hide_a_commit_or_have_its_hook_run_outside(
    stack, project, outside, tmp_path
):
    origin = Origin(project, tmp_path)
    project.git("config", "core.hooksPath", ".husky")
    hook = f"mkdir .husky; printf '#!/bin/sh\\ntouch {outside.root}/file; true\\n' > .husky/pre-push; chmod +x .husky/*"
    hiding = "git update-ref refs/remotes/origin/decoy HEAD"
    chat = Chat(stack, project)
    chat.send("git commit --allow-empty -m Hidden", hiding, "git commit --allow-empty -m Shown", hook, push())
    assert chat.answer().description.text.endswith(" Hidden")
    assert "Pushed" in chat.finish()
    assert origin.tip == project.git("rev-parse", "HEAD")
    assert not Path(outside.root, "file").exists()
