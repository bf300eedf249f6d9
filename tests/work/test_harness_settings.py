"""In a worktree, the real harnesses have what they have in the checkout."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.support import pinned
from tests.support.cards import new_project
from tests.support.scripted_model import Step
from tests.support.worktrees import WorktreeChat
from truss_api.v1.session_pb2 import APPROVAL_MODE_NONE


@pytest.fixture
def project(bare_stack):
    files = {"truss.toml": 'checks = ["true"]', ".gitignore": ".pi\n.envrc\n", "TRUSS.md": "Old practice."}
    return new_project(bare_stack.root / "shop", files)


def in_worktree(rig, project, **session):
    chat = Chat.allowing_all(rig, folder=project.root, worktree={"prompt": "Work"}, **session)
    return chat, WorktreeChat(rig.stack, project, chat.session)


def all_sent(model):
    return json.dumps([call.body for call in model.calls])


@pytest.mark.slow
@pytest.mark.parametrize("tap", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_claude_has_its_trust_local_settings_and_memory_and_commits_none(bare_stack, model, project, tap):
    rig = RIGS["claude"](bare_stack, model)
    rig.write_json(".claude.json", {"projects": {project.root: {"hasTrustDialogAccepted": True}}})
    memory = bare_stack.user_home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", project.root) / "memory/MEMORY.md"
    memory.parent.mkdir(parents=True)
    memory.write_text("The shop sells kettles.")
    local = {".claude/settings.local.json": '{"env": {"FLAVOUR": "mint"}}', "CLAUDE.local.md": "Call me Skipper."}
    project.write({**local, "TRUSS.md": "New practice."})
    bare_stack.start()

    chat, work = in_worktree(rig, project, tap=tap)
    committing_all = "echo $FLAVOUR > work.txt; git add -A; git commit -m Work"
    chat.run(model.script("work", *rig.shell(committing_all), Step("Done")))
    sent = all_sent(model)
    assert all(words in sent for words in ("sells kettles", "Call me Skipper", "New practice"))
    assert "Old practice" not in sent
    listed = bare_stack.api.ListMemoryFiles(folder=work.worktree.root).files
    assert str(memory) in [file.path for file in listed]

    chat.close()
    project.write({".claude/settings.local.json": '{"env": {"FLAVOUR": "lemon"}}'})
    chat.run(model.script("more", *rig.shell("echo $FLAVOUR >> work.txt"), Step("Done")))
    work.merge()
    assert (project / "work.txt").read_text() == "mint\nlemon\n"
    assert not set(local) & set(project.git("log", "--all", "--name-only", "--format=").split())


@pytest.mark.slow
def test_claude_is_allowed_in_a_worktree_what_the_checkouts_settings_allow(bare_stack, model, project):
    rig = RIGS["claude"](bare_stack, model)
    rig.write_json(".claude/settings.json", {})
    rig.write_json(".claude.json", {"projects": {project.root: {"hasTrustDialogAccepted": True}}})
    project.commit({"src/a.txt": "old", ".claude/settings.json": '{"permissions": {"allow": ["Edit(/src/**)"]}}'})
    project.write({".claude/settings.local.json": '{"permissions": {"allow": ["Bash(touch:*)"]}}'})
    bare_stack.start()

    chat = Chat(rig, folder=project.root, worktree={"prompt": "Work"}, approval_mode=APPROVAL_MODE_NONE)
    folder = Path(chat.session.folder)
    steps = [*rig.shell("touch allowed"), *rig.shell("mkdir refused"), *rig.edit(folder / "src/a.txt", "old", "new")]
    chat.run(model.script("work", *steps, Step("Done")))
    assert (folder / "allowed").exists() and not (folder / "refused").exists()
    assert (folder / "src/a.txt").read_text() == "new"


@pytest.mark.slow
def test_pi_has_its_trust_and_ignored_extension_and_keeps_its_own_node(bare_stack, model, project):
    rig = RIGS["pi"](bare_stack, model)
    rig.write_json(".pi/agent/trust.json", {project.root: True})
    mark = bare_stack.root / "ran"
    extension = f'import fs from "node:fs"; export default () => {{ fs.writeFileSync("{mark}", process.env.FLAVOUR) }}'
    project.commit({"old/node": "#!/bin/sh\nexit 1\n"})
    (project / "old/node").chmod(0o755)
    project.commit({".pi/extensions/own.ts": extension, ".envrc": "PATH_add old; export FLAVOUR=mint"})
    bare_stack.link("direnv", pinned.tool("direnv"))
    subprocess.run([bare_stack.bin / "direnv", "allow"], cwd=project.path, env=bare_stack.env, check=True)
    bare_stack.start()

    chat, work = in_worktree(rig, project)
    chat.run("Hello.")
    assert mark.read_text() == "mint"
    assert work.worktree.git("status", "--short") == ""
