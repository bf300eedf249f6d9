"""Three chats of a real harness land as a train, from the command line."""

import json

import pytest

from tests.clients.driver import Driver
from tests.harnesses.rigs.all import RIGS
from tests.support.scripted_model import Step
from tests.support.trains import LEFT, RIGHT, Line
from tests.support.waiting import wait_for


@pytest.mark.slow
def test_the_one_at_fault_is_sent_back_mends_its_work_and_lands_after_the_others(bare_stack, model, tmp_path):
    rig, line = RIGS["mm"](bare_stack, model), Line(tmp_path / "line")
    bare_stack.start()
    cli, project = Driver(bare_stack, line.project.path), line.project
    for name, command in (("one", LEFT), ("two", RIGHT), ("three", "touch other")):
        model.script(name, *rig.shell(command), Step("Done."))
        cli("run", "-w", "-H", "mm", "--approve", "all", f"[[script:{name}]]")
    ids = [each["id"] for each in reversed(cli.json("worktree", "list"))]
    model.script("two", *rig.shell("test -e left && git mv right beside"), Step("Mended."))

    done = cli("worktree", "merge", *ids, "--yes", "--json", check=False)
    assert done.returncode == 1 and "2 of 3 worktrees landed" in done.stderr
    assert "It is at fault, and was sent back. The check `sh check.sh`" in done.stderr
    results = [json.loads(each) for each in done.stdout.splitlines()]
    assert [each["id"] for each in results if "leftBehind" in each] == [ids[1]]
    assert (project / "left").exists() and (project / "other").exists() and not (project / "right").exists()

    wait_for(lambda: "left meets right" in json.dumps(model.calls[-1].body), "its agent to be told")
    cli("session", "wait", results[1]["sessionIds"][0])
    cli("worktree", "merge", ids[1], "--yes")
    assert (project / "beside").exists()
