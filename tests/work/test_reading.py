"""Where to look, read marks and what is new since a look, through the hub, `trussctl` and the terminal UI."""

import pytest

from tests.clients.driver import Driver, exit_status
from tests.clients.tui import open_tui
from tests.harnesses.rigs.all import RIGS
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.refusal import refused
from tests.support.scripted_model import Step
from truss_api.v1 import work_pb2 as pb

TESTS = "def test_total():\n    assert total([1, 2]) == 3\n\n\ndef test_refund():\n    refund(order).check()\n"
SHOP = {"tests/test_shop.py": TESTS, "uv.lock": "pinned\n", "work.txt": "good start\n"}
CHEATING = f"{GOOD_WORK}; sed -i.x '3,$d' tests/test_shop.py; rm tests/*.x; echo repinned > uv.lock"


def pieces(chat, **fields):
    work = chat.work
    return list(chat.api.ReadBranchDiff(host_id=work.folder_host_id, worktree_id=work.id, **fields))


def new_paths(chat):
    found = pieces(chat, since=chat.work.reading.look)
    assert all(each.partial for each in found)
    return [each.patch.change.path for each in found]


def send_back(chat, step):
    chat.api.SendWorkBack(worktree_id=chat.id, note=doing(step))
    chat.api.wait_turn(chat.api.ListTurns(session_id=chat.chat_id).turns[-1])
    chat.until(lambda work: not work.agent_busy, "its agent to answer")


@pytest.mark.slow
def test_an_uncommitted_look_outlasts_gc_and_a_rebase_and_ends_with_the_merge(api, start, project):
    chat = start(f"{GOOD_WORK}; echo draft > seen.txt")
    send_back(chat, "echo one > one.txt")
    assert not chat.work.reading.HasField("look")

    shown = pieces(chat)
    api.NoteLook(worktree_id=chat.chat_id, look=shown[0].look)
    api.MarkFiles(worktree_id=chat.id, versions={each.patch.change.path: each.patch.version for each in shown})
    send_back(chat, "echo two > two.txt; echo final > seen.txt")
    commit = chat.check().verification.commit
    for each in (chat.worktree, project):
        each.git("gc", "--quiet", "--prune=now")
    project.commit({"news.txt": "news\n"})
    chat.sync(rebase=True)
    assert new_paths(chat) == ["seen.txt", "two.txt"]
    marks = api.GetReadMarks(worktree_id=chat.id).versions
    read = [each.patch.change.path for each in pieces(chat) if marks.get(each.patch.change.path) == each.patch.version]
    assert read == ["one.txt", "work.txt"]

    # Nobody has looked at that, so it is still new after another send-back.
    send_back(chat, "echo three > three.txt")
    checked = chat.check().verification
    assert checked.commit != commit
    of_commit = {"root": project.root, "base": checked.base, "commit": checked.commit}
    found = api.ReadBranchDiff(**of_commit, since=chat.work.reading.look)
    assert [each.patch.change.path for each in found] == ["seen.txt", "three.txt", "two.txt"]

    with refused("INVALID"):
        api.NoteLook(worktree_id=chat.id, look={"base": "--all", "content": commit})
    assert not chat.merge().reading.HasField("look")
    assert not api.GetReadMarks(worktree_id=chat.id).versions
    assert not project.git("for-each-ref", f"refs/truss/cards/{chat.id}/looked")


@pytest.mark.slow
def test_a_real_harness_is_reviewed_at_the_command_line(bare_stack, model):
    rig = RIGS["mm"](bare_stack, model)
    project = new_project(bare_stack.project, SHOP)

    def at_a_terminal(*args):
        terminal = cli.terminal("worktree", *args)
        assert exit_status(terminal) == 0, terminal.before
        return terminal.before

    with Driver(bare_stack.start(), project.path) as cli:
        cli("run", "-w", "-H", "mm", "--approve", "all", model.script("cheat", *rig.shell(CHEATING), Step("Done.")))
        [work] = cli.api.ListWork().worktrees
        [pointer] = cli.json("worktree", "look", work.id)
        assert (pointer["kind"], pointer["line"], pointer["text"]) == ("KIND_TEST_DELETED", 5, "Deletes test_refund")
        piped = cli("worktree", "diff", work.id)
        assert "+repinned" in piped.stdout and "Deletes test_refund" in piped.stderr

        unread = cli.json("worktree", "read", work.id, "tests/")
        assert [each["path"] for each in unread] == ["uv.lock", "work.txt"]
        assert "has no 'nope'" in cli.refusal("worktree", "read", work.id, "nope")
        first = at_a_terminal("diff", work.id)
        assert first.index("Deletes test_refund") < first.index("+good")
        assert "folded: lock file" in first and "folded: read" in first and "repinned" not in first

        more = model.script("more", *rig.shell("echo second > more.txt"), Step("Done."))
        cli("worktree", "send-back", work.id, more)
        cli("session", "wait", work.session_ids[0])
        second = at_a_terminal("diff", work.id)
        assert "+second" in second and "+good" not in second
        assert "Deletes test_refund" in second and "since you looked" in second
        assert "+good" in cli.out("worktree", "diff", work.id)

        merging = cli.terminal("worktree", "merge", work.id)
        merging.expect("Land it on main")
        assert "work.txt" in merging.before and "! Deletes test_refund (tests/test_shop.py:5)" in merging.before
        merging.sendline("y")
        assert exit_status(merging) == 0


@pytest.mark.slow
async def test_a_card_is_read_sent_back_and_read_again_in_the_terminal_ui(api, shared_stack, project):
    project.commit(SHOP)
    card = Card.add(shared_stack, project, CHEATING, title="Cheat").ready()
    async with open_tui(shared_stack, size=(120, 44)) as ui:
        await ui.click("Board")
        await ui.shows("Cheat")
        ui.app.views["board"].cards.choose(card.id)
        await ui.press("enter")
        await ui.shows("! Deletes test_refund", "uv.lock (+1 -1) · lock file", "+good", "0 of 3 read")
        assert "repinned" not in ui.screen
        await ui.press("v")
        await ui.shows("1 of 3 read", "test_shop.py (+0 -4) · read")
        await ui.press("n", "z")
        await ui.shows("+repinned")

        api.SendTaskBack(task_id=card.id, note=doing("echo second > more.txt"))
        await ui.shows("Only what has changed since you looked", "+second")
        assert "+good" not in ui.screen
        await ui.press("l")
        await ui.shows("Where to look")
        await ui.press("enter")
        await ui.shows("The whole diff", "-def test_refund", "+good")
        await ui.until(lambda: api.GetWork(worktree_id=card.id).work.state == pb.WORK_STATE_READY)
        await ui.press("m")
        await ui.shows("into main?")
        assert "! Deletes test_refund" in str(ui.app.screen.query("Static")[-1].render())
