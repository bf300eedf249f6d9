"""What the hub decides, told by a node that the test plays."""

import contextlib
import itertools

import pytest

from tests.clients.driver import Driver
from tests.server.played_node import PlayedNode
from tests.support.refusal import refused
from tests.support.stack import Stack
from truss_api.credentials import hash_secret, new_id
from truss_api.errors import Reason
from truss_api.v1 import approval_pb2, common_pb2, session_pb2
from truss_api.v1.approval_pb2 import DECISION_ALLOW, DECISION_DENY, GRANT_SCOPE_PROJECT
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST as HOST
from truss_api.v1.sandbox_pb2 import OPENING_KIND_PUSH as PUSH
from truss_api.v1.sandbox_pb2 import OPENING_KIND_WRITE as WRITE
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES as FILES
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK as NETWORK
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF as OFF
from truss_api.v1.sandbox_pb2 import Opening, SandboxWish

ABLE = {"levels": [FILES, NETWORK], "mechanism": "played"}
M2 = Opening(kind=WRITE, target="~/.m2")
PYPI = Opening(kind=HOST, target="pypi.org:443")
_numbers = itertools.count()


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("decisions"), strict=True)) as stack:
        stack.start_hub()
        with contextlib.closing(PlayedNode(stack).link(sandbox=ABLE)) as node:
            yield node


@pytest.fixture
def node(played):
    """Each test has a project of its own, and leaves no command behind."""
    played.folder = f"/project-{next(_numbers)}"
    played.wish.Clear()
    yield played
    last = played.new_session()
    played.api.CloseSession(session_id=last)
    while played.take().session_id != last:
        pass


def chat(node, session_id):
    return node.api.GetSession(session_id=session_id).session


def start(node, session_id, token=""):
    """Leaves a turn at work, and returns its terms."""
    node.api.SendPrompt(session_id=session_id, text="go")
    terms = node.take().start_turn.spec.sandbox
    started = {"harness_started": {"token_hash": hash_secret(token or new_id())}}
    node.emit(session_id, started, {"facts": {"sandbox": terms.level}})
    return terms


def ask(node, session_id, *openings):
    approval = {"id": new_id(), "kind": approval_pb2.APPROVAL_KIND_SANDBOX, "openings": openings}
    node.emit(session_id, {"approval_opened": approval})
    return node.api.GetApproval(approval_id=approval["id"]).approval


def set_project(node, level):
    return node.api.SetProjectSandbox(folder=node.folder, sandbox=level).project


def asked_by_settings(node, session_id):
    project_id = chat(node, session_id).project_id
    return [each for each in node.api.ListApprovals().approvals if each.project_id == project_id]


def test_a_level_is_the_chats_choice_or_else_the_projects_or_else_files(node):
    plain, chosen = node.new_session(), node.new_session(sandbox=OFF)
    assert [start(node, each).level for each in (plain, chosen)] == [FILES, OFF]

    set_project(node, NETWORK)
    command = node.take()
    assert (command.session_id, command.apply_terms.level) == (plain, NETWORK)
    assert (chat(node, plain).sandbox, chat(node, plain).next_sandbox) == (FILES, NETWORK)
    node.emit(plain, {"harness_stopped": {}}, {"facts": {"sandbox": NETWORK}})
    assert (chat(node, plain).sandbox, chat(node, plain).next_sandbox) == (NETWORK, 0)
    assert chat(node, chosen).sandbox == OFF
    told = [entry.summary for entry in node.api.ListTimeline(filter={"session_id": chosen}).entries]
    assert "Started with the sandbox off: steerable" in told


def test_an_allowed_opening_reaches_the_node_before_the_answer_and_goes_with_its_grant(node):
    asker, other = node.new_session(approval_mode=session_pb2.APPROVAL_MODE_ALL), node.new_session()
    start(node, asker)
    approval = ask(node, asker, M2)
    assert approval.state == approval_pb2.APPROVAL_STATE_OPEN

    node.api.AnswerApproval(approval_id=approval.id, decision=DECISION_ALLOW)
    assert list(node.take().apply_terms.openings) == [M2]
    assert node.take().deliver_answer.answer.allowed
    assert not start(node, other).openings

    (grant,) = node.api.ListGrants(session_id=asker).grants
    node.api.RevokeGrant(grant_id=grant.id)
    command = node.take()
    assert (command.session_id, command.apply_terms.level, list(command.apply_terms.openings)) == (asker, FILES, [])


def test_truss_toml_narrows_at_once_and_widens_only_once_accepted(node):
    node.wish.sandbox.CopyFrom(SandboxWish(level=NETWORK, openings=[M2]))
    first = node.new_session()
    assert chat(node, first).sandbox == NETWORK
    assert not node.api.ListGrants(session_id=first).grants
    (approval,) = asked_by_settings(node, first)
    node.api.AnswerApproval(approval_id=approval.id, decision=DECISION_ALLOW)

    node.wish.sandbox.CopyFrom(SandboxWish(level=OFF, openings=[M2, PYPI]))
    second = node.new_session()
    (approval,) = asked_by_settings(node, second)
    assert (approval.sandbox, list(approval.openings)) == (OFF, [PYPI])
    node.api.AnswerApproval(approval_id=approval.id, decision=DECISION_DENY)
    terms = start(node, node.new_session())
    assert (terms.level, list(terms.openings)) == (NETWORK, [M2])
    assert not asked_by_settings(node, first)

    node.wish.Clear()
    assert chat(node, node.new_session()).sandbox == NETWORK
    node.wish.sandbox.CopyFrom(SandboxWish(level=NETWORK))
    assert not node.api.ListGrants(session_id=node.new_session()).grants


@pytest.mark.slow
def test_what_truss_toml_asked_for_is_taken_back_when_it_changes_and_an_operators_level_stands(node):
    node.wish.sandbox.CopyFrom(SandboxWish(level=OFF, openings=[M2]))
    (stale,) = asked_by_settings(node, node.new_session())
    node.wish.sandbox.openings.append(PYPI)
    session_id = node.new_session()
    (fresh,) = asked_by_settings(node, session_id)
    assert (fresh.sandbox, list(fresh.openings)) == (OFF, [M2, PYPI])
    with refused(Reason.APPROVAL_CLOSED, "lapsed"):
        node.api.AnswerApproval(approval_id=stale.id, decision=DECISION_ALLOW)
    node.api.AnswerApproval(approval_id=fresh.id, decision=DECISION_ALLOW)
    assert chat(node, session_id).sandbox == OFF

    node.wish.sandbox.level = NETWORK
    node.new_session()
    set_project(node, FILES)
    assert chat(node, node.new_session()).sandbox == FILES


@pytest.mark.slow
def test_unattended_chats_are_denied_hosts_but_for_those_granted(node):
    modes = session_pb2.APPROVAL_MODE_ALL, session_pb2.APPROVAL_MODE_NONE, session_pb2.APPROVAL_MODE_ASK
    allowing, denying, asking = (node.new_session(approval_mode=mode) for mode in modes)
    for approval in (ask(node, allowing, PYPI), ask(node, denying, PYPI), ask(node, denying, M2)):
        assert (approval.answer.allowed, approval.answer.actor) == (False, "approval mode")
    waiting = ask(node, asking, PYPI)
    assert waiting.state == approval_pb2.APPROVAL_STATE_OPEN

    wildcard = {"project_id": chat(node, asking).project_id, "opening": {"kind": HOST, "target": " *.ORG "}}
    assert node.api.CreateGrant(grant=wildcard).grant.opening.target == "*.org"
    assert node.api.GetApproval(approval_id=waiting.id).approval.answer.allowed
    assert ask(node, allowing, PYPI).answer.allowed
    assert not ask(node, allowing, Opening(kind=HOST, target="pypi.org.example:443")).answer.allowed


@pytest.mark.slow
def test_a_push_leaves_a_grant_only_when_asked_to_and_never_for_a_forced_one(node):
    session_id = node.new_session()
    plain, forced = Opening(kind=PUSH, target="origin/fix"), Opening(kind=PUSH, target="origin/fix (forced)")
    node.api.AnswerApproval(approval_id=ask(node, session_id, plain).id, decision=DECISION_ALLOW)
    assert not node.api.ListGrants(session_id=session_id).grants

    always = {"decision": DECISION_ALLOW, "grant_scope": GRANT_SCOPE_PROJECT}
    node.api.AnswerApproval(approval_id=ask(node, session_id, plain).id, **always)
    assert ask(node, session_id, plain).answer.allowed
    approval = ask(node, session_id, forced)
    with refused(Reason.INVALID, "just this once"):
        node.api.AnswerApproval(approval_id=approval.id, **always)
    assert node.api.AnswerApproval(approval_id=approval.id, decision=DECISION_ALLOW).approval.answer.allowed


@pytest.mark.slow
def test_a_managers_children_and_a_fork_are_no_wider_than_where_they_came_from(node):
    manager = node.new_session(manager=True)
    start(node, manager, token="the manager's")
    as_manager = node.stack.connect("the manager's")
    with refused(Reason.FORBIDDEN, "wider than your own"):
        as_manager.CreateSession(harness="plain", sandbox=OFF)
    child = as_manager.CreateSession(harness="plain", sandbox=FILES).session.id
    for call, fields in (
        (as_manager.UpdateSession, {"session_id": child, "sandbox": OFF}),
        (as_manager.SetProjectSandbox, {"folder": node.folder, "sandbox": OFF}),
        (as_manager.CreateGrant, {"grant": {"session_id": child, "opening": M2}}),
        (as_manager.UpdateHost, {"unconfined": True}),
    ):
        with refused(Reason.FORBIDDEN):
            call(**fields)

    node.api.UpdateSession(session_id=manager, sandbox=NETWORK)
    assert node.take().apply_terms.level == NETWORK
    assert chat(node, child).sandbox == NETWORK
    assert as_manager.CreateSession(harness="plain").session.sandbox == NETWORK
    node.converse(child, "hello", "hi")
    assert node.api.ForkSession(session_id=child).session.sandbox == NETWORK

    node.api.UpdateSession(session_id=child, sandbox=OFF)
    with refused(Reason.FORBIDDEN, "wider than your own"):
        as_manager.SendPrompt(session_id=child, text="do it for me")


@pytest.mark.slow
def test_a_host_that_can_enforce_nothing_refuses_until_an_operator_chooses_and_only_for_so_long(node):
    earlier = node.new_session()
    with refused(Reason.INVALID, "can enforce"):
        node.api.UpdateHost(unconfined=True)
    node.leave()
    node.link(sandbox={"problem": "Install bubblewrap."})
    try:
        with refused(
            Reason.SANDBOX_UNAVAILABLE,
            "Install bubblewrap. Or let its agents do whatever you can, with `trussctl host unconfined",
        ):
            node.new_session()
        with refused(Reason.SANDBOX_UNAVAILABLE):
            node.api.SendPrompt(session_id=earlier, text="go")

        doctor = node.stack.trussctl("doctor", check=False).stdout
        assert any(line.split()[:2] == ["fail", "sandbox"] and "host unconfined" in line for line in doctor.split("\n"))

        node.stack.trussctl("host", "unconfined")
        assert [chat(node, each).sandbox for each in (earlier, node.new_session())] == [OFF, OFF]
        with refused(Reason.SANDBOX_UNAVAILABLE):
            node.new_session(sandbox=FILES)
        set_project(node, NETWORK)
        with refused(Reason.SANDBOX_UNAVAILABLE, "network"):
            node.new_session()
        set_project(node, FILES)
    finally:
        node.leave()
        node.link(sandbox=ABLE)
    assert not node.api.ListHosts().hosts[0].unconfined
    assert chat(node, earlier).sandbox == FILES


@pytest.mark.slow
def test_reached_hosts_keep_their_order_and_the_latest_outcome(node):
    session_id = node.new_session()
    for address, allowed in (("a:1", False), ("b:1", True), ("a:1", True)):
        node.emit(session_id, {"facts": {"reached_hosts": [{"address": address, "allowed": allowed}]}})
    assert [(each.address, each.allowed) for each in chat(node, session_id).reached_hosts] == [
        ("a:1", True),
        ("b:1", True),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "target"),
    [(WRITE, "build"), (WRITE, "~/a/../.ssh"), (WRITE, "~bob/x"), (WRITE, "/a/*"), (WRITE, "/a\nb"), (0, "/a")]
    + [(HOST, each) for each in ("", "*", "https://pypi.org", "a.org:99999", "a.*.org")],
)
def test_a_bad_opening_is_refused(node, kind, target):
    with refused(Reason.INVALID):
        node.api.CreateGrant(grant={"session_id": node.new_session(), "opening": {"kind": kind, "target": target}})


@pytest.mark.slow
def test_a_tool_grant_is_matched_against_where_a_path_leads(node):
    session_id = node.new_session()
    node.api.CreateGrant(grant={"session_id": session_id, "tool_kind": common_pb2.TOOL_KIND_EDIT, "pattern": "**"})
    tool = {"kind": common_pb2.TOOL_KIND_EDIT, "diffs": [{"path": f"{node.folder}/notes"}]}
    for real, allowed in (([], True), ([f"{node.folder}/real"], True), (["/elsewhere/notes"], False)):
        asked = {"id": new_id(), "kind": approval_pb2.APPROVAL_KIND_PERMISSION, "tool": tool, "real_paths": real}
        node.emit(session_id, {"approval_opened": asked})
        assert node.api.GetApproval(approval_id=asked["id"]).approval.answer.allowed == allowed


@pytest.mark.slow
def test_a_terminal_offers_to_allow_an_opening_always(node):
    session_id = node.new_session()
    approval = ask(node, session_id, M2)
    with Driver(node.stack, node.stack.project) as cli:
        terminal = cli.terminal("approval", "answer", approval.id)
        terminal.expect_exact("write ~/.m2")
        terminal.expect_exact("Allow? [y, p, n")
        terminal.sendline("p")
        terminal.expect_exact("Allowed by")
    (grant,) = node.api.ListGrants(session_id=session_id).grants
    assert (grant.opening, grant.project_id) == (M2, chat(node, session_id).project_id)
