"""What each release stored opens whole. Never change a release's folder to make this pass: write a migration."""

import gzip
import json
import tarfile
from pathlib import Path

import pytest

from tests.releases.answers import answers
from tests.releases.unsent import QUEUED, SPOOLED, put_agent_on_path
from tests.support import fake_agent
from truss_api.v1.item_pb2 import SPEAKER_AGENT
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/home.tar.gz"))


def unpack(path, home):
    with tarfile.open(path) as archive:
        archive.extractall(home.root, filter="data")
    # The ports that it had may be taken here.
    for address in (home.grpc_address, home.web_url, home.sandbox_port):
        address.path.unlink()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_what_was_left_in_the_spool_and_the_outbox_arrives_once(bare_stack, release):
    unpack(release / "unsent.tar.gz", bare_stack.home)
    put_agent_on_path(bare_stack)
    bare_stack.start_hub()
    api = bare_stack.api
    chats = {session.title: session.id for session in api.ListSessions().sessions}

    def replies(chat):
        return [item.text for item in api.items(chat) if item.message.speaker == SPEAKER_AGENT]

    assert not replies(chats["spool"]) and not replies(chats["outbox"])
    bare_stack.start_node()
    for title, words in (("spool", SPOOLED), ("outbox", QUEUED)):
        (turn,) = api.ListTurns(session_id=chats[title]).turns
        assert api.wait_turn(turn).state == TURN_STATE_COMPLETED
        (reply,) = replies(chats[title])
        assert words in reply


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_home_opens_whole_and_can_be_worked_in(bare_stack, release):
    unpack(release / "home.tar.gz", bare_stack.home)
    api = bare_stack.start().api

    then, now = json.loads(gzip.decompress((release / "answers.json.gz").read_bytes())), answers(api)
    assert len(then) > 100
    assert {name: now.get(name) for name in then} == then
    assert api.SearchItems(text="made").hits and len(api.ListHosts().hosts) == 1

    fake_agent.install(api, "later")
    chat = api.CreateSession(harness="later", folder=str(bare_stack.project)).session.id
    assert api.wait_turn(api.SendPrompt(session_id=chat, text="Hello").turn).state == TURN_STATE_COMPLETED
