"""A turn that the harness begins by itself cannot wait for its snapshot."""

import asyncio
import time

from truss_agent.features.checkpoints import turns
from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.harnesses.adapter import Prompt
from truss_agent.machine.concurrency import cancel_all_others
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.spool.events import SessionEvents


class Kept(list):
    put = list.append


def test_its_checkpoint_has_its_first_edits_and_nothing_from_between_the_turns(project, tmp_path, monkeypatch):
    project.init({"edited": "0\n", "by-hand": "0\n", "folder/doomed": "0\n"})
    events, announced = Kept(), []

    async def play():
        checkpoints = Checkpoints(tmp_path / "checkpoints", Checkouts(), lambda _: None)
        chat = turns.TurnCheckpoints(checkpoints, SessionEvents("chat", events))
        chat.begin("prompted", project.root)
        await chat.ready("prompted", Prompt("hello"))
        chat.end("prompted", True, lambda: None)
        await chat.settle()

        project.write({"by-hand": "1\n"})
        long_ago = (project / "by-hand").stat().st_ctime_ns
        while (project / "edited").stat().st_ctime_ns <= long_ago:
            project.write({"edited": "1\n"})
        (project / "folder/doomed").unlink()
        with monkeypatch.context() as clock:
            clock.setattr(time, "time_ns", lambda: long_ago + 10**9 + 1)
            chat.begin("own", "")
        chat.end("own", True, lambda: announced.append(len(events)))
        await chat.settle()
        await cancel_all_others(5)

    asyncio.run(play())

    (checkpoint,) = [event.item.checkpoint for event in events]
    assert (checkpoint.id, announced) == ("own", [1])
    assert sorted(file.path for file in checkpoint.files) == ["edited", "folder/doomed"]
