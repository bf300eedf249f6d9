"""The Python client on a real hub."""

from contextlib import aclosing

import pytest
from grpc import StatusCode, aio

from tests.support.fake_agent import script
from truss_api.errors import Reason, TrussError
from truss_api.v1.common_pb2 import Cursor
from truss_api.v1.session_pb2 import CreateSessionRequest, ListSessionsRequest
from truss_clients.client import Client
from truss_clients.endpoint import Endpoint
from truss_clients.queries import get_session
from truss_clients.transcript import Transcript
from truss_clients.watch import follow


@pytest.fixture
async def client(cli):
    home = cli.stack.home
    async with Client(Endpoint(home.hub_of_node(), home.operator_token.read())) as client:
        yield client


async def test_a_request_whose_reply_is_lost_takes_effect_once(cli, client):
    replies = []

    async def lose_the_first_reply(request, **options):
        replies.append(await client.sessions.CreateSession(request, **options))
        if len(replies) == 1:
            raise aio.AioRpcError(StatusCode.UNAVAILABLE, aio.Metadata(), aio.Metadata())
        return replies[-1]

    request = CreateSessionRequest(harness="fake", folder=str(cli.folder))
    await client.call(lose_the_first_reply, request)
    assert (len(replies), len(cli.sessions())) == (2, 1)

    await client.call(client.sessions.CreateSession, request)
    paged = ListSessionsRequest(page_size=1, project_id=replies[0].session.project_id)
    assert len(await client.rows(client.sessions.ListSessions, paged, lambda page: page.sessions)) == 2


async def test_following_from_another_databases_cursor_gives_the_whole_transcript(cli, client):
    turn = cli.api.wait_turn(cli.begin(script({"say": "é"}, {"say_large": 200_000})))
    transcript = Transcript(await get_session(client, turn.session_id))
    async with aclosing(follow(client, transcript, Cursor(database_id="other", revision=1 << 40))) as stream:
        news = await anext(stream)
        assert [entry.text for entry in news.changed] == [item.text for item in cli.api.items(turn.session_id)]
        assert news.changed[-1].text == "é" + "x" * 200_000

        cli.api.DeleteSession(session_id=turn.session_id)
        with pytest.raises(TrussError) as refusal:
            async for _ in stream:
                pass
        assert refusal.value.reason == Reason.NOT_FOUND
