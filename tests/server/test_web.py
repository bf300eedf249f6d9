"""The HTTP side. tests/faults/test_access.py has the strangers, and tests/browser the real client."""

import struct

import httpx
import pytest

from truss_api.v1 import hub_pb2


@pytest.fixture
def web(shared_stack):
    headers = {"authorization": f"Bearer {shared_stack.home.operator_token.read()}"}
    headers["content-type"] = "application/grpc-web+proto"
    with httpx.Client(base_url=shared_stack.home.web_url.read(), headers=headers, trust_env=False, timeout=60) as web:
        yield web


def test_a_call_is_a_frame_and_a_trailer(shared_stack, web):
    body = web.post("/truss_api.v1.HubService/GetStatus", content=bytes(5)).content
    flags, size = struct.unpack_from(">BI", body)
    assert (flags, hub_pb2.GetStatusResponse.FromString(body[5 : 5 + size]).hub_pid) == (0, shared_stack.hub.pid)
    assert body[5 + size] == 0x80 and b"grpc-status: 0\r\n" in body[5 + size :]


@pytest.mark.parametrize(
    ("method", "body", "reason"),
    [
        ("truss_link.NodeService/Link", bytes(5), b"VERSION_MISMATCH"),
        ("truss_api.v1.NodeService/Link", bytes(5), b"VERSION_MISMATCH"),
        ("truss_link.NodeService/Relay", bytes(5), b"VERSION_MISMATCH"),
        ("truss_api.v1.HubService/GetStatus", b"\0\0\0\0\x09short", b"INVALID"),
        ("truss_api.v1.SessionService/GetSession", b"\0\0\0\0\x01\xff", b"INVALID"),
        ("truss_api.v1.HubService/GetStatus", bytes(17 << 20), b"TOO_LARGE"),
    ],
    ids=["link", "old link", "relay", "frame", "message", "size"],
)
def test_what_a_browser_may_not_send_gets_a_named_refusal(web, method, body, reason):
    assert b"truss-error: " + reason in web.post(f"/{method}", content=body).content


def test_the_page_has_a_strict_policy_and_no_cookie_and_serves_nothing_outside_its_folder(web):
    page = web.get("/chat/any-route")
    assert page.text == web.get("/").text and "<script" in page.text
    assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]
    assert "set-cookie" not in page.headers
    assert web.get("/%2e%2e/app.py").status_code == web.get("/assets/missing.js").status_code == 404
