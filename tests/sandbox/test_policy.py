import os
from pathlib import Path

from truss_agent.machine.sandbox.policy import Policy, resolved
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_api.home import Home
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK
from truss_link.terms_pb2 import SandboxTerms


def test_paths_are_resolved_as_the_system_resolves_each(tmp_path):
    (tmp_path / "real/inner").mkdir(parents=True)
    for name, target in {"link": "real", "real/up": "..", "root": "/", "loop": "loop", "gone": "nowhere/x"}.items():
        (tmp_path / name).symlink_to(target)
    names = ("real", "inner", "link", "up", "root", "loop", "gone", "missing", "..", ".", "")
    for path in ("/", "/tmp", "relative", *(f"{tmp_path}/{first}/{second}" for first in names for second in names)):
        assert resolved([path]) == {Path(os.path.realpath(path))}, path


async def test_under_network_no_service_looks_up_hosts_for_it_but_users_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (home := Home(tmp_path / "truss")).node.mkdir(parents=True)
    env = {"PATH": os.environ["PATH"]}
    await (sandboxes := Sandboxes(home, env)).start()

    async def sockets(level):
        sandbox = await sandboxes.open(SandboxTerms(level=level), Policy(), "chat", env)
        await sandbox.close()
        return sandbox.enclosure.policy.sockets

    for_users_and_logs = resolved(["/run/systemd/userdb", "/var/lib/sss/pipes/nss", "/run/systemd/journal"])
    for_hosts = resolved(["/run/nscd", "/run/systemd/resolve/io.systemd.Resolve", "/run/avahi-daemon"])
    assert await sockets(SANDBOX_LEVEL_NETWORK) == for_users_and_logs
    assert await sockets(SANDBOX_LEVEL_FILES) == for_users_and_logs | for_hosts
    (await sandboxes._next_loopback).close()
