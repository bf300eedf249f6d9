"""A restore takes back the chat's own changes, and nobody else's."""

import hashlib
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.agent.projects.chat import Chat
from tests.clients.driver import Driver, exit_status
from tests.clients.tui import open_tui
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for

LINES = "".join(f"{number}\n" for number in range(1, 21))


def texts(project):
    return {name: data.decode() for name, (_, data) in project.contents().items()}


def lines_with(**words):
    """LINES, with `n3="x"` in place of the third."""
    return "".join(f"{words.get(f'n{line}', line)}\n" for line in LINES.split())


def save(api, project, path, text):
    """As Truss's editor does."""
    base = hashlib.sha256((project / path).read_bytes()).hexdigest()
    api.WriteFile(root=project.root, path=path, text=text, base_digest=base)


@pytest.mark.slow
def test_another_chats_edit_and_the_persons_file_stay(stack, project):
    project.init({"shared": LINES, "theirs": "1\n"})
    chat, other = Chat(stack, project.root), Chat(stack, project.root)
    first = chat.run("echo x > mine; sed -i.bak 's/^2$/first/' shared; rm shared.bak")
    other.run("echo 2 >> theirs; echo 21 >> shared")
    project.write({"notes": "by hand\n"})
    chat.run("sed -i.bak 's/^10$/second/' shared; rm shared.bak; chmod 600 theirs")
    everything = project.contents()
    assert chat.changed() == chat.changed(first, restoring=True) == {"mine", "shared"}
    (shown,) = stack.api.ReadCheckpointDiff(**chat.place, paths=["shared"], context_lines=0)
    assert [line for line in shown.patch.hunks.split("\n") if line.startswith("+")] == ["+first", "+second"]

    undo = chat.restore(first)
    expected = {"shared": f"{LINES}21\n", "theirs": "1\n2\n", "notes": "by hand\n"}
    assert texts(project) == expected and project.contents()["theirs"][0] == everything["notes"][0]
    assert chat.plan(first) == ([], [], []) and not chat.changed()
    chat.restore(undo)
    assert project.contents() == everything
    chat.restore(first, all=True)
    assert texts(project) == {"shared": LINES, "theirs": "1\n"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("turn", "later", "reason"),
    [
        ("echo agent > a", {"a": "person\n"}, "same lines"),
        (r"printf '1\n\0' > a", {"a": "0\n1\n\0"}, "not text"),
        ("echo agent > b", {"b": "agent\nperson\n"}, "this chat made it"),
        ("rm a", {"a": "anew\n"}, "made anew"),
        ("rm a", {"a/inside": "mine\n"}, "in its place"),
        ("echo agent > a", {"a": "x" * 21_000_000}, "no snapshot can hold it"),
    ],
    ids=["lines", "binary", "made", "deleted", "folder", "huge"],
)
def test_a_clash_changes_nothing_and_is_named(stack, api, project, refusal, turn, later, reason):
    project.init({"a": "1\n"})
    chat = Chat(stack, project.root)
    turn = chat.run(f"{turn}; touch clear")
    project.write(later)
    name, before = next(iter(later))[0], project.contents()
    refused = refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=turn)
    assert refused.startswith("FILE_CHANGED") and f"\n{name}: " in refused and reason in refused
    assert project.contents() == before and chat.checkpoints() == [turn]
    assert chat.plan(turn) == (["clear"], [name], [])
    chat.restore(turn, kept_paths=[name])
    del before["clear"]
    assert project.contents() == before


def test_one_turn_or_one_file_is_taken_back_alone(stack, api, project, refusal):
    project.init({"a": LINES})
    chat = Chat(stack, project.root)
    first = chat.run("sed -i.bak 's/^2$/first/' a; rm a.bak; mkdir sub; touch sub/one two")
    second = chat.run("echo 21 >> a; touch three")
    chat.restore(first, paths=["sub"])
    assert texts(project).keys() == {"a", "two", "three"}
    chat.restore(first, only=True)
    assert texts(project) == {"a": f"{LINES}21\n", "three": ""}
    project.write({"a": "by hand\n", "notes": ""})
    chat.restore(second, all=True, paths=["a"])
    assert texts(project) == {"a": lines_with(n2="first"), "three": "", "notes": ""}
    for scope in ({"paths": ["typo"]}, {"kept_paths": ["three", "typo"]}):
        assert "in typo" in refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=second, scope=scope)
    both = {"all": True, "only": True}
    assert refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=first, scope=both).startswith("INVALID")


def test_what_truss_did_for_the_person_during_a_turn_is_not_the_turns(stack, api, project):
    project.init({"shared": LINES, "edited": "1\n", "old/file": "stays the same\n", "trashed": ""})
    project.git("switch", "--quiet", "--create", "feature")
    project.commit({"brought": "by the branch\n"})
    project.git("switch", "--quiet", "main")
    chat = Chat(stack, project.root)
    with chat.working("sed -i.bak 's/^2$/early/' shared; rm shared.bak", "echo late >> shared; touch mine") as turn:
        save(api, project, "edited", "2\n")
        save(api, project, "shared", lines_with(n2="early", n10="person"))
        api.CreateFile(root=project.root, path="new/file")
        api.MoveFile(root=project.root, path="old", new_path="moved")
        api.TrashFile(root=project.root, path="trashed")
        api.SwitchBranch(root=project.root, name="feature", despite_turns=True)
        api.CreateSkill(folder=project.root, harness="mm", project=True, name="ship", description="How")
        assert chat.changed(turn) == {"shared"}
    row = chat.items()[-1].checkpoint
    assert ([file.path for file in row.files], row.added, row.removed) == (["mine", "shared"], 2, 1)
    chat.restore(turn)
    (project / "skills/ship/SKILL.md").unlink()  # which fails unless it stayed
    assert texts(project) == {
        "shared": lines_with(n10="person"),
        "edited": "2\n",
        "new/file": "",
        "moved/file": "stays the same\n",
        "brought": "by the branch\n",
    }


def test_saves_in_a_row_keep_the_turns_earlier_work_its_own(stack, api, project):
    project.init({"saved": LINES, "other": "1\n"})
    chat = Chat(stack, project.root)
    with chat.working("echo 2 > other; echo 21 >> saved") as turn:
        for word in ("aa", "bb"):
            save(api, project, "saved", lines_with(n2=word) + "21\n")
    chat.restore(turn)
    assert texts(project) == {"saved": lines_with(n2="bb"), "other": "1\n"}


def test_what_changes_while_the_panel_commits_is_asked_about(stack, api, project):
    project.init({"a": "1\n"}).write({"a": "2\n"})
    for name, value in (("user.name", "Test"), ("user.email", "test@example.invalid")):
        project.git("config", name, value)
    project.hook("pre-commit", "echo formatted > a; git add a; touch report")
    chat = Chat(stack, project.root)
    with chat.working("touch mine") as turn:
        api.StageFiles(root=project.root, paths=["a"])
        api.CreateCommit(root=project.root, message="Change")
    assert chat.plan(turn) == (["mine"], [], ["report"])


def test_a_save_in_a_submodule_is_not_the_outer_turns(stack, api, project, tmp_path):
    library = Checkout(tmp_path / "library").init({"code": "1\n"})
    project.init().git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    chat = Chat(stack, project.root)
    with chat.working("touch lib/mine") as turn:
        save(api, project, "lib/code", "2\n")
    assert chat.plan(turn) == (["lib/mine"], [], [])


def overlap(stack, project):
    """The first chat makes `early` and `late` alone, and `mine` while the second makes `theirs`."""
    project.init({"a": ""})
    chat, other = Chat(stack, project.root), Chat(stack, project.root)
    with chat.working("touch early", "touch late") as turn:
        other.run("touch theirs mine")
    return chat, turn


def test_two_chats_at_once_are_asked_about(stack, api, project, refusal):
    chat, turn = overlap(stack, project)
    before = project.contents()
    assert chat.plan(turn) == (["early", "late"], [], ["mine", "theirs"])
    refused = refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=turn)
    assert refused.startswith("WORK_AT_RISK") and "theirs: another chat was at work" in refused
    assert project.contents() == before
    chat.restore(turn, answer={"own_paths": ["mine"]})
    assert texts(project).keys() == {"a", "theirs"}
    # An answer holds: a second restore neither asks again nor brings the file back.
    chat.run("echo again > mine")
    assert chat.plan(turn) == (["mine"], [], ["theirs"])
    chat.restore(turn, answer={})
    assert texts(project).keys() == {"a", "theirs"}


def test_a_turn_whose_end_was_long_unseen_is_asked_about(stack, project):
    project.init({"a": ""})
    chat = Chat(stack, project.root)
    with chat.working("touch mine") as turn:
        stack.kill_node()
        (file,) = stack.home.node.rglob(f"{turn}.json")
        record = json.loads(file.read_text())
        file.write_text(json.dumps(record | {"last_step_ns": record["last_step_ns"] - 3600 * 10**9}))
        project.write({"meanwhile": "by hand"})
        stack.start_node()
    wait_for(lambda: json.loads(file.read_text())["ended"], "the node to look")
    project.write({"later": "by hand"})
    assert chat.plan(turn) == ([], [], ["meanwhile", "mine"])


@pytest.mark.slow
def test_the_command_line_asks_or_names_its_options(stack, project):
    chat, _ = overlap(stack, project)
    with Driver(stack, project.path) as cli:
        for flags in ((), ("--dry-run",)):
            refused = cli("session", "restore", chat.id, *flags, check=False)
            assert refused.returncode == 1 and "theirs: another chat" in refused.stderr and "--own" in refused.stderr
        cli("session", "restore", chat.id, "--sure-only", "--keep", "late")
        assert texts(project).keys() == {"a", "late", "mine", "theirs"}
        child = cli.terminal("session", "restore", chat.id)
        for name, answer in (("mine", "what?"), ("mine", "y"), ("theirs", "n")):
            child.expect(f"Is {name} this chat's")
            child.sendline(answer)
        assert exit_status(child) == 0 and texts(project).keys() == {"a", "theirs"}
        cli("session", "restore", chat.id, "--own", ".")
        assert texts(project).keys() == {"a"}

        first = chat.run("echo agent > a; touch b")
        chat.run("touch c")
        project.write({"a": "person\n", "notes": ""})
        refused = cli("session", "restore", chat.id, first, check=False)
        assert refused.returncode == 1 and "a: it has been changed since" in refused.stderr
        cli("session", "restore", chat.id, first, "--only", "--keep", "a")
        cli("session", "restore", chat.id, "--all", "--path", "a")
        assert texts(project) == {"a": "", "c": "", "notes": ""}
        cli("session", "restore", chat.id, first, "--all")
        assert texts(project) == {"a": ""}


@pytest.mark.slow
async def test_the_terminal_ui_asks_and_names_a_clash(stack, project):
    chat, _ = overlap(stack, project)
    project.write({"late": "by hand"})
    async with open_tui(stack, chat.id) as ui:
        await ui.shows("4 files changed")
        await ui.send("/restore")
        for question, keys in (
            ("Restore to before", ["enter"]),
            ("That change alone", ["enter"]),
            ("mine: another chat", ["down", "enter"]),
            ("theirs: another chat", ["enter"]),
            ("late: this chat made it", ["y"]),
        ):
            await ui.shows(question)
            await ui.press(*keys)
        await ui.shows("deleted  mine")
    assert texts(project).keys() == {"a", "late", "theirs"}


HANDS = st.sampled_from(["chat", "other chat", "person", "editor in a turn"])


@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(edits=st.lists(st.tuples(HANDS, st.sampled_from("ab")), min_size=2, max_size=6))
def test_whoever_edits_in_whatever_order_only_the_chats_lines_go(stack, tmp_path_factory, edits):
    project = Checkout(tmp_path_factory.mktemp("hands")).init({"a": LINES, "b": LINES})
    chats = {name: Chat(stack, project.root) for name in ("chat", "other chat")}
    first, staying = chats["chat"].run("true"), {"a": {}, "b": {}}
    for number, (hand, name) in enumerate(edits):
        line = 3 * number + 1
        text = f"\n{(project / name).read_text()}".replace(f"\n{line}\n", f"\n{hand}\n")[1:]
        if hand == "person":
            project.write({name: text})
        elif hand in chats:
            chats[hand].run(f"printf '{text}' > {name}")
        else:
            with chats["chat"].working():
                save(stack.api, project, name, text)
        if hand != "chat":
            staying[name][f"n{line}"] = hand
    everything = project.contents()
    undo = chats["chat"].restore(first)
    assert texts(project) == {name: lines_with(**words) for name, words in staying.items()}
    chats["chat"].restore(undo)
    assert project.contents() == everything
    for chat in chats.values():
        stack.api.CloseSession(session_id=chat.id)
