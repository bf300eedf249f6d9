"""The pasted line, on a machine that has no Truss."""

import contextlib
import json
import os
import plistlib
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.harnesses.rigs.pi import PiRig
from tests.hosts.networks import Namespaces, Relays
from tests.support import pinned
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.waiting import wait_for
from truss_api.home import Home
from truss_api.user_service import LaunchAgent, SystemdUnit

CUT_SECONDS = 60
PROJECT = Path(__file__).parents[2] / "pyproject.toml"
# How to reach this machine's package index.
INDEX_SETTINGS = {name: value for name, value in os.environ.items() if name.startswith(("UV_", "PIP_", "SSL_"))}

pytestmark = pytest.mark.timeout(900)


def equip(box, *, uv):
    box.env |= INDEX_SETTINGS
    (box.bin / "curl").symlink_to(pinned.tool("curl"))
    (box.bin / "python3").symlink_to(Path(sys.executable).resolve())
    if uv:
        # It may have no way to the index, so what it needs is put in a cache from here.
        (box.bin / "uv").symlink_to(pinned.uv_program())
        cache = {"UV_CACHE_DIR": str(pinned.CACHE / "installer"), "UV_SYSTEM_CERTS": "1"}
        wanted = ["--target", box.root / "warm", "--python", sys.executable, "-r", PROJECT]
        subprocess.run([box.bin / "uv", "pip", "install", "--quiet", *wanted], env=os.environ | cache, check=True)
        box.env |= cache | {"UV_OFFLINE": "1"}


def paste(box, line, status=0):
    done = subprocess.run(["sh", "-c", line], env=box.env, cwd=box.user_home, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["best", "relays"])
def test_real_pi_on_an_installed_node_loses_nothing_across_a_minutes_cut(bare_stack, new_remote, kind):
    hub, box = bare_stack, new_remote(bare_stack)
    equip(box, uv=True)
    with contextlib.ExitStack() as scope:
        wire = Namespaces() if kind == "best" and Namespaces.permitted() else Relays()
        scope.callback(wire.close)

        def trussctl(*arguments):
            with wire.at_hub():
                return hub.trussctl(*arguments).stdout

        def rows(*arguments):
            return [json.loads(line) for line in trussctl(*arguments, "--json").splitlines()]

        def host():
            return rows("host", "list")[1]

        trussctl("up", "--detach", "--no-open", "--port", "0", "--grpc-port", "0", "--listen", wire.listen_address)
        wire.connect(int(file.read().rpartition(":")[2]) for file in (hub.home.web_url, hub.home.grpc_address))
        line = rows("host", "add", box.name, "--address", wire.seen_address)[0]["invitation"]["installLine"]
        with wire.at_node():
            model = scope.enter_context(ScriptedModel())
            rig = PiRig(box, model)
            pin = line.split()[4]
            assert "does not match pinned public key" in paste(box, line.replace(pin, f"sha256//{'A' * 43}="))
            assert not box.home.root.exists()
            assert "no service manager" in paste(box, line)
            pid = wait_for(lambda: host()["nodePid"], "the node to link")
            assert "Installing" not in paste(box, line) and box.home.node_lock.holder() == pid

        words = " ".join(f"w{number}" for number in range(400))
        speaking = Step(words, tools=rig.shell("echo ran >> ran.txt")[0].tools)
        waiting = "echo one > one.txt; until [ -e go ]; do sleep 0.1; done"
        first = model.script("first", *rig.shell("echo once >> once.txt"), Step("Answered."))
        second = model.script("second", *rig.shell(waiting), speaking, Step("Finished."))
        run = ("run", "-H", "pi", "--host", box.name, "-C", str(box.project), "--detach")
        asking, working = trussctl(*run, first).strip(), trussctl(*run, "--approve", "all", second).strip()
        (approval,) = wait_for(lambda: trussctl("approval", "list", "-q").split(), "the approval", 120)
        wait_for((box.project / "one.txt").exists, "the other turn's command")

        wire.cut()
        start, cut_at = time.monotonic(), time.time()
        (box.project / "go").touch()
        trussctl("approval", "allow", approval)
        offline = wait_for(lambda: not (row := host())["online"] and row, "the host to show as offline")
        assert _seconds(offline["seenTime"]) - cut_at < 20
        time.sleep(max(start + CUT_SECONDS - time.monotonic(), 0))  # the fault itself
        assert not (box.project / "once.txt").exists() and "w0" not in trussctl("session", "log", working)
        wire.mend()

        for session in (asking, working):
            trussctl("session", "wait", session)
        assert [(box.project / name).read_text() for name in ("once.txt", "ran.txt")] == ["once\n", "ran\n"]
        log = trussctl("session", "log", working)
        assert (log.count(words), log.count("w0 "), log.count("Finished.")) == (1, 1, 1)
        assert (trussctl("session", "log", asking).count("Answered."), len(model.calls)) == (1, 5)
        assert host()["nodePid"] == pid

        with wire.at_node():
            assert "uninstalled" in paste(box, f"{line.rpartition(' ')[0]} --uninstall")
        assert not (box.home.node_lock.holder() or box.home.node_token.read() or (box.home.root / "programs").exists())


@pytest.mark.slow
def test_with_pip_alone_it_installs_and_an_upgrade_replaces_the_old_version(hub, new_remote):
    box = new_remote()
    equip(box, uv=False)
    line = hub.api.AddHost(name=box.name).invitation.install_line
    paste(box, line)
    old, programs = wait_for(lambda: box.host.node_pid, "the node to link"), box.home.root / "programs"
    (programs / "current").resolve().rename(programs / "0.0.1-old")
    (programs / "current").unlink()
    (programs / "current").symlink_to(programs / "0.0.1-old")

    assert "Restarting the node" in paste(box, line.partition(" -s ")[0])
    wait_for(lambda: box.host.node_pid not in (0, old), "the new version to link")
    assert len(list(programs.iterdir())) == 2 and not (programs / "0.0.1-old").exists()


def test_service_definitions_hold_awkward_paths(tmp_path):
    home, script = Home(tmp_path / 'my "100%" home'), tmp_path / "with space %h" / "truss-node"
    agent = plistlib.loads(LaunchAgent(home, "node").definition(script))
    assert (agent["ProgramArguments"][0], agent["EnvironmentVariables"]) == (
        str(script),
        {"TRUSS_HOME": str(home.root)},
    )

    unit = SystemdUnit(home, "node").definition(script).decode()
    assert f'ExecStart="{tmp_path}/with space %%h/truss-node" --quiet\n' in unit
    assert f'Environment="TRUSS_HOME={tmp_path}/my \\"100%%\\" home"\n' in unit


def _seconds(text):
    return datetime.fromisoformat(text).timestamp()
