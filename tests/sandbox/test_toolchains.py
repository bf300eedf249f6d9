"""Ordinary work under `files`, with real tools, no settings and an empty home folder."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support import chromium, fake_agent, pinned
from tests.support.cards import doing, new_project
from tests.support.stack import Stack
from tests.support.worktrees import WorktreeChat
from truss_agent.machine.files.folders import remove_folder
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

pytestmark = pytest.mark.slow

# How this machine reaches its registries.
REGISTRY_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "PIP_INDEX_URL", "UV_DEFAULT_INDEX"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "npm_config_registry"),
)
PACKAGE = {"package.json": json.dumps({"name": "a", "version": "1.0.0", "license": "MIT"})}
IS_NUMBER = """node -e 'process.exit(require("is-number")(7) ? 0 : 1)'"""
NOT_LINKED = 'test -z "$(find {} -type f -links +1)"'
PYPROJECT = """
[project]
name = "greeting"
version = "1"
requires-python = ">=3.11"
dependencies = ["six==1.17.0"]

[dependency-groups]
dev = ["pytest==8.4.2"]
"""
SERVING_TEST = """
import http.server, threading, urllib.request
import six
from greeting import greet

def test_it_is_served(tmp_path):
    (tmp_path / "page").write_bytes(six.b(greet()))
    serve = lambda *args: http.server.SimpleHTTPRequestHandler(*args, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), serve) as server:
        threading.Thread(target=server.handle_request).start()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert opener.open(f"http://127.0.0.1:{server.server_port}/page").read() == b"hello"
"""
NODE_TEST = """
const test = require("node:test"), assert = require("node:assert"), http = require("node:http");
test("it is served", async () => {
  const server = http.createServer((_, reply) => reply.end(`${require("./answer")}`)).listen(0, "127.0.0.1");
  await require("node:events").once(server, "listening");
  const text = await (await fetch(`http://127.0.0.1:${server.address().port}`)).text();
  server.close();
  assert.ok(require("is-number")(text));
});
"""


@pytest.fixture(scope="module", params=["bubblewrap", "landlock"])
def stack(request):
    """Outside /tmp, which Landlock alone cannot open while Truss's home is in it."""
    root = Path(tempfile.mkdtemp(prefix="truss-test-", dir="/var/tmp")).resolve()
    with contextlib.closing(Stack(root, strict=True)) as stack:
        (stack.bin / "bwrap").unlink(missing_ok=True)
        if request.param == "bubblewrap" and sys.platform == "linux":
            stack.link("bwrap", pinned.tool("bwrap"))
        for name in ("make", "npm", "npx", "realpath"):
            stack.link(name)
        stack.link("node", pinned.node())
        stack.link("python3", Path(sys.executable).resolve())
        stack.link("uv", pinned.uv_program())
        stack.env |= {name: os.environ[name] for name in REGISTRY_VARIABLES if name in os.environ}
        stack.env |= {"UV_SYSTEM_CERTS": "1", "npm_config_update_notifier": "false", "npm_config_audit": "false"}
        fake_agent.install(stack.start().api)
        yield stack
    remove_folder(root)


@pytest.fixture
def project(stack):
    return lambda files: new_project(Path(tempfile.mkdtemp(dir=stack.root)), files)


@pytest.fixture
def run(stack, project):
    """Has an agent run commands in a project, new by default, and returns the project. Each must succeed."""

    def run(*commands, files=None, folder=None):
        folder = folder or project(files)
        chat = stack.api.CreateSession(harness="fake", folder=folder.root).session
        script = f"sh -exc {shlex.quote(chr(10).join(commands))} >output.local 2>&1; echo $? >status.local"
        turn = stack.api.wait_turn(stack.api.SendPrompt(session_id=chat.id, text=doing(script)).turn, 220)
        stack.api.CloseSession(session_id=chat.id)
        assert turn.state == TURN_STATE_COMPLETED, turn.error
        assert (folder / "status.local").read_text() == "0\n", (folder / "output.local").read_text()
        made_at_home = [path.name for path in stack.user_home.glob("*/*")]
        assert made_at_home == ["Caches" if sys.platform == "darwin" else "truss-agents"]
        return folder

    return run


def test_pip(run):
    run("python3 -m venv env", "env/bin/pip install six==1.17.0", "env/bin/pip cache dir", "env/bin/python -m six")


def test_uv_and_uvx(run):
    installing = ("uv venv", "uv pip install six==1.17.0", ".venv/bin/python -m six", NOT_LINKED.format(".venv"))
    folder = run(*installing, "uv tool run pyflakes@3.4.0 --version")
    assert "warning" not in (folder / "output.local").read_text()


def test_npm_and_npx(run):
    run("npm install is-number@7.0.0", IS_NUMBER, 'test "$(npx --yes semver@7.7.2 1.2.3)" = 1.2.3', files=PACKAGE)


def test_pnpm_keeps_its_store_out_of_the_project_and_links_nothing(stack, run):
    stack.link("pnpm", pinned.program("pnpm"))
    files = PACKAGE | {"pnpm-lock.yaml": "lockfileVersion: '9.0'\n"}
    folder = run("pnpm add is-number@7.0.0", IS_NUMBER, NOT_LINKED.format("node_modules"), files=files)
    assert not list(folder.path.rglob(".pnpm-store"))


def test_pnpm_takes_over_what_the_person_installed_as_it_advises(stack, run, project, tmp_path):
    stack.link("pnpm", pinned.program("pnpm"))
    folder = project(PACKAGE)
    env = stack.env | {"HOME": str(tmp_path)}
    subprocess.run(["pnpm", "add", "is-number@7.0.0"], cwd=folder.path, env=env, check=True)
    run("CI=true pnpm install", "pnpm add is-odd@3.0.1", IS_NUMBER, folder=folder)


def test_yarn(stack, run):
    stack.link("yarn", pinned.program("yarn"))
    run('yarn add is-number@7.0.0 --registry "$(npm config get registry)"', IS_NUMBER, files=PACKAGE)


def test_go_downloads_a_module_and_builds(stack, run):
    stack.link("go", pinned.program("go"))
    module = "module example.test/word\ngo 1.21\n"
    files = {
        "go.mod": "module example.test/app\ngo 1.21\n",
        "main.go": 'package main\nimport "example.test/word"\nfunc main() { println(word.Word) }\n',
        "proxy/example.test/word/@v/v1.0.0.mod": module,
        "proxy/example.test/word/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        "_source/example.test/word@v1.0.0/go.mod": module,
        "_source/example.test/word@v1.0.0/word.go": 'package word\nconst Word = "built"\n',
    }
    packing = (
        "import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], 'w'); [z.write(f) for f in sys.argv[2:]]; z.close()"
    )
    run(
        f'(cd _source; python3 -c "{packing}" ../proxy/example.test/word/@v/v1.0.0.zip example.test/*/*)',
        'export GOPROXY="file://$PWD/proxy" GOSUMDB=off CGO_ENABLED=0',
        "go get example.test/word@v1.0.0",
        'test "$(go run . 2>&1)" = built',
        files=files,
    )


def test_cargo_builds_and_keeps_its_home_in_the_agents_cache(stack, run):
    programs = pinned.program("cargo").parent
    files = {
        "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nword = { path = "word" }\n',
        "src/main.rs": 'fn main() { print!("{}", word::WORD) }\n',
        "word/Cargo.toml": '[package]\nname = "word"\nedition = "2021"\n',
        "word/src/lib.rs": 'pub const WORD: &str = "built";\n',
    }
    # On Linux, conda-forge's rust comes with a linker that is not called cc.
    linking = [f"export RUSTFLAGS=-Clinker={linker}" for linker in programs.glob("*-cc")]
    building = (f"PATH=$PATH:{programs}", *linking, "cargo build --offline")
    run(*building, 'test "$(target/debug/app)" = built', 'test -f "$CARGO_HOME/.package-cache"', files=files)


def test_pre_commit_builds_a_hook_and_runs_it(stack, run):
    stack.link("pre-commit", pinned.program("pre-commit"))
    hook = {"id": "mark", "name": "mark", "language": "python", "entry": "python -c \"open('ran.local', 'w')\""}
    config = {"repos": [{"repo": "local", "hooks": [hook]}]}
    folder = run("pre-commit run --all-files", files={".pre-commit-config.yaml": json.dumps(config)})
    assert (folder / "ran.local").exists()


def test_make_and_a_script_that_names_tmp(run):
    makefile = "out:\n\tf=$$(mktemp /tmp/truss-test.XXXXXX) && echo made >$$f && mv $$f $@ && echo done >/dev/stderr\n"
    assert (run("make -j2", files={"Makefile": makefile}) / "out").read_text() == "made\n"


def test_processes_talk_through_a_socket_in_the_temporary_folder(run):
    run(
        """python3 -c 'import multiprocessing as m; assert m.get_context("forkserver").Pool(1).map(abs, [-1]) == [1]'"""
    )


def test_headless_chromium(run):
    with sync_playwright() as playwright:
        program = chromium.find(playwright)
    options = ["--headless", *(["--no-sandbox"] if os.geteuid() == 0 else []), *chromium.ARGUMENTS]
    page = {"page.html": "<script>document.write(6 * 7)</script>"}
    system = f"PATH=$PATH:{Path(shutil.which('uname')).parent}"  # for the script that a distribution wraps it in
    folder = run(f'{system} {shlex.join([program, *options])} --dump-dom "file://$PWD/page.html" >dom', files=page)
    assert "42</body>" in (folder / "dom").read_text()


def settings(stack, setup, check):
    """Each command runs only if it is confined."""
    confined = f"! cat {stack.home.operator_token.path}"
    return f'setup = "{confined} && {setup}"\nchecks = ["{confined} && {check}"]\n'


def passed(chat):
    return {each.command.rpartition("&& ")[2] for each in chat.evidence if each.passed}


def test_a_python_project_is_set_up_tested_and_merged(stack, project):
    repository = project(
        {
            "truss.toml": settings(stack, "uv sync", "make test"),
            "Makefile": "test:\n\tuv run pytest\n",
            "pyproject.toml": PYPROJECT,
            ".gitignore": ".venv\nuv.lock\n__pycache__\n",
            "test_greeting.py": SERVING_TEST,
        }
    )
    writing = """echo 'def greet(): return "hello"' >greeting.py"""
    chat = WorktreeChat.start(stack, repository, writing, ".venv/bin/pytest; echo $? >status")
    chat.merge()
    assert passed(chat) == {"uv sync", "make test"}
    assert repository.git("diff", "--name-only", "main@{1}", "main").split() == ["greeting.py", "status"]
    assert repository.git("show", "main:status") == "0"


def test_a_node_project_is_set_up_tested_and_merged(stack, project):
    package = {"name": "answer", "scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}}
    repository = project(
        {
            "truss.toml": settings(stack, "npm install", "npm test"),
            "package.json": json.dumps(package),
            ".gitignore": "node_modules\npackage-lock.json\n",
            "answer.test.js": NODE_TEST,
        }
    )
    chat = WorktreeChat.start(stack, repository, "echo 'module.exports = 42' >answer.js", "npm test; echo $? >status")
    chat.merge()
    assert passed(chat) == {"npm install", "npm test"}
    assert repository.git("diff", "--name-only", "main@{1}", "main").split() == ["answer.js", "status"]
    assert repository.git("show", "main:status") == "0"
