"""The level `network`: its model, Truss and allowed hosts only. Every server here is the test's own."""

import contextlib
import http.server
import socket
import sys
import threading

import pytest

from tests.support import fake_agent
from tests.support.fake_agent import script
from tests.support.proxies import HOST, URL, CompanyProxy
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_api.v1 import approval_pb2 as approval_pb
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST, SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED


class _Answering(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.asked.append((self.path, self.headers["host"], body))
        self.send_response(200)
        self.send_header("content-length", "5")
        self.end_headers()
        self.wfile.write(b"hello")

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def site():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Answering) as server:
        server.asked, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def company(site, tmp_path_factory):
    with CompanyProxy(tmp_path_factory.mktemp("company"), site.server_port) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def stack(tmp_path_factory, company, site):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("network").resolve(), strict=True)) as stack:
        stack.link("curl")
        api = stack.start().api
        fake_agent.install(api)
        fake_agent.install(api, "at-work", HTTPS_PROXY=company.address, CURL_CA_BUNDLE=str(company.authority))
        fake_agent.install(
            api, "by-socks", ALL_PROXY=f"socks5://{company.address}", CURL_CA_BUNDLE=str(company.authority)
        )
        fake_agent.install(api, "by-plain", HTTP_PROXY=site.address)
        yield stack
        print(stack.output())


class Chat:
    def __init__(self, stack, folder, harness="fake", sandbox=SANDBOX_LEVEL_NETWORK, **fields):
        self.api, self.said = stack.api, folder / "said"
        self.id = self.api.CreateSession(harness=harness, folder=str(folder), sandbox=sandbox, **fields).session.id

    def begin(self, command):
        return self.api.SendPrompt(session_id=self.id, text=script({"run": f"({command}) >said 2>&1; true"})).turn

    def finish(self, turn):
        assert (ended := self.api.wait_turn(turn)).state == TURN_STATE_COMPLETED, ended.error
        return self.said.read_text()

    def run(self, command):
        return self.finish(self.begin(command))

    def answer(self, target, decision, **fields):
        asked = self.api.wait_approval(self.id)
        assert [(each.kind, each.target) for each in asked.openings] == [(OPENING_KIND_HOST, target)]
        self.api.AnswerApproval(approval_id=asked.id, decision=decision, **fields)

    def grant(self, target):
        opening = {"kind": OPENING_KIND_HOST, "target": target}
        return self.api.CreateGrant(grant={"session_id": self.id, "opening": opening}).grant

    @property
    def reached(self):
        return [(each.address, each.allowed) for each in self.api.GetSession(session_id=self.id).session.reached_hosts]

    @property
    def questions(self):
        return len(self.api.ListApprovals(session_id=self.id, include_closed=True).approvals)


def test_another_host_is_an_approval_while_the_connection_waits(stack, tmp_path, company):
    chat, before = Chat(stack, tmp_path, "at-work"), len(company.tunnels)
    turn = chat.begin(f"curl -sS {URL} & curl -sS {URL}; wait")
    stack.api.wait_approval(chat.id)
    assert len(company.tunnels) == before
    chat.answer(f"{HOST}:443", approval_pb.DECISION_ALLOW)
    assert chat.finish(turn) == "hellohello"
    assert chat.run(f"curl -sS {URL}") == "hello"
    assert (chat.questions, chat.reached) == (1, [(f"{HOST}:443", True)])


def test_nothing_goes_round_the_proxy_but_its_own_server_and_truss_answer(stack, tmp_path, site):
    direct = f"curl -sS --noproxy '*' http://{site.address}"
    assert Chat(stack, tmp_path, sandbox=SANDBOX_LEVEL_FILES).run(direct) == "hello"
    chat = Chat(stack, tmp_path)
    assert "Failed to connect" in chat.run(direct)
    assert chat.run("tail -n +3 /proc/net/dev | cut -d: -f1 | grep -v -e tunl -e sit | tr -d ' '") == "lo\n"

    (tmp_path / "page").write_text("mine")
    serving = script({"terminal": f"{sys.executable} -m http.server -b 127.0.0.1 {site.server_port}"})
    stack.api.wait_turn(stack.api.SendPrompt(session_id=chat.id, text=serving).turn)
    assert chat.run(f"until curl -s http://{site.address}/page; do sleep 0.05; done") == "mine"
    chat.run("trussctl todo add 'From inside'")
    assert [todo.title for todo in stack.api.ListTodos().todos] == ["From inside"]
    assert chat.questions == 0


@pytest.mark.slow
def test_a_refused_host_is_not_asked_for_again_until_the_next_turn(stack, tmp_path, company):
    chat, before = Chat(stack, tmp_path, "at-work"), len(company.tunnels)
    turn = chat.begin(f"curl -sS {URL}; curl -sS http://{HOST}:443")
    chat.answer(f"{HOST}:443", approval_pb.DECISION_DENY)
    said = chat.finish(turn)
    assert ("403" in said, f"sandbox does not allow {HOST}:443" in said) == (True, True)
    assert (chat.questions, chat.reached, len(company.tunnels)) == (1, [(f"{HOST}:443", False)], before)

    turn = chat.begin(f"curl -sS {URL}")
    chat.answer(f"{HOST}:443", approval_pb.DECISION_ALLOW)
    assert (chat.finish(turn), chat.reached) == ("hello", [(f"{HOST}:443", True)])


@pytest.mark.slow
def test_unattended_a_host_is_denied_and_listed(stack, tmp_path):
    chat = Chat(stack, tmp_path, "at-work", approval_mode=APPROVAL_MODE_ALL)
    assert "403" in chat.run(f"curl -sS {URL}")
    assert chat.reached == [(f"{HOST}:443", False)]


@pytest.mark.slow
def test_a_socks_proxy_is_chained_to_and_a_revoked_grant_counts_at_once(stack, tmp_path, company):
    chat = Chat(stack, tmp_path, "by-socks", approval_mode=APPROVAL_MODE_ALL)
    grant = chat.grant("*.invalid")
    assert (chat.run(f"curl -sS {URL}"), company.tunnels[-1]) == ("hello", ("socks", HOST))
    stack.api.RevokeGrant(grant_id=grant.id)
    assert "403" in chat.run(f"curl -sS {URL}")


@pytest.mark.slow
def test_plain_http_goes_to_a_companys_proxy_as_one_request_for_the_allowed_host(stack, tmp_path, site):
    chat = Chat(stack, tmp_path, "by-plain")
    chat.grant(HOST)
    assert chat.run(f"curl -sS -H 'Host: other.invalid' -d sent http://{HOST}/a?b") == "hello"
    assert site.asked[-1] == (f"http://{HOST}/a?b", HOST, b"sent")


@pytest.mark.slow
def test_a_port_of_this_machine_can_be_granted_but_no_name_leads_there(stack, tmp_path, site):
    chat = Chat(stack, tmp_path)
    # To a resolver this is 127.0.0.1, and to the gateway a name.
    chat.grant("0x7f.1")
    request = f"CONNECT 0x7f.1:{site.server_port} HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n"
    said = chat.run(f"printf '{request}' | curl -sS --noproxy '*' telnet://${{http_proxy#http://}}")
    assert "leads to this machine" in said
    chat.grant(site.address)
    assert chat.run(f"curl -sS http://{site.address}") == "hello"


@pytest.mark.slow
def test_a_connection_is_cut_when_its_grant_is_revoked(stack, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        chat, address = Chat(stack, tmp_path), f"127.0.0.1:{silent.getsockname()[1]}"
        grant = chat.grant(address)
        turn = chat.begin(f"curl -sS http://{address}")
        silent.settimeout(120)
        with silent.accept()[0]:
            stack.api.RevokeGrant(grant_id=grant.id)
            assert "curl: (5" in chat.finish(turn)


@pytest.mark.slow
def test_stopping_a_turn_takes_back_the_question_of_a_held_connection(stack, tmp_path):
    chat = Chat(stack, tmp_path, "at-work")
    turn = stack.api.SendPrompt(
        session_id=chat.id, text=script({"terminal": f"curl {URL}"}, {"wait_for": "never"})
    ).turn
    stack.api.wait_approval(chat.id)
    stack.api.CancelTurn(session_id=chat.id, turn_id=turn.id)
    wait_for(lambda: not stack.api.ListApprovals(session_id=chat.id).approvals, "the question to lapse")
