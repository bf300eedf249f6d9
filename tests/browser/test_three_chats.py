"""Three real harnesses at once, on a project with a dependency and an origin that moves, from first prompt to merge."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.test_worktree_screen import Screen
from tests.clients.driver import Driver
from tests.faults import promises
from tests.harnesses.rigs.all import RIGS
from tests.hosts.remote import Remote, second_loopback
from tests.support import pinned
from tests.support.cards import new_project
from tests.support.origin import Origin
from tests.support.scripted_model import Step
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb

DEPENDENCY = Path(__file__).parents[2] / "web/node_modules/ms"
TEST = "require('assert').ok(require('ms')(require('./timeout.json')) >= 1000)\n"


def npm_project(stack):
    """Its dependency is a tarball in the repository, so that `npm ci` needs no network."""
    package = {"name": "shop", "version": "1.0.0", "scripts": {"test": "node test.js"}}
    files = {"package.json": json.dumps(package), "test.js": TEST, "timeout.json": '"1s"\n'}
    project = new_project(stack.user_home / "shop", {**files, ".gitignore": "node_modules\n*.local\n"})
    (project / "truss.toml").unlink()

    def npm(*args):
        return subprocess.run(
            [stack.bin / "npm", *args], cwd=project.root, env=stack.env, check=True, capture_output=True
        )

    npm("install", npm("pack", "--ignore-scripts", DEPENDENCY).stdout.decode().split()[-1])
    project.commit({})
    return project


def give_npm(stack):
    for name in ("node", "npm"):
        (stack.bin / name).unlink(missing_ok=True)
        (stack.bin / name).symlink_to(pinned.node().with_name(name))
    stack.env.update(npm_config_offline="true", npm_config_update_notifier="false", TRUSS_REFETCH_SECONDS="1")
    (stack.user_home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_all_three_are_merged_and_one_resolves_a_conflict(bare_stack, model, open_workspace, tmp_path):
    stack, box = bare_stack, Remote(tmp_path.resolve() / "box", bare_stack, "box")
    claude, pi, mm = RIGS["claude"](stack, model), RIGS["pi"](stack, model), RIGS["mm"](box, model)
    for each in (stack, box):
        give_npm(each)
    project = npm_project(stack)
    stack.start().api.UpdateNetwork(listen={"values": [second_loopback()]})
    with contextlib.closing(box.join()), Driver(stack, project.path) as cli:
        cli("init")
        project.commit({})
        origin = Origin(project, tmp_path)
        origin.commit({"news.md": "Before they began.\n"})
        project.write({"unsaved.txt": "mine\n"})

        def begin(rig, title, command, *options):
            marker = model.script(rig.name, *rig.shell(command), Step("Done."))
            arguments = ("-w", "--target", "origin/main", "--approve", "all", *options)
            return cli.start("run", "-H", rig.name, *arguments, f"{title}\n{marker}")

        runs = [
            begin(claude, "Wait 5 seconds", "echo '\"5s\"' > timeout.json"),
            begin(pi, "Wait 9 seconds", "echo '\"9s\"' > timeout.json"),
            begin(mm, "Write it down", "cat news.md > README.md", "--host", "box", "-C", "~/shop"),
        ]
        assert [run.wait() for run in runs] == [0, 0, 0], [run.stderr for run in runs]
        chats = {each.harness: WorktreeChat(stack, project, each) for each in stack.api.ListSessions().sessions}
        assert chats["mm"].work.folder.startswith(str(box.root))
        origin.commit({"later.md": "While they worked.\n"})

        with promises.harmless(project, "unsaved.txt"):
            cli("worktree", "merge", chats["pi"].chat_id, "--yes", "--squash")
            ui = open_workspace(stack)
            screen = Screen(ui, chats["claude"])
            screen.button("Commit and check").click()
            expect(screen.stage).to_have_text("Conflicts with origin/main")
            model.script("claude", *claude.shell("echo '\"7s\"' > timeout.json"), Step("Met in the middle."))
            screen.button("Hand it to the agent").click()
            expect(screen.panel).to_contain_text("Met in the middle.")
            screen.button("Commit and check").click()
            chats["claude"].until(lambda work: work.state == pb.WORK_STATE_READY, "its checks")
            screen.button("Merge…").click()
            ui.submit("Merge")
            chats["claude"].until(lambda work: work.state == pb.WORK_STATE_MERGED, "the merge")
            expect(screen.stage).to_have_text("Merged into origin/main")
            cli("worktree", "merge", chats["mm"].chat_id, "--yes", "--rebase")

    for chat in chats.values():
        promises.gated(chat)
        assert [each.command for each in chat.evidence[:1]] == ["npm ci"]
    landed = {name: origin.bare.git("show", f"main:{name}") for name in ("timeout.json", "README.md", "later.md")}
    assert landed == {"timeout.json": '"7s"', "README.md": "Before they began.", "later.md": "While they worked."}
    assert "node_modules" not in origin.bare.git("ls-tree", "--name-only", "main").split()
