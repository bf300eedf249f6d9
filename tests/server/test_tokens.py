from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import token_pb2, watch_pb2


def test_a_sign_in_code_works_once_but_for_a_retry_of_that_same_exchange(shared_stack, api):
    stranger = shared_stack.connect(None)
    link = api.CreateLoginCode(role=token_pb2.ROLE_VIEWER)
    assert link.url == f"{api.GetStatus().web_url}/#code={link.code}"

    lost = stranger.ExchangeLoginCode(request_id="exchange", code=link.code, device_name="phone")
    kept = stranger.ExchangeLoginCode(request_id="exchange", code=link.code, device_name="phone")
    assert kept.token.id == lost.token.id
    caller = shared_stack.connect(kept.secret).GetStatus().caller
    assert (caller.name, caller.role) == ("phone", token_pb2.ROLE_VIEWER)
    with refused(Reason.BAD_TOKEN):
        shared_stack.connect(lost.secret).GetStatus()
    for request_id in ("", "another"):
        with refused(Reason.BAD_LOGIN_CODE, "used already"):
            stranger.ExchangeLoginCode(request_id=request_id, code=link.code)

    api.RevokeToken(token_id=kept.token.id)
    with refused(Reason.BAD_LOGIN_CODE):
        stranger.ExchangeLoginCode(request_id="exchange", code=link.code)


def test_revoking_ends_open_streams_at_once(shared_stack, api):
    made = api.CreateToken(name="script", role=token_pb2.ROLE_OPERATOR)
    stream = shared_stack.connect(made.secret).Watch(interests=[{"topic": watch_pb2.TOPIC_HOSTS}])
    next(stream)
    api.RevokeToken(token_id=made.token.id[:8])
    with refused(Reason.BAD_TOKEN, "revoked"):
        list(stream)


def test_operators_watch_tokens_come_change_name_and_go(shared_stack, api):
    interests = [{"topic": watch_pb2.TOPIC_TOKENS, "cursor": api.ListTokens().cursor}]
    stream = api.Watch(interests=interests)
    changes = (change for response in stream for update in response.updates for change in update.changes)
    made = api.CreateToken(name="tablet", role=token_pb2.ROLE_VIEWER)
    assert any(change.token.name == "tablet" for change in changes)
    viewer = shared_stack.connect(made.secret)
    with refused(Reason.FORBIDDEN):
        next(viewer.Watch(interests=interests))

    api.RenameToken(token_id=made.token.id[:8], name="Kitchen")
    assert any(change.token.name == "Kitchen" for change in changes)
    assert viewer.GetStatus().caller.name == "Kitchen"
    with refused(Reason.INVALID):
        api.RenameToken(token_id=made.token.id, name=" ")
    with refused(Reason.UNSUPPORTED, "keeps its name"):
        api.RenameToken(token_id="local-node", name="mine")

    api.RevokeToken(token_id=made.token.id)
    assert any(change.deletion.id == made.token.id for change in changes)
    stream.cancel()


def test_no_secret_is_stored_and_only_the_owner_can_read_the_home(shared_stack, api):
    secrets = [api.CreateToken(name="ci", role=token_pb2.ROLE_VIEWER).secret, api.CreateLoginCode().code]
    secrets += [shared_stack.home.operator_token.read(), shared_stack.home.node_token.read()]
    files = list(shared_stack.home.hub.iterdir())
    stored = b"".join(path.read_bytes() for path in files)
    assert not [secret for secret in secrets if secret.encode() in stored]
    assert not [path for path in (shared_stack.home.root, *files) if path.stat().st_mode & 0o077]


def test_no_nodes_token_can_be_made_and_the_machines_own_cannot_be_revoked(api):
    for role in (token_pb2.ROLE_NODE, token_pb2.ROLE_MANAGER, 99):
        with refused(Reason.INVALID):
            api.CreateToken(name="x", role=role)
    with refused(Reason.UNSUPPORTED, "lock this machine out"):
        api.RevokeToken(token_id=api.GetStatus().caller.id)
