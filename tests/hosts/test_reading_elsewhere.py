"""Reviewing a worktree whose folder is on another host than the one that merges it."""

import pytest

from tests.clients.driver import Driver
from tests.support.cards import GOOD_WORK, doing, new_project


@pytest.mark.slow
def test_its_folder_is_examined_there_and_compared_with_what_was_read(hub, remote):
    new_project(hub.user_home / "far", {".gitattributes": "*.gen linguist-generated\n"})
    with Driver(hub, hub.project) as cli:
        first = doing(f"{GOOD_WORK}; echo httpx > requirements.txt; echo made > api.gen")
        cli("run", "-w", "-H", "fake", "--host", remote.name, "-C", "~/far", first)
        work = cli.json("worktree", "list", "--project", "far")[0]
        guide = hub.api.CompareBranch(host_id=remote.host.id, worktree_id=work["id"], examine=True)
        assert ([each.text for each in guide.pointers], list(guide.folds)) == (["Depends on httpx"], ["api.gen"])

        cli("worktree", "read", work["id"])
        cli("worktree", "send-back", work["id"], doing("echo more > more.txt"))
        cli("session", "wait", work["sessionIds"][0])
        assert cli.out("worktree", "diff", work["id"], "--new", "--stat") == "added    more.txt (+1 -0)"
        cli("worktree", "drop", work["id"], "--trash")
