"""What lasts only a while, on a hub whose clock the test moves."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta

import pytest

from tests.server.played_node import PlayedNode
from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import approval_pb2, common_pb2, token_pb2, watch_pb2
from truss_server.app.startup import running_hub
from truss_server.core.store.upkeep import prune
from truss_server.fleet.hosts.links import record_heard


class Timeline:
    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)

    async def run(self, stack, scenario):
        """The scenario blocks, so it gets a thread."""
        self._loop = asyncio.get_running_loop()
        stack.home.create()
        async with running_hub(stack.home, 0, 0, clock=lambda: self.now) as self._hub:
            stack.api = stack.connect(stack.home.operator_token.read())
            with contextlib.closing(await asyncio.to_thread(PlayedNode(stack).link)) as node:
                await asyncio.to_thread(scenario, node)

    def advance(self, **span):
        self.now += timedelta(**span)
        self._write(prune)

    def note_hosts(self):
        self._write(lambda tx: record_heard(tx, self._hub.links))

    def _write(self, job):
        asyncio.run_coroutine_threadsafe(self._hub.database.write(job), self._loop).result()


@pytest.fixture
def timeline():
    return Timeline()


async def test_a_sign_in_link_lasts_ten_minutes(bare_stack, timeline):
    def scenario(node):
        early, late = node.api.CreateLoginCode().code, node.api.CreateLoginCode().code
        timeline.advance(minutes=9, seconds=59)
        assert node.api.ExchangeLoginCode(code=early).secret
        timeline.advance(seconds=1)
        with refused(Reason.BAD_LOGIN_CODE, "expired"):
            node.api.ExchangeLoginCode(code=late)

    await timeline.run(bare_stack, scenario)


async def test_a_tokens_last_use_is_listed_at_once_and_outlasts_the_hub(bare_stack, timeline):
    used_at = timeline.now + timedelta(hours=1)

    def uses(api):
        tokens = api.ListTokens().tokens
        return {token.name: token.use_time.ToDatetime(UTC) for token in tokens if token.HasField("use_time")}

    def scenario(node):
        used, _ = (node.api.CreateToken(name=name, role=token_pb2.ROLE_VIEWER) for name in ("used", "idle"))
        timeline.advance(hours=1)
        bare_stack.connect(used.secret).GetStatus()
        timeline.advance(hours=1)
        later(node)

    def later(node):
        assert uses(node.api) == {"used": used_at, "trussctl": timeline.now}

    await timeline.run(bare_stack, scenario)
    await timeline.run(bare_stack, later)


async def test_a_host_was_last_seen_when_it_was_last_heard(bare_stack, timeline):
    def scenario(node):
        session_id = node.new_session()
        for then in (timeline.note_hosts, node.leave):
            timeline.advance(hours=1)
            heard_at = timeline.now
            node.emit(session_id, {"command_received": {"command_id": "any"}})
            timeline.advance(hours=1)
            then()
            assert node.api.ListHosts().hosts[0].seen_time.ToDatetime(UTC) == heard_at

    await timeline.run(bare_stack, scenario)


def test_a_hubs_restart_is_no_sighting_of_its_hosts(bare_stack):
    bare_stack.start_hub()
    with contextlib.closing(PlayedNode(bare_stack).link()):
        bare_stack.kill_hub()
    killed_at = datetime.now(UTC)
    bare_stack.start_hub()
    (host,) = bare_stack.api.ListHosts().hosts
    assert not host.online and host.HasField("seen_time") and host.seen_time.ToDatetime(UTC) < killed_at


async def test_an_expired_grant_answers_nothing(bare_stack, timeline):
    def scenario(node):
        session_id = node.new_session()
        grant = {"session_id": session_id, "tool_kind": common_pb2.TOOL_KIND_EXECUTE, "pattern": "ls"}
        with refused(Reason.INVALID, "in the past"):
            node.api.CreateGrant(grant=grant | {"expire_time": timeline.now})
        node.api.CreateGrant(grant=grant | {"expire_time": timeline.now + timedelta(hours=1)})

        def state_of(approval_id):
            tool = {"kind": common_pb2.TOOL_KIND_EXECUTE, "command": {"text": "ls"}}
            asked = {"id": approval_id, "kind": approval_pb2.APPROVAL_KIND_PERMISSION, "tool": tool}
            node.emit(session_id, {"approval_opened": asked})
            return node.api.GetApproval(approval_id=approval_id).approval.state

        assert state_of("a1") == approval_pb2.APPROVAL_STATE_ANSWERED
        timeline.advance(hours=1)
        assert state_of("a2") == approval_pb2.APPROVAL_STATE_OPEN
        assert not node.api.ListGrants().grants

    await timeline.run(bare_stack, scenario)


async def test_a_cursor_from_before_a_forgotten_deletion_is_reset(bare_stack, timeline):
    def scenario(node):
        kept, gone = node.new_session(), node.new_session()
        interest = {"topic": watch_pb2.TOPIC_SESSIONS, "cursor": node.api.ListSessions().cursor}
        node.api.DeleteSession(session_id=gone)

        def caught_up():
            (update,) = next(node.api.Watch(interests=[interest])).updates
            return update.reset, [(change.session.id, change.deletion.id) for change in update.changes]

        timeline.advance(days=29)
        assert caught_up() == (False, [("", gone)])
        timeline.advance(days=2)
        assert caught_up() == (True, [(kept, "")])

    await timeline.run(bare_stack, scenario)
