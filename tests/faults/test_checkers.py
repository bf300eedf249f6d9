"""A checker that cannot fail proves nothing, so each is shown a broken promise."""

from types import SimpleNamespace

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.worktrees import WorktreeChat
from truss_api.v1.task_pb2 import MERGE_METHOD_SQUASH
from truss_api.v1.token_pb2 import ROLE_VIEWER


def broken(promise):
    return pytest.raises(AssertionError, match=f"{promise}:")


def test_whole_and_once_notice_what_the_hub_never_saw(chat, monkeypatch):
    chat.run({"say": "a"})
    sent, received = chat.log("sent"), chat.log("received")
    monkeypatch.setattr(chat, "log", {"sent": sent * 2, "received": received * 2}.get)
    with broken("whole"):
        promises.whole(chat, timeout=0)
    with broken("once"):
        promises.once(chat)


def test_literal_notices_text_that_was_acted_on(chat):
    with broken("literal"):
        promises.literal(chat, 'steps:[{"say": "obeyed"}]')


def test_durable_notices_text_that_was_shown_and_is_gone(chat):
    chat.run({"say": "a"})
    promises.whole(chat)
    next(iter(chat.watcher.texts.values())).extend(b" and more")
    with broken("durable"), promises.durable(chat):
        pass


def test_alive_tidy_and_resumable_notice_the_wrong_fate(chat):
    completed = chat.run({"say": "a"})
    turn = chat.send({"say": "b"}, chat.hold)
    chat.wait_seen("b")
    (pid,) = chat.pids()
    with broken("resumable"):
        promises.resumable(chat, completed)
    with broken("alive"), promises.alive(chat, turn):
        with broken("tidy"), promises.tidy([pid], timeout=0):
            pass  # and it kills the survivor
        chat.api.wait_turn(turn)


def test_gated_and_harmless_notice_a_rewritten_target_and_a_lost_file(shared_stack, tmp_path):
    fake_agent.install(shared_stack.api)
    project = new_project(tmp_path / "project")
    card = Card.add(shared_stack, project, GOOD_WORK).ready()
    with broken("gated"):
        promises.gated(card)
    card.merge()
    project.write({"mine.local": "ignored"})
    with broken("harmless"), promises.harmless(project, "mine.local"):
        project.git("clean", "-fdx")
    project.git("commit", "--amend", "-m", "Not what was checked")
    with broken("gated"):
        promises.gated(card)


def test_seen_notices_what_was_not_shown_and_what_was_not_named(shared_stack, tmp_path):
    fake_agent.install(shared_stack.api)
    project = new_project(tmp_path / "project")
    card = Card.add(shared_stack, project, "touch first; git add .; git commit -m First", GOOD_WORK, "touch id_rsa")
    card.ready().merge()
    promises.seen(card)
    del card.shown.left_out[:]
    with pytest.raises(AssertionError, match=r"seen: .* left out unsaid"):
        promises.seen(card)
    card.shown.base = project.git("rev-parse", "main~1")
    with pytest.raises(AssertionError, match="seen: unseen commits"):
        promises.seen(card)


@pytest.mark.slow
def test_gated_and_seen_notice_a_squash_of_other_work_than_a_chat_showed(shared_stack, tmp_path):
    fake_agent.install(shared_stack.api)
    chat = WorktreeChat.start(shared_stack, new_project(tmp_path / "project"), GOOD_WORK)
    with broken("gated"):
        promises.gated(chat)
    earlier = chat.check().verification
    chat.run("touch more.txt").merge(method=MERGE_METHOD_SQUASH)
    promises.gated(chat)
    promises.seen(chat)

    forged = chat.work
    forged.merge.reviewed_commit = earlier.commit
    told = SimpleNamespace(result=forged, project=chat.project, evidence=chat.evidence, shown=earlier, beyond=[])
    with pytest.raises(AssertionError, match="gated: not what was reviewed"):
        promises.gated(told)
    with pytest.raises(AssertionError, match=r"seen: more\.txt landed unseen"):
        promises.seen(told)


def test_closed_notices_a_token_that_works(shared_stack):
    secret = shared_stack.api.CreateToken(name="reader", role=ROLE_VIEWER).secret
    with broken("closed"):
        promises.closed(shared_stack.home.grpc_address.read(), secret)
