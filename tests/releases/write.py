"""Records this version for all later ones to be tested against: `python -m tests.releases.write`."""

import contextlib
import gzip
import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests.releases.answers import answers
from tests.releases.cards import leave_cards, pack_cards, padded
from tests.releases.commands import listed_in
from tests.releases.record import write_record
from tests.releases.unsent import leave_unsent
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.stack import SCRIPTS, Stack
from truss_api import __version__
from truss_api.v1.task_pb2 import TASK_STATE_BLOCKED

CHECKOUT = Path(__file__).parents[2]
SCRATCH = Path("/tmp/truss-release")


def use(stack):
    api, project = stack.api, new_project(stack.project / "shop")
    fake_agent.install(api)
    chat = api.CreateSession(harness="fake", folder=project.root, title="Grüße, 世界").session.id
    steps = {"think": "Hm."}, {"shell": "echo made"}, {"say_large": 300_000}
    turn = api.SendPrompt(session_id=chat, text=fake_agent.script(*steps)).turn
    api.AnswerApproval(approval_id=api.wait_approval(chat).id, option_id="yes")
    api.wait_turn(turn)
    api.CloseSession(session_id=chat)
    Card.add(stack, project, "echo bad > work.txt", title="Blocked").dispatch().rests(TASK_STATE_BLOCKED)
    Card.add(stack, project, GOOD_WORK, title="Merged", labels=["api"]).ready().merge()
    in_review = Card.add(stack, project, "touch more.txt", title="In review").ready()
    api.CreateGrant(grant={"task_id": in_review.id, "tool_kind": "TOOL_KIND_EXECUTE", "pattern": "touch *"})
    api.CreateTodo(change={"title": "Read the diff"})
    api.SaveLayout(name="Review", arrangement="{}")
    api.CreateToken(name="reader", role="ROLE_VIEWER")
    draft, how = {"title": "Yearly", "folder": project.root}, {"harness": "fake"}
    made = api.CreateSchedule(cron={"expression": "@yearly"}, draft=draft, dispatch=how).schedule
    api.UpdateSchedule(schedule_id=made.id, paused=True)


def unlocated(data):
    """Without this checkout's path. The length is kept, so databases and messages stay valid."""
    return data.replace(bytes(CHECKOUT), b"/".ljust(len(bytes(CHECKOUT)), b"x"))


def pack(home, target):
    shutil.rmtree(home.logs)
    with tarfile.open(target, "w:gz") as archive:
        for path in filter(Path.is_file, sorted(home.root.rglob("*"))):
            entry = tarfile.TarInfo(str(path.relative_to(home.root)))
            entry.size, entry.mode = path.stat().st_size, path.stat().st_mode & 0o777
            archive.addfile(entry, io.BytesIO(unlocated(path.read_bytes())))


def main():
    (folder := Path(__file__).with_name(__version__)).mkdir()
    (folder / "commands.txt").write_text(listed_in((CHECKOUT / "docs/cli.md").read_text()))
    SCRATCH.mkdir()
    try:
        with contextlib.closing(Stack(SCRATCH).start()) as stack:
            use(stack)
            recorded = json.dumps(answers(stack.api)).encode()
        (folder / "answers.json.gz").write_bytes(gzip.compress(unlocated(recorded), mtime=0))
        pack(stack.home, folder / "home.tar.gz")
        with contextlib.closing(Stack(SCRATCH / "unsent").start()) as stack:
            leave_unsent(stack)
        pack(stack.home, folder / "unsent.tar.gz")
        with contextlib.closing(Stack(padded(SCRATCH)).start()) as stack:
            leave_cards(stack)
        pack_cards(stack, folder / "cards.tar.gz", unlocated)
    finally:
        shutil.rmtree(SCRATCH)
    write_record(__version__)
    subprocess.run([SCRIPTS / "buf", "build", "--exclude-source-info", "-o", folder / "api.binpb.gz"], check=True)


if __name__ == "__main__":
    main()
