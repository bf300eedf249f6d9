"""Checkpoints are the node's own: the repository neither holds nor publishes them, and they go with their chat."""

import json
import shutil
import subprocess
import time

import pytest

from tests.agent.projects.chat import Chat
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for

DAY_NS = 86400 * 10**9


def store_of(chat):
    (folder,) = chat.stack.home.node.glob(f"checkpoints/stores/*/sessions/{chat.id}")
    return folder.parents[1]


def content_of(git_folder):
    """Of every object that it has by itself."""
    command = ["git", f"--git-dir={git_folder}", "cat-file", "--batch-all-objects", "--batch"]
    done = subprocess.run(command, capture_output=True)
    return done.stdout if done.returncode == 0 else content_of(git_folder)  # a sweep was under way


def mirror_of(project):
    mirror = Checkout(project.path.parent / "mirror")
    mirror.git("init", "--quiet", "--bare")
    project.git("push", "--quiet", "--mirror", mirror.root)
    return mirror


@pytest.mark.slow
def test_a_mirror_gets_none_and_they_outlive_the_repositorys_objects(stack, project):
    project.init({"tracked": "committed words\n"}).write({"untracked": "private words\n"})
    before, chat = project.contents(), Chat(stack, project.root)
    turn = chat.run("rm tracked untracked")
    mirror = mirror_of(project)
    assert mirror.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert b"private words" not in content_of(mirror.path) + content_of(project / ".git")

    wait_for(lambda: b"committed words" in content_of(store_of(chat)), "the store's own copy")
    shutil.rmtree(project / ".git")
    project.init()
    chat.restore(turn)
    assert project.contents() == before


@pytest.mark.slow
def test_a_deleted_chats_content_goes_and_the_others_stays(stack, api, project):
    project.init({"a": "1"})
    chat, doomed = Chat(stack, project.root), Chat(stack, project.root)
    turn = chat.run("echo kept words > a")
    doomed.run("echo doomed words > secret")
    store = store_of(doomed)
    with doomed.working("echo doomed words too > secret"):
        (project / "secret").unlink()
        assert b"doomed words" in content_of(store)
        chat.run("echo 3 > a")
    doomed.send('steps:[{"run": "touch begun"}, {"wait_for": "/never"}]')
    wait_for((project / "begun").exists, "the turn to begin")
    api.DeleteSession(session_id=doomed.id)
    wait_for(lambda: b"doomed words" not in content_of(store), "the sweep")
    assert not list(store.rglob(f"*{doomed.id}*"))
    chat.restore(turn, answer={"own_paths": ["a"]})
    assert (project / "a").read_text() == "1" and chat.changed(chat.run("touch b")) == {"b"}


def test_pruning(stack, project):
    project.init({"a": ""})
    chat = Chat(stack, project.root)
    first, sessions, now = chat.run("touch b"), store_of(chat) / "sessions", time.time_ns()
    model = json.loads((sessions / chat.id / f"{first}.json").read_text())
    records = [(chat.id, f"old{number}", now - 10**12 + number) for number in range(200)]
    for session_id, name, time_ns in [*records, ("stale", "a", now - 31 * DAY_NS), ("recent", "a", now - 29 * DAY_NS)]:
        (sessions / session_id).mkdir(exist_ok=True)
        record = model | {"session_id": session_id, "id": name, "time_ns": time_ns}
        (sessions / session_id / f"{name}.json").write_text(json.dumps(record))
    last = chat.run("touch c")
    wait_for(lambda: chat.checkpoints() == [*(f"old{number}" for number in range(2, 200)), first, last], "pruning")
    wait_for(lambda: {folder.name for folder in sessions.iterdir()} == {chat.id, "recent"}, "the stale one to go")


def store_as_first_release_did(project, session_id, turn_id, time_ns, side):
    """A tag of the files' tree, with the rest of the snapshot as its message."""
    project.git("add", "--all")
    tree = project.git("write-tree")
    project.git("reset", "--quiet")
    usual = (project / "a").stat().st_mode & 0o666
    rest = {"tree": tree, "ignored": [], "skipped": {}, "missing": [], "usual_mode": usual, "modes": {}}
    tag = project.path.parent / "tag"
    tag.write_text(
        f"object {tree}\ntype tree\ntag {side}\ntagger Truss <> {time_ns // 10**9} +0000\n\n{json.dumps(rest)}\n"
    )
    ref = f"refs/truss/checkpoints/{session_id}/{time_ns}-{turn_id}--{side}"
    project.git("update-ref", ref, project.git("hash-object", "-t", "tag", "-w", str(tag)))


def test_those_of_the_first_release_move_as_the_node_starts(stack, project):
    project.init({"a": "1\n"}).write({"untracked": "private words\n"})
    before, chat, then = project.contents(), Chat(stack, project.root), time.time_ns() - DAY_NS
    stack.kill_node()
    store_as_first_release_did(project, chat.id, "whole", then, "before")
    (project / "untracked").unlink()
    store_as_first_release_did(project, chat.id, "whole", then, "after")
    store_as_first_release_did(project, chat.id, "crashed", then + 10**10, "before")
    project.write({"a": "2\n"})
    stack.start_node()

    wait_for(lambda: not project.git("for-each-ref", "refs/truss"), "the refs to go")
    assert b"private words" not in content_of(mirror_of(project).path)
    project.git("gc", "--quiet", "--prune=now")
    assert b"private words" not in content_of(project / ".git")
    assert chat.checkpoints() == ["whole", "crashed"]
    assert (chat.changed("whole"), chat.changed("crashed")) == ({"untracked"}, {"a"})
    chat.restore("whole", answer={"own_paths": ["a"]})
    assert project.contents() == before
