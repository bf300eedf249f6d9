"""What users install carries all that Truss needs, and runs outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.harnesses.rigs.claude import ClaudeRig
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, new_project
from tests.support.scripted_model import Step

ROOT = Path(__file__).resolve().parents[2]
UV = shutil.which("uv") or ROOT / ".cache/uv/bin/uv"
PACKAGE_FOLDERS = ("proto", "server", "agent", "clients")

pytestmark = pytest.mark.timeout(1200)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the tree without what git ignores, so that the build starts from nothing and disturbs nothing."""
    copy = tmp_path / "source"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def check_installation(venv, source, stack, rig=None):
    (site,) = venv.glob("lib/python*/site-packages")
    files = {
        path.relative_to(source / folder)
        for folder in PACKAGE_FOLDERS
        for path in (source / folder).glob("truss_*/**/*")
        if path.is_file()
    }
    assert Path("truss_agent/harnesses/pi/extension.ts") in files
    assert [path for path in files if not (site / path).is_file()] == []
    manifests = [tomllib.loads(path.read_text()) for path in source.glob("agent/**/truss-plugin.toml")]
    declared = {entry["name"] for manifest in manifests for entry in manifest["harness"]}
    shutil.rmtree(source)

    def trussctl(*arguments):
        return run(venv / "bin/trussctl", *arguments, env=stack.env, cwd=stack.project, stdin=subprocess.DEVNULL)

    trussctl("up", "--detach", "--no-open", "--port", "0", "--grpc-port", "0")
    with httpx.Client(base_url=json.loads(trussctl("status", "--json"))["webUrl"], trust_env=False) as browser:
        assets = re.findall(r'"(/assets/[^"]+)"', browser.get("/").text)
        assert any(asset.endswith(".js") for asset in assets)
        assert {browser.get(asset).status_code for asset in assets} == {200}
    assert {"pi", "claude"} <= declared <= set(trussctl("harness", "list", "-q").split())
    trussctl("harness", "add", "fake", "--", *fake_agent.COMMAND)
    assert trussctl("run", "-H", "fake", "hello") == "echo: hello\n"
    if rig:
        carry_work_to_a_merge(trussctl, rig)
    trussctl("down")


def carry_work_to_a_merge(trussctl, rig):
    """A chat, a restore beside the person's own edit, a card that is asked for one more fix, and its merge."""

    def running(name, command):
        return rig.model.script(name, *rig.shell(command), Step("Done."))

    project = new_project(rig.stack.project, {"a.txt": "".join(f"{number}\n" for number in range(9))})
    trussctl("run", "-H", rig.name, "--approve", "all", running("edit", "sed -i.local s/0/agent/ a.txt; touch b.txt"))
    (chat,) = (
        each["id"]
        for each in map(json.loads, trussctl("session", "list", "--json").splitlines())
        if each["harness"] == rig.name
    )
    project.write({"a.txt": (project / "a.txt").read_text().replace("8", "person"), "notes.md": ""})
    trussctl("session", "restore", chat)
    assert (project / "a.txt").read_text().split()[::8] == ["0", "person"]
    assert project.git("status", "--porcelain").split() == ["M", "a.txt", "??", "notes.md"]

    card = trussctl("task", "add", "Do the work", "--prompt", running("card", f"{GOOD_WORK}; touch id_rsa")).strip()
    trussctl("task", "run", card, "-H", rig.name, "--approve", "all")
    chat = json.loads(trussctl("task", "wait", card, "--json"))["lease"]["sessionId"]
    trussctl("session", "send", chat, running("fix", "touch fix.txt"))
    trussctl("task", "wait", card)
    trussctl("task", "complete", card, "--yes")
    assert project.git("diff", "--name-only", "main@{1}", "main").split() == ["fix.txt", "work.txt"]
    assert "work.txt" in trussctl("session", "diff", chat)


@pytest.mark.slow
def test_a_wheel_from_uv_build(source, tmp_path, bare_stack, model):
    venv, uv_environment = tmp_path / "venv", {"UV_SYSTEM_CERTS": "1", **os.environ}
    run(UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", cwd=source, env=uv_environment)
    run(UV, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    run(UV, "pip", "install", "--python", venv, *tmp_path.glob("dist/*.whl"), cwd=tmp_path, env=uv_environment)
    check_installation(venv, source, bare_stack, ClaudeRig(bare_stack, model))


@pytest.mark.slow
def test_pip_install_from_git(source, tmp_path, bare_stack):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (("init",), ("add", "."), (*identity, "commit", "--message", "Copy")):
        run("git", *command, cwd=source, env=bare_stack.env)
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", f"git+{source.as_uri()}", cwd=tmp_path)
    check_installation(venv, source, bare_stack)
