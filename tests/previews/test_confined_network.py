"""Previews at the level `network`, where each sandbox has a loopback of its own."""

import sys

import pytest

from tests.previews.serving import Served, project_with, serve
from tests.previews.test_serving import stack  # noqa: F401
from tests.support.worktrees import WorktreeChat
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST, SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="It needs a network namespace.")]

CONFINED = {"sandbox": SANDBOX_LEVEL_NETWORK}


def reaching(port):
    return f"bash -c 'echo > /dev/tcp/127.0.0.1/{port}'"


def test_siblings_and_its_own_agents_reach_it_and_it_reaches_nothing_else(stack, tmp_path):  # noqa: F811
    project = project_with(tmp_path / "shop", web={"command": serve(), "needs": ["api"]}, api=serve("::1"))
    outside = Served(stack, project, "api")
    chat = WorktreeChat.start(stack, project, "true", session=CONFINED)
    other = WorktreeChat.start(stack, project, "true", title="Other", session=CONFINED)
    web = Served(stack, chat.id)
    row = web.rests()
    assert row.sandbox == SANDBOX_LEVEL_NETWORK

    api_port = web.at_its_port()["env"]["TRUSS_PORT_API"]
    assert web.in_a_browser()["folder"] == row.folder
    for _ in range(30):  # more than the sockets that a namespace is made with
        assert web.at_its_port(fetch=f"http://localhost:{api_port}/")["fetched"]["env"]["PORT"] == api_port
    assert "refused" in web.at_its_port(fetch=f"http://127.0.0.1:{outside.rests().port}/")["error"]
    assert "403" in web.at_its_port(fetch="http://shop.invalid/")["error"]
    assert "Its sandbox refused shop.invalid:80." in web.log

    chat.run(reaching(row.port))
    WorktreeChat.start(stack, project, reaching(row.port), session=CONFINED, worktree_id=chat.id)
    other.run(f"! {reaching(row.port)}")
    web.stop()
    chat.run(f"! {reaching(row.port)}")


def test_a_project_that_asks_for_it_is_confined_before_any_chat(stack, tmp_path):  # noqa: F811
    project = project_with(tmp_path / "shop", '[sandbox]\nlevel = "network"', web=serve())
    assert Served(stack, project).rests().sandbox == SANDBOX_LEVEL_NETWORK


def test_it_is_restarted_when_its_sandbox_is_narrowed(stack, tmp_path):  # noqa: F811
    project = project_with(tmp_path / "shop", web=serve())
    first = stack.api.CreateSession(harness="fake", folder=project.root).session
    web = Served(stack, first.id)
    before = web.rests()
    assert before.sandbox == SANDBOX_LEVEL_FILES
    stack.api.CreateSession(harness="fake", folder=project.root, **CONFINED)
    web.until(lambda row: row.sandbox == SANDBOX_LEVEL_NETWORK, "the narrower sandbox")
    assert web.rests().port == before.port
    assert "Its sandbox was narrowed" in web.log
    told = web.at_its_port()
    assert "http_proxy" in told["env"]

    opening = {"kind": OPENING_KIND_HOST, "target": "shop.invalid"}
    grant = stack.api.CreateGrant(grant={"project_id": first.project_id, "opening": opening}).grant
    web.until(lambda row: row.allowed_hosts == ["shop.invalid"], "the host to be opened")
    stack.api.RevokeGrant(grant_id=grant.id)
    web.until(lambda row: not row.allowed_hosts, "it to be closed")
    assert web.at_its_port()["run"] == told["run"]
