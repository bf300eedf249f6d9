"""Finding harnesses: manifests, profiles, and programs that are not on the node's PATH."""

import os
import shlex
import subprocess

import pytest

from tests.harnesses import manual
from tests.support import fake_agent
from tests.support.waiting import wait_for
from truss_agent.harnesses.catalog import search
from truss_agent.harnesses.catalog.declarations import Declaration, declare
from truss_agent.harnesses.catalog.located import locate
from truss_agent.harnesses.catalog.plugins import BUILT_IN, InstalledPlugins
from truss_agent.machine.processes.tree import ProcessTrees
from truss_api.home import Home
from truss_api.manifest import MANIFEST_NAME, HarnessEntry, load_manifest
from truss_api.v1.harness_pb2 import HarnessDefinition

MANIFEST = manual.code_block("A manifest", "toml")
ACME = HarnessEntry("acme", ["acme"], install="get acme")


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    path.chmod(0o755)
    return path


@pytest.fixture
def find(tmp_path, monkeypatch):
    """Looks for `acme` as a node does that has an empty PATH, and a login shell that runs this script."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (home := Home(tmp_path / "truss")).node.mkdir(parents=True)

    async def find(login_script="", **profile):
        env = {"PATH": str(tmp_path / "bare"), "SHELL": str(write(tmp_path / "shell", f"#!/bin/sh\n{login_script}"))}
        folders = await search.discover_search_path(env, None, ProcessTrees(home))
        return locate(Declaration("acme", ACME, definition=HarnessDefinition(**profile)), env, folders)

    return find


def test_the_manuals_manifest_adds_a_harness_with_no_restart(stack):
    assert len(MANIFEST.splitlines()) < 10
    path = write(stack.home.plugins / "acme" / MANIFEST_NAME, MANIFEST.replace("command", "comand"))
    assert f"{path}: Object contains unknown field `comand`" in stack.trussctl("harness", "rescan").stderr

    write(path, MANIFEST)
    listing = stack.trussctl("harness", "rescan")
    assert ("To install acme: npm install -g acme-agent" in listing.stdout, listing.stderr) == (True, "")
    refusal = stack.trussctl("run", "-H", "acme", "hi", check=False).stderr
    assert "`acme` was not found" in refusal and str(stack.bin) in refusal

    agent = shlex.join(fake_agent.COMMAND)
    write(stack.bin / "acme", f'#!/bin/sh\n[ "$1" = acp ] && exec {agent}\necho "Acme v3.1.4 (build 9)"\n')
    assert stack.trussctl("run", "-H", "acme", "hi").stdout.strip() == "echo: hi"
    wait_for(lambda: [h.name for h in stack.api.ListHarnesses().harnesses if h.version == "3.1.4"] == ["acme"], "it")


def test_the_manual_lists_every_field():
    assert sorted(row[0] for row in manual.table("Manifest fields")[1:]) == sorted(HarnessEntry.__struct_fields__)


@pytest.fixture
def installed(tmp_path):
    return InstalledPlugins(Home(tmp_path))


def test_a_manifest_saved_on_windows_is_read_alike(installed):
    write(installed.folder / "acme" / MANIFEST_NAME, MANIFEST)
    clean = declare(installed, [])
    write(installed.folder / "acme" / MANIFEST_NAME, MANIFEST.replace("\n", "\r\n"), "utf-8-sig")

    assert "acme" in clean[0] and declare(installed, []) == clean


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        (f"acme/{MANIFEST_NAME}", MANIFEST.encode("utf-16"), "save it as UTF-8"),
        (f"acme/{MANIFEST_NAME}", b"", "declares nothing"),
        (f"acme/{MANIFEST_NAME}.txt", MANIFEST.encode(), f"NAME/{MANIFEST_NAME}"),
        ("acme/Truss_Plugin.toml", MANIFEST.encode(), f"NAME/{MANIFEST_NAME}"),
        (MANIFEST_NAME, MANIFEST.encode(), f"NAME/{MANIFEST_NAME}"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_named_and_costs_only_itself(installed, name, data, cause):
    (path := write(installed.folder / name, "")).write_bytes(data)
    write(installed.folder / "other" / MANIFEST_NAME, MANIFEST.replace("acme", "other"))
    declared, (fault,) = declare(installed, [])

    assert str(path) in fault and cause in fault
    assert declared.keys() & {"acme", "other", "pi"} == {"other", "pi"}


async def test_a_service_finds_what_the_login_shell_finds_and_runs_it_on_the_interpreter_beside_it(find, tmp_path):
    write(tmp_path / "v22/acme", "#!/usr/bin/env acme-runtime\n")
    for version in ("v18", "v22"):
        write(tmp_path / version / "acme-runtime", f"#!/bin/sh\necho {version}\n")
    found = await find(f'echo Welcome; export PATH=.:{tmp_path}/v18:{tmp_path}/v22; eval "$4"')

    assert subprocess.check_output(found.command, env=found.env) == b"v22\n"
    assert "." not in found.env["PATH"].split(os.pathsep)


async def test_a_login_shell_that_hangs_is_named_and_the_usual_folders_are_still_searched(find, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_SHELL_SECONDS", 0.1)
    missing = (await find("exec /bin/sleep 600")).row
    assert f"{tmp_path}/shell did not give its PATH" in missing.problem
    assert (missing.available, missing.install_command) == (False, "get acme")

    program = write(tmp_path / ".local/bin/acme", "#!/bin/sh\n")
    assert (await find("exec /bin/sleep 600")).command == [str(program)]


@pytest.mark.parametrize(
    ("script", "profile", "cause"),
    [
        ("#!/usr/bin/env acme-runtime\n", {}, "needs `acme-runtime`"),
        ("#!/bin/sh\r\n", {}, "CRLF"),
        ("#!/bin/sh\n", {"env": {"KEY": "${WORK_KEY}"}}, "KEY needs ${WORK_KEY}"),
    ],
)
async def test_a_fault_that_installing_would_not_mend_is_told_instead(find, tmp_path, script, profile, cause):
    write(tmp_path / "bare/acme", script)
    row = (await find(**profile)).row

    assert cause in row.problem
    assert (row.available, row.install_command) == (False, "")


def test_turns_taken_in_any_built_in_harnesss_own_terminal_can_be_read():
    entries = [entry for path in BUILT_IN.glob(f"*/{MANIFEST_NAME}") for entry in load_manifest(path).harness]
    with_terminal = {entry.name for entry in entries if entry.native_command}
    assert with_terminal == {entry.name for entry in entries if entry.history} == manual.VERSIONS.keys()
