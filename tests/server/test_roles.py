"""The role table, against every RPC that the hub really serves."""

import json
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub

from tests.support.cards import GOOD_WORK, new_project
from tests.support.fake_agent import script
from tests.support.refusal import refused
from tests.support.reviewers import install_reviewer
from tests.support.served import DESCRIPTORS
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.channel import bearer
from truss_api.errors import Reason, TrussError
from truss_api.v1 import session_pb2, token_pb2, watch_pb2
from truss_server.core.auth.roles import PUBLIC, ROLES
from truss_server.core.rpc.handlers import path_of

METHODS = {path_of(method): method for service in DESCRIPTORS for method in service.methods}
# Their retries are harmless by other means.
WITHOUT_REQUEST_ID = {
    *("WriteTerminal", "ResizeTerminal", "Link", "Relay", "FetchPack", "Tunnel", "OpenPreview"),
    *("NoteLook", "HoldLook"),
}
READING = ("Get", "List", "Read", "Find", "Search", "Resolve", "Compare", "Export", "Watch")


@pytest.fixture
def agent(api, new_session):
    """A session whose harness is running, and that harness's token."""
    session = new_session()
    return session, token_of(api, session)


def token_of(api, session):
    api.wait_turn(api.SendPrompt(session_id=session.id, text=script({"say_environment": True})).turn)
    (said,) = (item.text for item in api.items(session.id) if item.text.startswith("{"))
    return json.loads(said)["TRUSS_TOKEN"]


def reason_given(api, path, secret):
    """For a request that cannot be parsed, so that an RPC which admits the caller does nothing."""
    try:
        next(api.channel.stream_stream(path)(iter([b"\xff"]), metadata=bearer(secret), timeout=60))
    except grpc.RpcError as error:
        return TrussError.from_rpc(error).reason


def test_the_table_and_the_api_name_the_same_rpcs():
    assert {path for path in ROLES.keys() | PUBLIC if path.startswith("/truss_")} == METHODS.keys()


def test_every_list_is_paged_and_every_change_can_be_retried():
    for method in METHODS.values():
        fields = method.input_type.fields_by_name
        if method.name.startswith("List"):
            assert "page_token" in fields and "next_page_token" in method.output_type.fields_by_name, method.name
        elif not method.name.startswith(READING):
            assert "request_id" in fields or method.name in WITHOUT_REQUEST_ID, method.name


def test_a_viewer_may_call_nothing_that_changes_anything():
    allowed = [
        METHODS[path].name for path, roles in ROLES.items() if token_pb2.ROLE_VIEWER in roles and path in METHODS
    ]
    assert allowed and all(name.startswith(READING) for name in allowed)


def test_no_agent_may_approve_grant_merge_or_set_what_a_node_runs():
    gates = ("AnswerApproval", "ApproveTask", "CreateGrant", "CompleteTask", "UpdateSession", "AddHarness")
    gates += ("SetBoardLimits", "SetBudget", "CreateToken", "SetPluginEnabled", "SetGlobalPractices", "WriteFile")
    assert [ROLES[path] for path in METHODS if METHODS[path].name in gates] == [{token_pb2.ROLE_OPERATOR}] * len(gates)


@pytest.fixture
def reviewers_token(shared_stack, api, tmp_path):
    chat = WorktreeChat.start(shared_stack, new_project(tmp_path / "reviewed"), GOOD_WORK)
    reviewer = install_reviewer(api, {"run": 'echo "$TRUSS_TOKEN" > new; mv new token'}, {"wait_for": "never"})
    api.AskForOpinion(worktree_id=chat.id, harness=reviewer)
    chat_id = chat.until(lambda work: work.opinion.session_id, "its reviewer").opinion.session_id
    file = Path(api.GetSession(session_id=chat_id).session.folder, "token")
    wait_for(file.exists, "its token", 120)
    yield file.read_text().strip()
    api.DropWork(worktree_id=chat.id)


def test_each_role_is_admitted_to_its_own_rpcs_alone(shared_stack, api, agent, new_session, reviewers_token):
    secrets = {
        token_pb2.ROLE_OPERATOR: shared_stack.home.operator_token.read(),
        token_pb2.ROLE_VIEWER: api.CreateToken(name="viewer", role=token_pb2.ROLE_VIEWER).secret,
        token_pb2.ROLE_NODE: shared_stack.home.node_token.read(),
        token_pb2.ROLE_AGENT: agent[1],
        token_pb2.ROLE_MANAGER: token_of(api, new_session(manager=True)),
        token_pb2.ROLE_REVIEWER: reviewers_token,
    }
    assert secrets.keys() == set(token_pb2.Role.values()) - {token_pb2.ROLE_UNSPECIFIED}
    answering = {path for path in METHODS if reason_given(api, path, "") != Reason.BAD_TOKEN}
    assert answering == PUBLIC & METHODS.keys()
    for role, secret in secrets.items():
        forbidden = {path for path in METHODS if reason_given(api, path, secret) == Reason.FORBIDDEN}
        assert forbidden == {path for path in METHODS.keys() - PUBLIC if role not in ROLES[path]}
    unlisted = "/truss_api.v1.HubService/Unlisted"
    assert reason_given(api, unlisted, secrets[token_pb2.ROLE_OPERATOR]) == Reason.VERSION_MISMATCH


def test_an_agent_sees_its_own_session_and_no_other(shared_stack, api, new_session, agent):
    own, other = agent[0], new_session()
    api.SendPrompt(session_id=other.id, text=script({"shell": "true"}))
    approval = api.wait_approval(other.id)
    as_agent = shared_stack.connect(agent[1])

    assert [session.id for session in as_agent.ListSessions().sessions] == [own.id]
    assert not as_agent.ListApprovals().approvals
    for call in (as_agent.GetSession, as_agent.ListItems, as_agent.ListTurns, as_agent.ListApprovals):
        with refused(Reason.NOT_FOUND):
            call(session_id=other.id)
    with refused(Reason.NOT_FOUND):
        as_agent.GetApproval(approval_id=approval.id)
    for interest in (
        {"topic": watch_pb2.TOPIC_SESSIONS},
        {"topic": watch_pb2.TOPIC_TRANSCRIPT, "session_id": other.id},
    ):
        with refused(Reason.FORBIDDEN):
            next(as_agent.Watch(interests=[interest]))


def test_a_viewer_sees_no_harness_definition_and_no_terminal(shared_stack, api):
    viewer = shared_stack.connect(api.CreateToken(name="viewer", role=token_pb2.ROLE_VIEWER).secret)
    assert any(harness.HasField("definition") for harness in api.ListHarnesses().harnesses)

    (update,) = next(viewer.Watch(interests=[{"topic": watch_pb2.TOPIC_HARNESSES}])).updates
    seen = [*viewer.ListHarnesses().harnesses, *(change.harness for change in update.changes)]
    assert seen and not any(harness.HasField("definition") for harness in seen)
    for topic in (watch_pb2.TOPIC_TERMINALS, watch_pb2.TOPIC_TERMINAL_OUTPUT):
        with refused(Reason.FORBIDDEN):
            next(viewer.Watch(interests=[{"topic": topic}]))


def test_a_viewer_cannot_read_tapped_requests(shared_stack, api, new_session):
    viewer = shared_stack.connect(api.CreateToken(name="prometheus", role=token_pb2.ROLE_VIEWER).secret)
    session_id = new_session().id
    assert next(viewer.ExportSession(session_id=session_id, format=session_pb2.EXPORT_FORMAT_JSONL)).data
    with refused(Reason.FORBIDDEN):
        next(viewer.ExportSession(session_id=session_id, format=session_pb2.EXPORT_FORMAT_HAR))
    with refused(Reason.FORBIDDEN):
        viewer.GetCallDetail(session_id=session_id, call_id="any")
    with refused(Reason.FORBIDDEN):
        next(viewer.ReadCallBody(session_id=session_id, call_id="any"))


def test_health_is_open_and_reflection_needs_a_token(shared_stack, api):
    health = health_pb2_grpc.HealthStub(api.channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health_pb2.HealthCheckResponse.SERVING
    with refused(Reason.BAD_TOKEN):
        ProtoReflectionDescriptorDatabase(api.channel).get_services()
    ask = iter([ServerReflectionRequest(list_services="")])
    token = bearer(shared_stack.home.operator_token.read())
    (listed,) = ServerReflectionStub(api.channel).ServerReflectionInfo(ask, metadata=token)
    assert {service.name for service in listed.list_services_response.service} > {s.full_name for s in DESCRIPTORS}
