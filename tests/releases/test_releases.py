"""What each release stored opens whole. Never change a release's folder to make this pass: write a migration."""

import gzip
import json
import tarfile
from pathlib import Path

import pytest

from tests.releases.answers import answers
from tests.support import fake_agent
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/home.tar.gz"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_home_opens_whole_and_can_be_worked_in(bare_stack, release):
    with tarfile.open(release / "home.tar.gz") as archive:
        archive.extractall(bare_stack.home.root, filter="data")
    # The ports that it had may be taken here.
    for address in (bare_stack.home.grpc_address, bare_stack.home.web_url, bare_stack.home.sandbox_port):
        address.path.unlink()
    api = bare_stack.start().api

    then, now = json.loads(gzip.decompress((release / "answers.json.gz").read_bytes())), answers(api)
    assert len(then) > 100
    assert {name: now.get(name) for name in then} == then
    assert api.SearchItems(text="made").hits and len(api.ListHosts().hosts) == 1

    fake_agent.install(api, "later")
    chat = api.CreateSession(harness="later", folder=str(bare_stack.project)).session.id
    assert api.wait_turn(api.SendPrompt(session_id=chat, text="Hello").turn).state == TURN_STATE_COMPLETED
