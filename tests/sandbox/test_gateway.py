"""The way out of `network`, without a stack. Every server is the test's own, and so are the answers of the resolver."""

import asyncio
import contextlib
import socket
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from tests.support.refusal import refused
from truss_agent.features.tap.proxy import Proxy
from truss_agent.machine.sandbox.network import gateway as gateway_module
from truss_agent.machine.sandbox.network import relaying
from truss_agent.machine.sandbox.network.gateway import Gateway
from truss_api.errors import Reason
from truss_api.sandbox import checked_opening
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST

HELLO = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhello"


class Ports:
    """Stands for a sandbox's loopback. Each port of it is some free one of this machine's."""

    def __init__(self):
        self.real = {}

    def listen(self):
        return self.open_port(0)

    def open_port(self, port):
        listener = socket.create_server(("127.0.0.1", 0))
        self.real[port] = listener.getsockname()[1]
        return listener

    def close(self):
        pass


class Rig:
    def __init__(self, closing):
        self._closing, self._ports = closing, Ports()
        self.gateway = Gateway(self._ports, {}, None)
        self.questions, self.answer = asyncio.Queue(), asyncio.Future()

    def ask_a_person(self):
        async def ask(opening):
            self.questions.put_nowait(opening.target)
            return await self.answer

        self.gateway.keeper.ask = ask

    def grant(self, *hosts):
        self.gateway.follow([checked_opening(OPENING_KIND_HOST, host) for host in hosts])

    async def serve(self, host="127.0.0.1", reply=HELLO):
        """Its port, and a queue of each request's head with its connection."""
        heads = asyncio.Queue()

        async def attend(reader, writer):
            self._closing.callback(writer.close)
            with contextlib.suppress(asyncio.IncompleteReadError):
                heads.put_nowait((await reader.readuntil(b"\r\n\r\n"), reader, writer))
                if reply:
                    writer.write(reply)
                    writer.write_eof()

        server = await asyncio.start_server(attend, host, 0)
        self._closing.callback(server.close)
        return server.sockets[0].getsockname()[1], heads

    async def send(self, text, port=0):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._ports.real[port])
        self._closing.callback(writer.close)
        writer.write(text.encode())
        return reader, writer

    async def get(self, host):
        reader, _ = await self.send(request("GET", f"http://{host}/"))
        return await reader.read()

    async def get_by_the_tap(self, host, **env):
        tap = Proxy(lambda _: None, self.gateway)
        tap.upstream.follow(env, Path())
        try:
            async with httpx2.AsyncClient(trust_env=False) as client:
                return await client.get(tap.route(f"http://{host}/v1"))
        finally:
            await tap.close()


def request(method, target, body=""):
    return f"{method} {target} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n{body}"


@pytest.fixture
async def rig():
    with contextlib.ExitStack() as closing:
        rig = Rig(closing)
        await rig.gateway.open()
        yield rig
        await rig.gateway.close()


@pytest.fixture
def names(monkeypatch):
    """What each name under .test resolves to: addresses, with a port if that is to differ."""
    names, real = {}, socket.getaddrinfo

    def resolve(host, port, *args, **options):
        name = host.decode() if isinstance(host, bytes) else host
        places = names[name] if name.endswith(".test") else [host]
        pairs = [place if isinstance(place, tuple) else (place, port) for place in places]
        return [found for pair in pairs for found in real(*pair, *args, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture(params=["loopback", "interface"])
def own_number(request):
    """An address of this machine. One with no network has only its loopback."""
    numbers = [
        each.address for card in psutil.net_if_addrs().values() for each in card if each.family == socket.AF_INET
    ]
    outer = [number for number in numbers if not number.startswith(("127.", "169.254."))]
    return outer[0] if outer and request.param == "interface" else "127.0.0.1"


async def test_silent_and_waiting_connections_count_and_one_that_ends_makes_room(rig, monkeypatch):
    monkeypatch.setattr(gateway_module, "_MOST_CONNECTIONS", 2)
    rig.ask_a_person()
    reader, writer = await rig.send("")
    await rig.send(request("CONNECT", "waiting.test:443"))
    await rig.questions.get()
    extra, _ = await rig.send("")
    assert (await extra.read()).startswith(b"HTTP/1.1 503")

    writer.write_eof()
    await reader.read()
    await rig.send(request("CONNECT", "next.test:443"))
    assert await rig.questions.get() == "next.test:443"


async def test_a_request_that_never_ends_is_given_up(rig, monkeypatch):
    monkeypatch.setattr(gateway_module, "_REQUEST_SECONDS", 0.01)
    reader, _ = await rig.send("")
    assert (await reader.read()).startswith(b"HTTP/1.1 408")


async def test_of_a_post_and_its_retry_only_the_one_that_still_waits_is_sent(rig):
    port, heads = await rig.serve(reply=None)
    rig.ask_a_person()
    body = "x" * 1_000_000
    first, gone = await rig.send(request("POST", f"http://127.0.0.1:{port}/first", body))
    await rig.questions.get()
    retry, _ = await rig.send(request("POST", f"http://127.0.0.1:{port}/retry", body))
    gone.write_eof()
    assert await first.read() == b""

    rig.answer.set_result(True)
    head, reader, writer = await heads.get()
    assert head.startswith(b"POST /retry ") and await reader.readexactly(len(body)) == body.encode()
    writer.write(HELLO)
    writer.close()
    assert await retry.read() == HELLO and heads.empty()


async def test_a_request_too_large_to_wait_is_refused_and_its_question_stays(rig, monkeypatch):
    monkeypatch.setattr(relaying, "_MOST_HELD_BYTES", 3)
    rig.ask_a_person()
    reader, writer = await rig.send(request("POST", "http://large.test/", "body").removesuffix("body"))
    await rig.questions.get()
    writer.write(b"body")
    assert b"Send it again" in await reader.read()
    assert not rig.answer.done()


@pytest.mark.parametrize("tunnel", [False, True])
async def test_a_silent_server_is_left_when_its_client_ends(rig, monkeypatch, tunnel):
    monkeypatch.setattr(relaying, "_LAST_WORDS_SECONDS", 0.01)
    port, heads = await rig.serve(reply=None)
    rig.grant(host := f"127.0.0.1:{port}")
    reader, writer = await rig.send(request("CONNECT", host) * tunnel + request("GET", f"http://{host}/"))
    await heads.get()
    writer.write_eof()
    assert await reader.read() == b"HTTP/1.1 200 Connection established\r\n\r\n" * tunnel


async def test_a_client_that_ends_its_half_of_a_tunnel_gets_the_whole_answer(rig):
    port, heads = await rig.serve(reply=None)
    rig.grant(f"127.0.0.1:{port}")
    reader, writer = await rig.send(request("GET", "/"), port)
    writer.write_eof()
    _, from_client, to_client = await heads.get()
    await from_client.read()
    to_client.write(answer := b"x" * 20_000_000)
    to_client.close()
    assert len(await reader.read()) == len(answer)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux ignores a connection to a full queue.")
async def test_a_dead_address_does_not_hold_up_a_good_one(rig, names):
    port, _ = await rig.serve()
    with socket.create_server(("127.0.0.1", 0), backlog=0) as dead, socket.create_connection(dead.getsockname()):
        names["model.test"] = [dead.getsockname(), "127.0.0.1"]
        rig.gateway.admit(f"http://model.test:{port}")
        assert await rig.get(f"model.test:{port}") == HELLO


async def test_an_allowed_name_does_not_lead_to_this_machine(rig, names, own_number):
    port, heads = await rig.serve(own_number)
    names["site.test"] = names["vendor.test"] = [own_number]
    rig.grant(f"site.test:{port}", f"{own_number}:{port}")
    rig.gateway.admit("vendor.test")
    for host in (f"site.test:{port}", f"vendor.test:{port}"):
        assert b"leads to this machine" in await rig.get(host)
        assert "leads to this machine" in (await rig.get_by_the_tap(host)).text
    by_a_proxy = await rig.get_by_the_tap("vendor.test", HTTP_PROXY=f"http://site.test:{port}")
    assert "leads to this machine" in by_a_proxy.text
    assert heads.empty()
    assert await rig.get(f"{own_number}:{port}") == HELLO


async def test_the_name_of_its_own_model_may_lead_to_this_machine(rig, names, own_number):
    port, _ = await rig.serve(own_number)
    names["model.test"] = [own_number]
    rig.gateway.admit(f"http://model.test:{port}/v1")
    assert await rig.get(f"model.test:{port}") == HELLO
    assert (await rig.get_by_the_tap(f"model.test:{port}")).text == "hello"


async def test_the_tap_refuses_an_origin_that_is_not_allowed(rig):
    port, heads = await rig.serve()
    refusal = await rig.get_by_the_tap(host := f"127.0.0.1:{port}")
    assert (refusal.status_code, "does not allow 127.0.0.1" in refusal.text, heads.empty()) == (403, True, True)
    rig.grant(host)
    assert (await rig.get_by_the_tap(host)).text == "hello"


@pytest.mark.parametrize("host", ["localhost", "LocalHost.", "127.0.0.1", "[::1]"])
def test_this_machine_cannot_be_opened_without_a_port(host):
    with refused(Reason.INVALID, ":5432"):
        checked_opening(OPENING_KIND_HOST, host)


async def test_a_port_follows_the_name_that_is_granted_now(rig):
    port, _ = await rig.serve()
    rig.grant(f"localhost:{port}")
    rig.grant()
    reader, _ = await rig.send("", port)
    assert await reader.read() == b""
    rig.grant(f"127.0.0.1:{port}")
    reader, _ = await rig.send(request("GET", "/"), port)
    assert await reader.read() == HELLO
