"""A home that lost its power with a card in every state, and the repositories that those work on."""

import contextlib
import io
import json
import shutil
import sqlite3
import tarfile
from pathlib import Path

import psutil
from google.protobuf.json_format import MessageToDict

from tests.releases.unsent import put_agent_on_path
from tests.support.cards import Card, new_project
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2 as pb

# Its root is moved by replacing bytes, so that must be as long wherever it is.
ROOT_LENGTH = 140
# What the cards that are in the middle of something wait for.
GATE = "go"
_WAIT = f'until [ -e "$HOME/{GATE}" ]; do sleep 0.1; done'
_PASSING = {"truss.toml": 'checks = ["true"]\n'}


def padded(folder):
    return folder / ("x" * (ROOT_LENGTH - len(bytes(folder)) - 1))


def as_shown(api):
    tasks = api.ListTasks(filter={"states": pb.TaskState.values()}).tasks
    return {task.id: MessageToDict(api.GetTask(task_id=task.id).task) for task in tasks}


def leave_cards(stack):
    """Each card's work is a file named like the card, and `late` is work that came after its checks."""
    api = stack.api
    put_agent_on_path(stack)
    api.AddHarness(definition={"name": "fake", "command": ["fake-agent"]})
    api.SetBoardLimits(limits={"max_running": 20})
    shop = new_project(stack.project / "shop", _PASSING)

    def add(name, *steps, project=shop, **draft):
        return Card.add(stack, project, f"echo {name} > {name}", *steps, title=name, **draft)

    def at_work(card):
        wait_for(lambda: card.task.folder and (card.worktree / card.task.title).exists(), "its work")
        return card

    add("complete").ready().merge()
    _race(add("won"))[0].merge()
    _race(add("racing"))
    add("backlog")
    api.StopTask(task_id=at_work(add("planned", _WAIT).dispatch()).id)
    add("blocked", checks=[f'test -e "$HOME/{GATE}"']).dispatch().rests(pb.TASK_STATE_BLOCKED)
    add("approval", risk=pb.RISK_CRITICAL).dispatch()
    external = add("external")
    api.StartExternalTask(task_id=external.id, worktree=True)
    external.reaches(pb.TASK_STATE_EXTERNAL)
    external.worktree.write({"external": "external\n"})
    add("review").ready().worktree.write({"late": "late\n"})

    merging = add("merging", checks=[f"case $PWD in *.scratch) {_WAIT};; esac"]).ready()
    queued = add("merge_queued").ready()
    shop.commit({"moved": ""})
    merging.complete().reaches(pb.TASK_STATE_MERGING)
    queued.complete()
    hooked = new_project(stack.project / "hooked", _PASSING)
    hooked.hook("post-merge", _WAIT)
    add("landing", project=hooked).ready().complete()
    wait_for((hooked / "landing").exists, "it to land")

    slow = new_project(stack.project / "slow", {"truss.toml": f"checks = ['true']\nsetup = '{_WAIT}'\n"})
    preparing = add("preparing", project=slow).dispatch()
    wait_for(lambda: list(stack.home.root.glob(f"node/worktrees/{preparing.id}/truss.toml")), "its worktree")
    at_work(add("running", _WAIT).dispatch())
    add("verifying", checks=[_WAIT]).dispatch().reaches(pb.TASK_STATE_VERIFYING)
    add("rate_limited", {"fail": "429 Too Many Requests: rate limit"}).dispatch().reaches(pb.TASK_STATE_RATE_LIMITED)
    api.SetBoardLimits(limits={"max_running": 4})
    add("queued").dispatch()

    processes = psutil.Process(stack.node.pid).children(recursive=True)
    stack.kill_node()
    (stack.root / "cards.json").write_text(json.dumps(as_shown(api)))
    stack.kill_hub()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def _race(card):
    attempts = card.api.RaceTask(task_id=card.id, attempts=[{"harness": "fake"}] * 2).task.race.attempt_ids
    cards = [Card(card.stack, card.project, each) for each in attempts]
    for each in cards:
        each.rests(pb.TASK_STATE_REVIEW)
    return cards


def pack_cards(stack, target, unlocated):
    shutil.rmtree(stack.home.logs)
    for path in stack.home.root.rglob("*.db"):  # a log's checksums would not outlast the move
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    paths = [*stack.home.root.rglob("*"), *stack.project.rglob("*"), stack.root / "cards.json"]
    with tarfile.open(target, "w:gz") as archive:
        for path in sorted(each for each in paths if each.suffix != ".sample"):
            entry = tarfile.TarInfo(str(path.relative_to(stack.root)))
            data = b"" if path.is_dir() else unlocated(path.read_bytes())
            entry.type = tarfile.DIRTYPE if path.is_dir() else tarfile.REGTYPE
            entry.size, entry.mode = len(data), path.stat().st_mode & 0o777
            archive.addfile(entry, io.BytesIO(data))


def unpack_cards(source, written_in: Path, root: Path):
    """Returns the cards as they were last shown."""
    with tarfile.open(source) as archive:
        archive.extractall(root, filter="data")
    for path in filter(Path.is_file, root.rglob("*")):
        if bytes(written_in) in (data := path.read_bytes()):
            path.write_bytes(data.replace(bytes(written_in), bytes(root)))
    return json.loads((root / "cards.json").read_text())
