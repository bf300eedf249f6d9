"""What `trussctl up --demo` adds to its own hub: a project with a failing test, and mm's script at work on it."""

import itertools
import os
import shlex
import subprocess
import sys
from pathlib import Path

from truss_api import inherited_environment
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.v1.harness_pb2 import AddHarnessRequest, HarnessDefinition
from truss_api.v1.session_pb2 import CreateSessionRequest
from truss_api.v1.task_service_pb2 import CreateTaskRequest, TaskDraft
from truss_api.v1.turn_pb2 import SendPromptRequest
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line

HARNESS = "mm"
PROMPT = "A test is failing. Find out why and fix it."

# truss_mm/scripted.py knows these by heart.
_FILES = {
    "README.md": "# split-bill\n\nA scratch project for trying Truss. `./run-tests` runs its tests, and one fails.\n",
    "bill.py": '''\
"""Sharing a bill."""


def split(cents, people):
    """What each person pays, in cents, as evenly as can be."""
    if people < 1:
        raise ValueError("somebody has to pay")
    return [cents // people] * people
''',
    "test_bill.py": """\
import unittest

from bill import split


class SplitTest(unittest.TestCase):
    def test_an_even_split(self):
        self.assertEqual(split(90, 3), [30, 30, 30])

    def test_no_cent_is_lost(self):
        self.assertEqual(sum(split(100, 3)), 100)

    def test_somebody_has_to_pay(self):
        with self.assertRaises(ValueError):
            split(100, 0)
""",
    # Truss's own Python, since the machine may have no other.
    "truss.toml": 'checks = ["./run-tests"]\n',
    "run-tests": f"#!/bin/sh\nNO_COLOR=1 exec {shlex.quote(sys.executable)} -B -E -m unittest\n",
}


async def start_demo(client: Client, home: Home) -> str:
    """Returns the page of the chat, relative to the web address. Earlier demos' projects and chats are kept."""
    project = _make_project(home.root / "projects")
    profile = HarnessDefinition(
        name=HARNESS,
        base=HARNESS,
        env={"AGENT_PROVIDER": "scripted", "MM_HOME": str(home.root / "mm")},
        unset_env=[name for name in os.environ if name.startswith("AGENT_") and name.isidentifier()],
    )
    await client.call(client.harnesses.AddHarness, AddHarnessRequest(definition=profile))
    request = CreateSessionRequest(harness=HARNESS, folder=str(project), title="Fix the failing test")
    session = (await client.call(client.sessions.CreateSession, request)).session
    await client.call(client.turns.SendPrompt, SendPromptRequest(session_id=session.id, text=PROMPT))
    card = TaskDraft(folder=str(_make_project(home.root / "projects")), title="Stop losing cents when a bill is split")
    card.checks.append("./run-tests")  # they fail on main, and it is this card's goal to mend that
    await client.call(client.tasks.CreateTask, CreateTaskRequest(draft=card, planned=True))
    screen.note("This is the demo: the model is scripted, and the tools, approvals and diffs are real.")
    screen.note("The Board has the same job as a card, in a second copy of the project, to run and merge.")
    screen.note(f"All of it is in {literal_line(str(home.root))}, apart from your own data.", "dim")
    return f"chat?session={session.id}"


def _make_project(parent: Path) -> Path:
    names = itertools.chain(["split-bill"], (f"split-bill-{number}" for number in itertools.count(2)))
    project = next(parent / name for name in names if not (parent / name).exists())
    project.mkdir(parents=True)
    for name, text in _FILES.items():
        (project / name).write_text(text, encoding="utf-8")
    (project / "run-tests").chmod(0o755)
    _git(project, "init", "--initial-branch=main")
    _git(project, "config", "user.name", "Truss demo")
    _git(project, "config", "user.email", "demo@example.invalid")
    _git(project, "config", "commit.gpgsign", "false")
    _git(project, "add", "--force", ".")
    _git(project, "commit", "--message=Split a bill")
    return project


def _git(project: Path, *arguments: str) -> None:
    """Without the user's hooks and settings, or a GIT_DIR that names a repository of theirs."""
    env = {name: value for name, value in inherited_environment().items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        subprocess.run(["git", *arguments], cwd=project, env=env, check=True, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise TrussError(Reason.NOT_FOUND, "The demo needs git. Install it, and run this again.") from error
    except subprocess.CalledProcessError as error:
        raise TrussError(Reason.INTERNAL, f"git could not make the demo's project: {error.stderr.strip()}") from error
