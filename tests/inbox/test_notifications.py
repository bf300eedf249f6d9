"""Apprise and Web Push, to servers of the test's own on loopback."""

import base64
import contextlib
import json
import os
import queue
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import http_ece
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1.feed_pb2 import OCCASION_APPROVAL, OCCASION_FAILURE, OCCASION_FINISH


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.put((self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(self.server.status)
        self.send_header("content-length", "0")
        self.end_headers()


@pytest.fixture
def receiver(api):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status, server.address = queue.Queue(), 200, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
    for target in api.ListTargets().targets:
        api.RemoveTarget(target_id=target.id)


def url_safe(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


@pytest.mark.slow
def test_apprise_hears_what_was_chosen_and_unseen_while_another_target_hangs(new_agent, api, cli, receiver):
    with contextlib.closing(socket.create_server(("127.0.0.1", 0))) as silent:
        hanging = f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=600"
        api.AddTarget(target={"apprise_url": hanging, "occasions": [OCCASION_APPROVAL, OCCASION_FAILURE]})
        cli("notify", "add", f"json://{receiver.address}/s3cret", "--on", "approval", "--link", "https://hub.example/")
        seen, unseen = new_agent(), new_agent(title="Refunds")
        seen.send({"shell": "echo seen"})
        api.wait_approval(seen.id)
        api.UpdateFeed(filter={"session_id": seen.id}, read=True)
        unseen.send({"shell": "echo '<b>'"})

        sent = json.loads(receiver.received.get(timeout=60)[1])
        assert not api.ListTargets().targets[0].HasField("attempt_time")
    assert sent["title"] == "Refunds"
    assert sent["message"].endswith(f"echo '<b>'\nhttps://hub.example/chat?session={unseen.id}")
    assert "s3cret" not in cli.out("notify", "list", "--json") + cli.out("timeline", "--json")
    wait_for(lambda: "did not answer" in api.ListTargets().targets[0].failure, "the failure to be shown")


def test_a_bad_url_and_an_unset_variable_are_named(api):
    for url, saying in (("nonsense", "not one Apprise URL"), ("ntfy://${UNSET_TOPIC}", "UNSET_TOPIC} is not set")):
        with refused(Reason.INVALID, saying):
            api.AddTarget(target={"apprise_url": url, "occasions": [OCCASION_FINISH]})


def test_web_push_is_signed_and_encrypted_and_ends_with_its_subscription_or_its_token(
    shared_stack, api, new_agent, receiver
):
    key, auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
    point = key.public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
    push = {"endpoint": f"http://{receiver.address}/push", "p256dh": url_safe(point), "auth": url_safe(auth)}
    device = api.CreateToken(name="phone", role="ROLE_OPERATOR")

    def subscribe():
        return shared_stack.connect(device.secret).AddTarget(target={"push": push, "occasions": [OCCASION_FAILURE]})

    target, agent = subscribe().target, new_agent(title="Refunds")
    agent.run({"fail": "The model is down"})
    headers, body = receiver.received.get(timeout=60)
    sent = json.loads(http_ece.decrypt(body, private_key=key, auth_secret=auth))
    assert (sent["title"], sent["body"], sent["link"]) == ("Refunds", "The model is down", f"/chat?session={agent.id}")
    assert headers["authorization"].endswith(f"k={url_safe(api.GetPushKey().key)}")

    receiver.status = 410
    with refused(Reason.NOT_DELIVERED, "410"):
        api.TestTarget(target_id=target.id)
    assert not api.ListTargets().targets
    subscribe()
    api.RevokeToken(token_id=device.token.id)
    assert not api.ListTargets().targets
