import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.agent.projects.chat import Chat
from tests.support.checkout import Checkout
from tests.support.fake_agent import script
from tests.support.waiting import wait_for
from truss_api import limits
from truss_api.v1 import turn_pb2


def gits_own_files(project):
    return {path: path.read_bytes() for path in (project / ".git").rglob("*") if path.is_file()}


def test_a_turn_is_shown_restored_and_undone_without_git_noticing(stack, project):
    project.init({"edited": "one\n", "doomed": "x\n", "moved": "stays the same\n"}).write({"edited": "stashed\n"})
    project.git("stash")
    project.write({"edited": "staged\n"})
    project.git("add", "edited")
    project.write({"edited": "mine\n", "untracked": "mine\n"})
    for hook in ("reference-transaction", "post-index-change", "pre-commit", "post-checkout"):
        project.hook(hook, f"touch {project.root}/.git/hook-ran")
    before, git_before, log = project.contents(), gits_own_files(project), project.git("log", "--all", "--oneline")
    chat = Chat(stack, project.root)

    turn = chat.run("echo theirs >> edited; rm doomed untracked; mkdir -p a/b; echo new > a/b/c; mv moved there")
    after, item = project.contents(), chat.items()[-1]
    assert (item.turn_id, item.checkpoint.id, item.checkpoint.file_count) == (turn, turn, 5)
    assert (item.checkpoint.added, item.checkpoint.removed) == (2, 2)
    assert chat.changed(turn) == chat.changed() == {"edited", "doomed", "untracked", "a/b/c", "there"}
    assert chat.changed(turn, paths=["a"]) == {"a/b/c"}
    idle = chat.run("true")
    assert not chat.items()[-1].HasField("checkpoint") and not chat.changed(idle)

    project.write({"later": "by hand\n"})
    assert chat.changed(turn, restoring=True, scope={"all": True}) == chat.changed(turn) | {"moved", "later"}
    undo = chat.restore(turn, all=True)
    assert project.contents() == before and not (project / "a").exists()
    wait_for(lambda: chat.items()[-1].checkpoint.restored_id == turn, "the restore's item")
    redo = chat.restore(undo)
    assert project.contents() == after | {"later": (before["edited"][0], b"by hand\n")}
    assert chat.checkpoints() == [turn, idle, undo, redo]
    assert gits_own_files(project) == git_before and project.git("log", "--all", "--oneline") == log
    project.git("fsck", "--strict")
    project.git("gc", "--prune=now")
    chat.restore(turn, all=True)
    assert project.contents() == before and not chat.notices()


def test_bytes_are_kept_whatever_git_is_told_to_convert(stack, project):
    project.init(None, "--object-format=sha256")
    attributes = "* text eol=crlf ident filter=loud\n*.wide working-tree-encoding=UTF-16\n"
    project.write({".gitattributes": attributes, ".git/info/attributes": attributes})
    project.write({"mixed": "a\r\nb\n$Id: x $", "not.wide": "odd", "secret": "key"})
    (project / "secret").chmod(0o600)
    for name, value in {"core.autocrlf": "true", "core.fileMode": "false", "filter.loud.clean": "tr a-z A-Z"}.items():
        project.git("config", name, value)
    before, chat = project.contents(), Chat(stack, project.root)
    turn = chat.run(r"printf 'a\nb\r\n$Id: x $' > mixed; chmod +x not.wide; rm secret")
    assert chat.changed(turn) == {"mixed", "not.wide", "secret"}
    chat.restore(turn)
    assert project.contents() == before


def test_a_change_that_keeps_size_and_time_is_seen(stack, project):
    project.init({"a": "0", "model": ""})
    for name in ("a", "model"):
        os.utime(project / name, (1, 1))
    chat = Chat(stack, project.root)
    for digit in range(1, 6):
        assert chat.changed(chat.run(f"printf {digit} > a; touch -r model a")) == {"a"}


def test_what_git_ignores_at_either_end_is_never_lost(stack, project):
    project.init({".gitignore": ".env\ncache/\n*.log\n"})
    project.write({".env": "key", "cache/a": "old", "notes/a": "mine", "notes/b": "mine", "logs/a.log": ""})
    before, chat = project.contents(), Chat(stack, project.root)
    turn = chat.run(
        r"printf 'notes/\nout\n' > .gitignore; echo theirs > notes/a; rm notes/b; echo built > out; echo x > logs/new"
    )
    after = project.contents()
    assert chat.changed(turn) == {".gitignore", "notes/a", "notes/b", "logs/new"}
    chat.run("true")
    undo = chat.restore(turn)
    assert project.contents() == before | {"out": after["out"]}
    chat.restore(undo)
    assert project.contents() == after


@pytest.mark.slow
def test_what_is_too_large_or_another_repository_is_left_alone(stack, api, project):
    project.init({"code": "1", "grows": "small", "swap": "a file", ".gitignore": "*.env\n"})
    project.write({f"data/{number}": "" for number in range(10_001)} | {"src/new": "mine", "huge": ""})
    os.truncate(project / "huge", limits.GIB)
    Checkout(project / "nested").init({"inner": "1"})
    chat = Chat(stack, project.root)
    turn = chat.run(
        "echo 2 | tee code src/new nested/inner > huge; rm data/1? swap; rm -r nested/.git; git init -q made;"
        "echo mine > made/file; mkdir swap; echo key > swap/a.env; head -c 21000000 /dev/zero >> grows"
    )
    assert chat.changed(turn) == {"code", "src/new", "swap"}
    for told in ("data/: past the limit of 10,000", "huge: larger than 20 MiB", "grows: larger", "nested/: a repo"):
        assert told in chat.notices()
    refused = api.RestoreCheckpoint(**chat.place, checkpoint_id=turn).not_restored
    assert [line.partition(":")[0] for line in refused.splitlines()] == ["grows", "swap"]
    wait_for(lambda: refused in chat.notices(), "the notice")
    expected = {"code": "1", "src/new": "mine", "huge": "2\n", "nested/inner": "2\n", "made/file": "mine\n"}
    assert {name: (project / name).read_text() for name in expected} == expected
    assert (project / "swap/a.env").exists() and (project / "grows").stat().st_size == 21_000_005
    assert len(list((project / "data").iterdir())) == 9991


def test_a_submodules_files_are_covered(stack, api, project, refusal, tmp_path):
    library = Checkout(tmp_path / "library").init({"code": "1", ".gitignore": "*.env\n"})
    project.init()
    for name in ("lib", "later"):
        project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, name)
    project.commit({"lib/code": "uncommitted", "lib/a.env": "key"})
    project.git("submodule", "deinit", "-q", "later")
    before, chat = project.contents(), Chat(stack, project.root)
    turn = chat.run("echo 2 > lib/code; touch lib/new; rm lib/.gitignore; git submodule -q update --init later")
    assert chat.changed(turn) == {"lib/code", "lib/new", "lib/.gitignore"}
    later = {name: content for name, content in project.contents().items() if name.startswith("later/")}

    inside = Chat(stack, project / "lib")
    held = inside.send(script({"run": "touch begun"}, {"wait_for": str(tmp_path / "done")}))
    wait_for((project / "lib/begun").exists, "the turn to begin")
    assert refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=turn).startswith("BUSY")
    (tmp_path / "done").touch()
    api.wait_turn(held)
    chat.restore(turn, all=True)
    assert "later/code" in later and project.contents() == before | later


def test_a_restore_never_writes_through_a_link(stack, api, project, tmp_path):
    outside = Checkout(tmp_path / "outside")
    outside.write({"file": "not ours"})
    project.init({"seen/file": "1", "unseen/file": "2"})
    chat = Chat(stack, project.root)
    turn = chat.run("rm -r seen unseen; ln -s ../outside seen; ln -s ../outside unseen; echo unseen > .gitignore")
    assert api.RestoreCheckpoint(**chat.place, checkpoint_id=turn).not_restored.startswith("unseen/file: ")
    assert (project / "seen/file").read_text() == "1" and (outside / "file").read_text() == "not ours"


def test_every_ending_has_its_checkpoint_and_work_holds_a_restore_off(stack, api, project, refusal):
    project.init({"sub/a": ""}).git("worktree", "add", "-q", "../apart")
    chat, other, apart = (Chat(stack, (project / name).resolve()) for name in (".", "sub", "../apart"))
    first, elsewhere = chat.run("touch first"), apart.run("touch elsewhere")
    turn = other.send(script({"run": "touch begun"}, {"wait_for": "/never"}))
    wait_for((project / "sub/begun").exists, "the turn to begin")
    assert refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=first).startswith("BUSY")
    assert other.changed(turn.id) == {"sub/begun"}
    apart.restore(elsewhere)
    api.CancelTurn(session_id=other.id)
    assert api.wait_turn(turn).state == turn_pb2.TURN_STATE_CANCELLED
    assert [file.path for file in other.items()[-1].checkpoint.files] == ["sub/begun"]
    for name, ending in {"failed": {"fail": "No."}, "died": {"exit": {"status": 3}}}.items():
        turn = api.wait_turn(chat.send(script({"run": f"touch {name}"}, ending)))
        assert turn.state != turn_pb2.TURN_STATE_COMPLETED
        assert [file.path for item in chat.items() if item.turn_id == turn.id for file in item.checkpoint.files] == [
            name
        ]
    chat.restore(first, all=True)
    assert project.contents().keys() == {"sub/a"}


@pytest.mark.slow
def test_after_a_crash_the_turn_can_be_restored_and_the_agent_is_told_once(stack, project):
    project.init({"a": "1"})
    chat = Chat(stack, project.root)
    turn = chat.send(script({"run": "echo 2 > a; touch b"}, {"wait_for": "/never"}))
    wait_for((project / "b").exists, "the turn to begin")
    stack.kill_node()
    indexes = list((stack.home.node / "checkpoints").rglob("index"))
    assert indexes
    for index in indexes:
        index.with_suffix(".lock").touch()
    stack.start_node()
    assert chat.changed(turn.id) == {"a", "b"}
    chat.restore(turn.id)
    assert {name: data for name, (_, data) in project.contents().items()} == {"a": b"1"}
    stack.kill_node()
    stack.start_node()
    answers = []
    for prompt in ("/command", "Go on", "And on"):
        stack.api.wait_turn(chat.send(prompt))
        answers.append(chat.items()[-1].text)
    assert (answers[0], answers[2]) == ("echo: /command", "echo: And on")
    assert "restored the files" in answers[1] and '["a", "b"]' in answers[1] and answers[1].endswith("\nGo on")


def test_a_turn_runs_when_checkpoints_fail_or_are_off(stack, api, project, refusal):
    chat = Chat(stack, project.root)
    chat.run("git init -q; touch outside-git")
    assert not chat.checkpoints() and not chat.notices()
    project.git("config", "truss.checkpoints", "false")
    chat.run("touch off")
    assert not chat.checkpoints() and not chat.notices()
    project.git("config", "truss.checkpoints", "true")
    chat.run("rm -rf .git; git init -q; touch anew")
    turn = chat.run("touch again")
    assert chat.changed(turn) == {"again"}
    assert refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id="").startswith("NOT_FOUND")
    assert refusal(api.ListCheckpoints, folder=project.root, session_id="../*").startswith("INVALID")
    project.write({".git/index": "damaged"})
    chat.run("touch regardless")
    assert "This turn has no checkpoint\ngit ls-files failed" in chat.notices()


@pytest.mark.slow
def test_the_command_line(stack, project):
    project.init({"a b": "one\r\n", "gone": "x", "moved": "stays the same\n"})
    before = project.contents()
    command = r"""printf 'two\r\n' >> 'a b'; rm gone; mv moved there; echo 1 > 'q"\q'; touch run; chmod +x run"""
    ran = stack.trussctl("run", "-H", "fake", "-C", project.root, script({"run": command}))
    assert "5 files changed (+2 -1)" in ran.stderr and "renamed  moved -> there" in ran.stderr
    after = project.contents()
    session = next(each.id for each in stack.api.ListSessions().sessions if each.folder == project.root)
    with (project.path.parent / "patch").open("wb") as patch:
        stack.trussctl("session", "diff", session, capture_output=False, stdout=patch)
    assert "deleted  gone (+0 -1)" in stack.trussctl("session", "diff", session, "--stat").stdout
    stack.trussctl("session", "send", session, "Change nothing")
    preview = stack.trussctl("session", "restore", session, "--dry-run", "--json").stdout.splitlines()
    assert len(preview) == 6 and json.loads(preview[0])["change"]["path"] == "a b" and project.contents() == after

    undo = stack.trussctl("session", "restore", session).stdout.strip()
    assert project.contents() == before
    assert stack.trussctl("session", "checkpoints", session, "-q").stdout.split()[2:] == [undo]
    stack.trussctl("session", "restore", session, undo[:8])
    assert project.contents() == after
    project.git("apply", "--reverse", "../patch")
    assert project.contents() == before


NAMES = st.sampled_from(["a", "b", "A", "-x *", "new\nline", '"é\\', os.fsdecode(b"\xff"), ":c", "git~1"])
CONTENTS = st.sampled_from([b"", b"a\r\nb\n", b"a\nb\r\n"]) | st.binary(max_size=40)
FILES = st.tuples(st.sampled_from([0o644, 0o644, 0o755, 0o600, 0o444, 0o775]), CONTENTS)
LINKS = st.sampled_from(["a", "b/a", ".", "../nowhere"]).map(Path)
TREES = st.dictionaries(
    NAMES,
    st.recursive(FILES | LINKS, lambda inner: st.dictionaries(NAMES, inner, min_size=1), max_leaves=5),
    max_size=6,
)


def plant(folder, tree):
    for name, node in tree.items():
        path = folder / name
        if isinstance(node, dict):
            path.mkdir()
            plant(path, node)
        elif isinstance(node, Path):
            path.symlink_to(node)
        else:
            path.write_bytes(node[1])
            path.chmod(node[0])


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(committed=TREES, edits=TREES, made=TREES, removed=st.sets(NAMES))
def test_any_tree_survives_a_turn_a_restore_and_its_undo(stack, tmp_path_factory, committed, edits, made, removed):
    def replace(tree, others=()):
        for path in (project / name for name in (*tree, *others)):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        plant(project.path, tree)

    scratch = tmp_path_factory.mktemp("tree")
    project = Checkout(scratch / "project").init()
    project.git("config", "core.protectNTFS", "false")
    replace(committed)
    project.commit({".gitattributes": "* text=auto\n"})
    replace(edits)
    before, chat = project.contents(), Chat(stack, project.root)
    turn = chat.send(script({"run": "touch ../begun"}, {"wait_for": str(scratch / "done")}))
    wait_for((scratch / "begun").exists, "the turn to begin")
    replace(made, removed)
    after = project.contents()
    (scratch / "done").touch()
    stack.api.wait_turn(turn)
    stack.api.CloseSession(session_id=chat.id)
    undo = chat.restore(turn.id)
    assert project.contents() == before
    chat.restore(undo)
    assert project.contents() == after
