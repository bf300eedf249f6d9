"""The node follows no link that an agent made out of its folder."""

import contextlib
import os
import threading
from pathlib import Path

import pytest

from tests.support import fake_agent
from tests.support.cards import doing, new_project
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from tests.support.stack import Stack
from truss_agent.features.files.content import read_file
from truss_api.errors import Reason, TrussError

KEY = "a key of the test's"
SKILL = f"---\nname: key\ndescription: {KEY}\n---\n"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("links").resolve(), strict=True)) as stack:
        Checkout(stack.user_home).write({".ssh/id": KEY, ".ssh/SKILL.md": SKILL, "notes.txt": "plain notes"})
        stack.env["GH_TOKEN"] = KEY
        fake_agent.install(stack.start().api, "fake", "--embed")
        yield stack


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "shop", {"api/a.txt": "inside"})


def answer(stack, session_id, text):
    turn = stack.api.wait_turn(stack.api.SendPrompt(session_id=session_id, text=text).turn)
    return turn.error or stack.api.items(session_id)[-1].text


def test_a_mention_brings_only_what_the_sandbox_could_read(stack, project):
    project.write({"key": stack.user_home / ".ssh/id", "keys": stack.user_home / ".ssh", "alias": Path("api/a.txt")})
    chat = stack.api.CreateSession(harness="fake", folder=project.root).session.id
    token = stack.home.root / "operator.token"
    told = answer(stack, chat, f"@key @keys/id @~/.ssh/id @/proc/self/environ @{token} @alias @~/notes.txt ")
    assert told.endswith(" insideplain notes")
    assert KEY not in told and token.read_text().strip() not in told


def test_a_chat_does_not_follow_its_folder_out_of_its_project(stack, project):
    chat = stack.api.CreateSession(harness="fake", folder=str(project / "api")).session.id
    answer(stack, chat, doing("cd .. && mv api old && ln -s ~ api"))
    stack.api.CloseSession(session_id=chat)
    assert f"now leads to {stack.user_home}" in answer(stack, chat, doing("touch planted"))
    assert not (stack.user_home / "planted").exists()


def test_practices_are_no_way_to_a_secret_in_a_chat_that_works_in_the_home_folder(stack):
    (stack.user_home / "TRUSS.md").symlink_to(".ssh/id")
    chat = stack.api.CreateSession(harness="fake", folder=str(stack.user_home)).session.id
    assert answer(stack, chat, "Go.") == "echo: Go."
    assert not stack.api.GetPractices(session_id=chat).text


def test_a_projects_skills_and_instructions_are_not_read_copied_or_made_through_a_link(stack, project, tmp_path):
    api, keys = stack.api, stack.user_home / ".ssh"
    project.write({"skills/keys": keys, "AGENTS.md": keys / "id"})
    (skill,) = api.ListSkills(folder=project.root).skills
    assert "leads out of the project" in skill.problem and not skill.description
    rules = next(
        file for file in api.ListMemoryFiles(folder=project.root).files if file.path == f"{project.root}/AGENTS.md"
    )
    for address in (skill.file, rules.file):
        with refused(Reason.OUTSIDE_PROJECT):
            read_file(address.root, address.path, "")
    with refused(Reason.OUTSIDE_PROJECT):
        api.CopySkill(folder=project.root, path=skill.path, harness="mm", project=True)

    other = new_project(tmp_path / "other")
    other.write({"skills": stack.user_home})
    with refused(Reason.OUTSIDE_PROJECT):
        api.CreateSkill(folder=other.root, harness="mm", project=True, name="new", description="New.")
    assert not (stack.user_home / "new").exists()


def test_the_file_panel_stays_in_the_project_while_a_folder_is_swapped_for_a_link(project, tmp_path):
    outside, stop = Checkout(tmp_path / "outside"), threading.Event()
    outside.write({"a.txt": KEY})
    project.write({"link": outside.path})

    def swap():
        while not stop.is_set():
            for old, new in (("api", "folder"), ("link", "api"), ("api", "link"), ("folder", "api")):
                os.rename(project / old, project / new)  # noqa: PTH104 (quicker)

    swapper, read = threading.Thread(target=swap), set()
    swapper.start()
    try:
        for _ in range(3000):
            with contextlib.suppress(TrussError):
                read.add(read_file(project.root, "api/a.txt", "")[1])
    finally:
        stop.set()
        swapper.join()
    assert read == {b"inside"}
