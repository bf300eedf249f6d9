"""HTTP and WebSockets on their way through the hub to a node's dev server."""

import contextlib
import hashlib
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import pytest

from tests.previews.busy import MIB, start_busy_app
from tests.previews.visiting import Visitor, port_of
from tests.support.stack import Stack
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("proxy").resolve())) as stack:
        stack.preview = start_busy_app(stack.start())
        yield stack
        assert "Traceback" not in stack.output()


@pytest.fixture
def visitor(hub):
    with Visitor() as client:
        client.enter(hub.api, hub.preview).raise_for_status()
        yield client


def at_work(visitor):
    return visitor.get("/at-work").json()


def raw_head(visitor):
    request = visitor.build_request("GET", "/")
    return f"Host: {request.headers['host']}\r\nCookie: {request.headers['cookie']}\r\n"


def exchange(visitor, text):
    """All that comes back, until the hub hangs up."""
    with socket.create_connection(("127.0.0.1", port_of(visitor.link)), timeout=60) as connection:
        connection.sendall(text.encode())
        return connection.makefile("rb").read().decode()


def test_a_request_arrives_as_it_was_sent_but_for_its_host(hub, visitor):
    seen = visitor.get("/echo/a%2Fb//c?x=%26&x=2", headers=[("x-twice", "1"), ("x-twice", "2")]).json()
    assert seen["target"] == "/echo/a%2Fb//c?x=%26&x=2"
    assert [value for name, value in seen["headers"] if name.lower() == "x-twice"] == ["1", "2"]
    assert ["Host", f"localhost:{hub.preview.port}"] in [[name.title(), value] for name, value in seen["headers"]]


def test_redirects_and_links_stay_in_the_preview(visitor):
    assert visitor.get("/away").url == f"{visitor.link.origin}/small"
    page = visitor.get("/", headers={"accept": "text/html"}).text
    assert page.startswith("<html><head><script")
    assert f'href="{visitor.link.origin}/next"' in page
    fetched = visitor.get("/", headers={"accept": "text/html, application/xhtml+xml", "sec-fetch-dest": "empty"})
    assert fetched.text == f'<html><head></head><a href="{visitor.link.origin}/next">on</a>'
    assert visitor.head("/", headers={"accept": "text/html"}).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_arrives_whole(visitor, chunked):
    body = random.Random(1).randbytes(12 * MIB + 1)
    seen = visitor.put("/echo", content=iter([body[:5], body[5:]]) if chunked else body).json()
    assert (seen["size"], seen["digest"]) == (len(body), hashlib.sha256(body).hexdigest())


def test_a_download_arrives_whole(visitor):
    assert visitor.get("/download/20").content == b"".join(bytes([number]) * MIB for number in range(20))


def test_a_stream_comes_as_it_is_written(visitor):
    with visitor.stream("GET", "/events") as events:
        lines = filter(None, events.iter_lines())
        assert next(lines) == "data: first"
        visitor.post("/release")
        assert list(lines) == ["data: second"]


@pytest.mark.parametrize("path", ["/events", "/download/100000"])
def test_a_browser_that_leaves_ends_its_request(visitor, path):
    with visitor.stream("GET", path):
        assert at_work(visitor) == [path]
    wait_for(lambda: not at_work(visitor), "the app to see that its client has left")


def test_answers_are_never_mixed_up(hub, visitor):
    """Connections are kept, closed by the app, dropped by the browser and used again, many at once."""

    def browse(seed):
        dice = random.Random(seed)
        with Visitor() as client:
            client.base_url, client.cookies = visitor.base_url, visitor.cookies
            for number in range(25):
                if (kind := dice.randrange(4)) == 0:
                    assert client.get("/small?close").text == "small"
                elif kind == 1:
                    with client.stream("GET", "/download/3"):
                        pass
                headers = {"connection": "close"} if dice.random() < 0.3 else {}
                seen = client.post(f"/echo/{seed}/{number}", content=b"x" * number, headers=headers).json()
                assert (seen["target"], seen["size"]) == (f"/echo/{seed}/{number}", number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(browse, range(8)))


async def test_a_websocket_carries_both_ways(visitor):
    sent = visitor.build_request("GET", "/socket").headers
    headers = {"host": sent["host"], "cookie": sent["cookie"], "origin": visitor.link.origin}
    url = f"http://127.0.0.1:{port_of(visitor.link)}/socket"
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(url, headers=headers, protocols=["reload"], max_msg_size=0) as connection,
    ):
        assert (connection.protocol, await connection.receive_str()) == ("reload", "hello")
        for message in (b"ab", random.Random(2).randbytes(3 * MIB)):
            await connection.send_bytes(message)
            assert await connection.receive_bytes() == message[::-1]
    wait_for(lambda: not at_work(visitor), "the app to see the socket close")


@pytest.mark.parametrize("how", ["silent", "junk"])
def test_no_answer_is_said_plainly(visitor, how):
    visitor.get("/small?close")
    answer = visitor.get(f"/broken/{how}")
    assert answer.status_code >= 500
    assert "did not answer in plain HTTP" in answer.text
    assert visitor.get("/small").text == "small"


def test_half_an_answer_is_not_taken_for_a_whole_one(visitor):
    with pytest.raises(httpx.TransportError):
        visitor.get("/broken/half")


def test_requests_sent_together_are_each_shown_to_the_gate(visitor):
    head = raw_head(visitor)
    stranger = head.partition("Cookie")[0]
    first = f"GET /small HTTP/1.1\r\n{head}Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n\r\n"
    answers = exchange(visitor, f"{first}GET /small HTTP/1.1\r\n{stranger}Connection: close\r\n\r\n")
    assert [each[:3] for each in answers.split("HTTP/1.1 ")[1:]] == ["200", "401"]


@pytest.mark.parametrize("line", ["CONNECT localhost:1 HTTP/1.1", "GET http://localhost:1/ HTTP/1.1", "nonsense"])
def test_it_is_no_proxy_to_other_ports(visitor, line):
    assert exchange(visitor, f"{line}\r\n{raw_head(visitor)}\r\n").startswith("HTTP/1.1 400 ")


def test_a_restart_of_the_hub_cuts_a_stream_and_the_next_request_is_served(hub, visitor):
    with visitor.stream("GET", "/events") as events:
        hub.kill_hub()
        with pytest.raises(httpx.TransportError):
            events.read()
    hub.start_hub()
    wait_for(lambda: not at_work(visitor), "the node to let go of the stream")
