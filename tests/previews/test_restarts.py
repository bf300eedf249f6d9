"""Previews that go unused, and those whose hub or node is killed."""

import pytest

from tests.previews.serving import Served, project_with, serve
from tests.previews.visiting import Visitor
from tests.support.waiting import wait_for
from truss_agent.features.previews.register import is_free
from truss_api.v1 import preview_pb2 as pb

pytestmark = pytest.mark.slow


def test_it_outlives_the_hub_and_comes_back_after_its_node_or_a_rest(stack, tmp_path):
    project = project_with(tmp_path / "shop", web=serve(), api=serve(), unwanted=serve())
    web, api, unwanted = (Served(stack, project, name) for name in ("web", "api", "unwanted"))
    port = web.rests().port
    unwanted.stop()
    with Visitor() as visitor:
        first = visitor.enter(stack.api, web.row).json()["run"]
        stack.kill_hub()
        stack.start_hub()
        assert "ready" in web.log
        assert visitor.get("/").json()["run"] == first

        stack.kill_node()
        stack.start_node()
        assert "restarted" in web.until(lambda row: row.dormant, "the new node's report").why
        assert is_free(port)
        told = visitor.get("/").json()
        assert (told["run"] != first, told["env"]["PORT"]) == (True, str(port))
        api.rests()
        assert (unwanted.row.state, unwanted.row.dormant) == (pb.PREVIEW_STATE_STOPPED, False)

        stack.node.terminate()
        stack.node.wait()
        assert is_free(port)
        stack.start_node(TRUSS_PREVIEW_IDLE_SECONDS="2")
        web.start()
        web.until(lambda row: row.dormant and "unused" in row.why, "it to go unused")
        wait_for(lambda: is_free(port) and api.row.dormant, "its processes to end")
        web.stop()
        assert visitor.get("/").is_error
        assert web.row.state == pb.PREVIEW_STATE_STOPPED
