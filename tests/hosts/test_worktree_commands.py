"""`trussctl run -w` on a host that has no checkout, and while that host is away."""

import pytest

from tests.clients.driver import Driver
from tests.support.cards import GOOD_WORK, SETTINGS, doing, new_project
from tests.support.waiting import wait_for


@pytest.mark.slow
def test_a_chat_works_on_another_host_and_its_merge_waits_for_that(hub, remote):
    project = new_project(hub.user_home / "shop", {"truss.toml": f'harness = "fake"\n{SETTINGS}'})
    with Driver(hub, hub.project) as cli:
        cli("run", "-w", "--host", remote.name, "-C", "~/shop", doing(GOOD_WORK))
        first = cli.json("worktree", "list", "--project", "shop")[0]
        assert first["folder"].startswith(str(remote.root))
        assert "+good" in cli.out("worktree", "diff", first["id"])
        cli("run", "--project", "shop", "--host", remote.name, doing("touch other.txt"))
        second = cli.json("worktree", "list", "--project", "shop")[0]
        assert (second["folderHostId"], second["root"]) == (remote.host.id, project.root)

        remote.kill_node()
        wait_for(lambda: not remote.host.online, "the host to be away")
        assert "offline" in cli.refusal("worktree", "diff", first["id"])
        merging = cli.start("worktree", "merge", first["id"], "--yes")
        merging.wait_to_say(f"Host {remote.name} is offline")
        remote.start_node()
        assert merging.wait() == 0, merging.stderr
    assert [(project / name).exists() for name in ("work.txt", "other.txt")] == [True, False]
