"""Each Linux mechanism enforces a policy, on this kernel and as it would on an older one."""

import asyncio
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import Untracked
from truss_agent.machine.sandbox import landlock
from truss_agent.machine.sandbox.bubblewrap import Bubblewrap
from truss_agent.machine.sandbox.landlock_alone import LandlockAlone
from truss_agent.machine.sandbox.mechanism import Enclosure
from truss_agent.machine.sandbox.policy import Access, Policy
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES

if sys.platform != "linux":
    pytest.skip("these mechanisms are Linux's", allow_module_level=True)

ENV = {"PATH": os.defpath}
BWRAP, KERNEL = shutil.which("bwrap"), landlock.kernel_version()
WITH_MOUNTS = [Bubblewrap(BWRAP, min(KERNEL, version)) for version in (99, landlock.USABLE, 0)]
ALONE = [LandlockAlone(min(KERNEL, version)) for version in (99, landlock.WITH_SIGNALS)]
KINDS = ["lasting", "brief", "inert"]
FOLDERS = ["a", "a/a", "a/a/a", "a/a/b", "a/b", "b", "b/a"]


def each_of(mechanisms):
    return pytest.mark.parametrize("mechanism", mechanisms, ids=lambda each: f"{each.title} {each.version}")


@pytest.fixture
def top():
    """Outside /tmp, which a sandbox treats apart."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder, "temporary").mkdir()
        yield Path(folder).resolve()


def owner(mechanism, top, policy, kind="lasting"):
    enclosure = Enclosure(policy, top / "temporary" if kind == "lasting" else None, inert=kind == "inert")
    return Untracked(Sandbox(SANDBOX_LEVEL_FILES, enclosure, mechanism))


async def shell(owner, top, command, **env):
    done = await Child(owner).run(["sh", "-c", command], ENV | env, top, seconds=120)
    return done.stdout.decode().split()


@each_of([*WITH_MOUNTS, ALONE[0]])
def test_what_can_be_read_and_written_is_what_the_policy_says(mechanism, top):
    for folder in FOLDERS:
        (top / folder).mkdir()
        (top / folder / "file").touch()
    some = st.frozensets(st.sampled_from([top / folder for folder in FOLDERS]), max_size=3)
    trial = "for f in $F; do (: >>$f/file && echo WRITE) || (: <$f/file && echo READ) || echo HIDDEN; done"

    @settings(max_examples=25)
    @given(some, some, some, some if mechanism in WITH_MOUNTS else st.just(frozenset()), st.sampled_from(KINDS))
    def holds(hidden, readable, writable, frozen, kind):
        policy = Policy(hidden, readable, writable, frozenset() if kind == "inert" else frozen)
        found = asyncio.run(shell(owner(mechanism, top, policy, kind), top, trial, F=" ".join(FOLDERS)))
        assert found == [policy.access(top / folder).name for folder in FOLDERS]

    holds()


def test_the_deepest_path_decides_and_freezing_shows_nothing():
    home = Path("/home/me")
    hidden, writable = frozenset([home / ".ssh", home / "truss"]), frozenset([home, home / "truss/tree"])
    policy = Policy(hidden, frozenset([home / "truss/bin"]), writable, frozenset([home / ".ssh/key", home / ".bashrc"]))
    names = [".ssh/key", "truss/token", "truss/bin/x", "truss/tree/x", ".bashrc", ".sshx", "../../etc"]
    found = [policy.access(Path(os.path.normpath(home / name))) for name in names]
    assert found == [Access.HIDDEN, Access.HIDDEN, Access.READ, Access.WRITE, Access.READ, Access.WRITE, Access.READ]


@pytest.mark.parametrize("kind", KINDS)
@each_of([*WITH_MOUNTS, *ALONE])
async def test_it_signals_and_connects_to_nothing_of_the_persons(mechanism, kind, top):
    connect = f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"socket\")' && echo socket"
    trial = f"{connect}; kill -0 {os.getpid()} && echo signal; sleep 60 & kill $! && echo own"
    with socket.socket(socket.AF_UNIX) as theirs:
        theirs.bind(str(top / "socket"))
        theirs.listen()
        assert await shell(owner(None, top, Policy()), top, trial) == ["socket", "signal", "own"]
        assert await shell(owner(mechanism, top, Policy(writable=frozenset([top])), kind), top, trial) == ["own"]
        if kind == "lasting" and (mechanism in WITH_MOUNTS or mechanism.version >= landlock.WITH_SOCKETS):
            opened = owner(mechanism, top, Policy(sockets=frozenset([top / "socket"])))
            assert await shell(opened, top, trial) == ["socket", "own"]


@each_of([*WITH_MOUNTS[:2], *ALONE])
async def test_a_secret_that_is_made_or_replaced_while_it_runs_stays_hidden(mechanism, top):
    (top / "old").write_text("first")
    child = Child(owner(mechanism, top, Policy(hidden=frozenset([top / "old", top / "new"]))))
    await child.start(["sh", "-c", "echo started; read _; cat old new/key; echo ended"], ENV, top)
    await child.stdout.readline()
    (top / "draft").write_text("second")
    (top / "draft").replace(top / "old")
    (top / "new").mkdir()
    (top / "new/key").write_text("third")
    child.write(b"\n")
    assert await child.stdout.read() == b"ended\n"
    await child.end()


@pytest.mark.parametrize("kind", ["brief", "inert"])
@each_of([WITH_MOUNTS[0], ALONE[0]])
async def test_a_brief_command_has_no_network_and_finds_files_that_were_replaced(mechanism, kind, top):
    policy = Policy(hidden=frozenset([top / "home"]), writable=frozenset([top / "home/tree"]))
    confined = owner(mechanism, top, policy, kind)
    trial = f"{sys.executable} -c 'import socket; socket.socket()' && echo network; cat settings && : >home/tree/made"
    for text in ("first", "second"):
        shutil.rmtree(top / "home/tree", ignore_errors=True)
        (top / "home/tree").mkdir(parents=True)
        (top / "draft").write_text(text)
        (top / "draft").replace(top / "settings")
        assert await shell(confined, top, trial) == [text]
        assert (top / "home/tree/made").exists()


@each_of(WITH_MOUNTS)
async def test_no_rename_frees_what_is_guarded_in_a_writable_folder(mechanism, top):
    (top / "config/forge").mkdir(parents=True)
    policy = Policy(hidden=frozenset([top / "config/forge"]), writable=frozenset([top]))
    trial = "mv config moved || mv config/forge free || (: >config/other && echo held)"
    assert await shell(owner(mechanism, top, policy), top, trial) == ["held"]


@each_of([WITH_MOUNTS[0], ALONE[0]])
async def test_a_command_starts_as_it_would_outside(mechanism, top):
    confined = owner(mechanism, top, Policy())
    with pytest.raises(FileNotFoundError):
        await Child(confined).run(["no-such-program"], ENV, top, seconds=120)
    trial = 'grep SigIgn /proc/self/status; ls /proc/$$/fd; echo "$ODD"; echo $VAULT_TOKEN'
    outside = await shell(owner(None, top, Policy()), top, trial, ODD="é", VAULT_TOKEN="secret")
    assert await shell(confined, top, trial, ODD="é", VAULT_TOKEN="secret") == outside[:-1]


async def test_its_variables_do_not_act_on_what_runs_before_the_sandbox(top):
    """The loader writes this file for each program that is started with the variable."""
    (top / "outside").mkdir()
    loud = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(top / "outside/log")}
    await shell(owner(WITH_MOUNTS[0], top, Policy()), top, ":", **loud)
    assert not list((top / "outside").iterdir())
    await shell(owner(None, top, Policy()), top, ":", **loud)
    assert list((top / "outside").iterdir())


async def test_a_wrapped_command_gets_time_to_tidy_up_and_is_then_killed(top):
    child = Child(owner(WITH_MOUNTS[0], top, Policy(writable=frozenset([top]))))
    await child.start(["sh", "-c", "trap ': >tidied' TERM; echo $$; while :; do sleep 0.05; done"], ENV, top)
    await child.stdout.readline()
    await child.end()
    assert (top / "tidied").exists()
    assert await child.stdout.read() == b""
