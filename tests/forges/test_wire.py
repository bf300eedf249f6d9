"""What every forge's connection does about outages, redirects, rate limits and long logs."""

import time

import pytest

from tests.support.forges.smart_http import Listener, Reply
from tests.support.refusal import refused
from truss_agent.features.forges.repository import RateLimited
from truss_agent.features.forges.wire import LOG_BYTES, Wire
from truss_api.errors import Reason
from truss_api.v1.forge_pb2 import Forge

LOGIN = {"private-token": "secret"}


class Server(Listener):
    def __init__(self):
        self.replies, self.seen = {}, []
        super().__init__(lambda request: self.seen.append(request) or self.replies[request.path])


@pytest.fixture
def home():
    yield (server := Server())
    server.close()


@pytest.fixture
def elsewhere():
    yield (server := Server())
    server.close()


@pytest.fixture
async def wire(home):
    yield (made := Wire(Forge(url=home.url, name="Forge")))
    await made.close()


async def test_the_token_follows_a_redirect_on_its_own_host_only(wire, home, elsewhere):
    home.replies["/old"] = Reply(301, headers={"Location": "/new"})
    home.replies["/new"] = Reply(302, headers={"Location": f"{elsewhere.url}/log"})
    elsewhere.replies["/log"] = Reply(200, b"x" * LOG_BYTES + b"the end")

    log = (await wire.tail(f"{home.url}/old", LOGIN)).content
    await wire.send("GET", f"{elsewhere.url}/log", LOGIN)

    assert len(log) == LOG_BYTES and log.endswith(b"the end")
    assert [each.headers["private-token"] for each in home.seen + elsewhere.seen] == ["secret", "secret", None, None]
    assert wire.requests == 2


async def test_a_change_is_sent_on_only_whole_and_to_the_same_host(wire, home, elsewhere):
    home.replies["/renamed"] = Reply(307, headers={"Location": "/new"})
    home.replies["/moved"] = Reply(301, headers={"Location": "/new"})
    home.replies["/away"] = Reply(307, headers={"Location": f"{elsewhere.url}/new"})
    home.replies["/new"] = Reply(201)

    assert (await wire.send("POST", f"{home.url}/renamed", LOGIN, b"words")).status_code == 201
    for path in ("moved", "away"):
        with refused(Reason.FORGE_REFUSED, "has moved"):
            await wire.send("POST", f"{home.url}/{path}", LOGIN, b"words")

    assert [(each.method, each.body) for each in home.seen if each.path == "/new"] == [("POST", b"words")]
    assert not elsewhere.seen


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {}, 60),
        (403, {"Retry-After": 7}, 7),
        (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 10**6}, 3600),
    ],
    ids=["unsaid", "retry-after", "a wrong clock"],
)
async def test_nothing_is_sent_while_a_limit_lasts(wire, home, status, headers, seconds):
    home.replies["/"] = Reply(status, headers=headers)
    with pytest.raises(RateLimited) as first:
        await wire.send("GET", home.url, LOGIN)
    with pytest.raises(RateLimited):
        await wire.send("GET", home.url, LOGIN)
    assert (first.value.seconds, len(home.seen)) == (seconds, 1)


async def test_an_outage_is_said_plainly_and_passes(wire, home):
    home.replies |= {"/": Reply(200), "/broken": Reply(502), "/loop": Reply(302, headers={"Location": "/loop"})}
    with refused(Reason.FORGE_UNREACHABLE, "502"):
        await wire.send("GET", f"{home.url}/broken", LOGIN)
    with refused(Reason.FORGE_UNREACHABLE, "redirects"):
        await wire.send("GET", f"{home.url}/loop", LOGIN)
    home.down = True
    with refused(Reason.FORGE_UNREACHABLE, "Forge cannot be reached"):
        await wire.send("GET", home.url, LOGIN)
    home.down = False
    assert (await wire.send("GET", home.url, LOGIN)).status_code == 200
