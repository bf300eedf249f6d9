"""Whichever side is killed in the middle, a rewind finishes by itself, and once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rewinds.chat import writing
from tests.support.cards import doing
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

A, B, C = map(writing, "abc")
FILES = 2000


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as pool:
        yield pool


def test_the_hub_is_killed_while_the_host_does_its_part(stack, start, project, threads):
    chat = start(A, B, harness="stubborn")
    threads.submit(chat.rewind, 2, C, request_id="killed hub")
    wait_for(lambda: chat.session.rewinding, "the rewind to begin")
    chat.send("sent meanwhile")
    stack.kill_hub()
    stack.start_hub()

    wait_for(lambda: not chat.session.rewinding, "the rewind to finish")
    chat.finish(chat.rewind(2, C, request_id="killed hub").turn)
    assert chat.recall()[1:] == [C, "sent meanwhile"]
    assert (len(chat.rewinds), (project / "b").exists(), (project / "c").exists()) == (1, False, True)


def test_the_node_is_killed_while_it_stops_the_harness(stack, start, project, threads):
    chat = start(A, B, harness="stubborn")
    answer = threads.submit(chat.rewind, 2, C)
    wait_for(lambda: chat.session.rewinding, "the rewind to begin")
    stack.kill_node()
    stack.start_node()
    chat.finish(answer.result().turn)
    assert (chat.recall()[1:], (project / "b").exists()) == ([C], False)


def test_the_node_is_killed_with_half_the_files_written(stack, start, threads):
    many = f"mkdir many; for n in $(seq {FILES}); do echo $n > many/$n; done; git add -A; git commit -qm Many"
    chat = start(A, doing(many), worktree={"prompt": "Many"})
    folder = Checkout(stack.root / chat.session.folder)
    whole, head = folder.contents(), folder.git("rev-parse", "HEAD")
    answer = threads.submit(chat.rewind, 2)
    while len(list((folder / "many").iterdir())) == FILES:
        assert not answer.done()
    stack.kill_node()
    assert any((folder / "many").iterdir())
    folder.write({"mine": "meanwhile"})
    stack.start_node()

    done = answer.result()
    assert (done.effect.file_count, list(done.effect.commits), list(done.rewind.remarks)) == (FILES, ["Many"], [])
    assert folder.git("status", "--porcelain").split() == ["??", "a", "??", "mine"]
    chat.go_back(done.rewind)
    (folder / "mine").unlink()
    assert (folder.contents(), folder.git("rev-parse", "HEAD")) == (whole, head)
