"""A new worktree's branch, folder, start point and subfolder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cards import GOOD_WORK, Card
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from truss_agent.features.worktrees.planning import slug
from truss_api.errors import Reason
from truss_api.v1 import work_pb2 as pb


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Fix the café's LOGIN page!", "fix-the-cafes-login-page"),
        ("../../.git/x.lock; $(id)", "git-x-lock-id"),
        ("ログインを直す", "ログインを直す"),
        ("🎉", "chat"),
        ("Card 1234", "the-card-1234"),
        ("word " * 50, "-".join(["word"] * 8)),
    ],
)
def test_a_name_is_made_from_the_title(title, name):
    assert slug(title) == name


@settings(derandomize=True, database=None, deadline=None)
@given(st.text())
def test_any_title_gives_a_name_that_git_and_a_disk_take(title):
    name = slug(title)
    assert 0 < len(name.encode()) < 200
    assert not name.startswith("-")
    assert all(each == "-" or each.isalnum() or not each.isascii() for each in name)


def test_chats_of_one_title_started_at_once_get_names_of_their_own(start, project):
    project.git("branch", "truss/Same-Title")
    with ThreadPoolExecutor(3) as pool:
        chats = list(pool.map(lambda _: start(title="Same title"), range(3)))
    works = [chat.rests(pb.WORK_STATE_OPEN) for chat in chats]
    assert {work.branch for work in works} == {f"truss/same-title-{number}" for number in (2, 3, 4)}
    assert {f"truss/{Path(work.folder).name}" for work in works} == {work.branch for work in works}


def test_one_begun_with_no_title_is_named_once_from_its_first_prompt(api, start, project):
    project.git("branch", "truss/round-refunds")
    chat = start(title="")
    assert chat.work.branch == "truss/chat"
    api.wait_turn(api.SendPrompt(session_id=chat.chat_id, text="Round refunds").turn)
    name = chat.until(lambda work: work.branch != "truss/chat", "its name").branch
    assert name == chat.worktree.git("branch", "--show-current") == "truss/round-refunds-2"
    assert project.git("branch", "--list", "truss/chat", name).split() == [name]

    api.UpdateSession(session_id=chat.chat_id, title="Something else")
    assert chat.run(GOOD_WORK).merge().branch == name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name"),
    [(("push", "--quiet", "origin", "HEAD"), "truss/chat"), (("branch", "--move", "mine"), "mine")],
)
def test_a_made_up_name_that_was_pushed_or_changed_stays(api, start, origin, command, name):
    chat = start(title="")
    chat.rests(pb.WORK_STATE_OPEN)
    chat.worktree.git(*command)
    api.UpdateSession(session_id=chat.chat_id, title="Round refunds")
    assert chat.run(GOOD_WORK).check().branch == name


def test_it_starts_from_a_branch_or_a_commit_or_goes_on_with_a_branch(start, project, tmp_path):
    origin = Checkout(tmp_path / "origin")
    origin.git("clone", "--quiet", project.root, ".")
    origin.git("switch", "--quiet", "--create", "theirs")
    theirs = origin.commit({"work.txt": "good\n"})
    project.git("remote", "add", "origin", origin.root)
    project.git("fetch", "--quiet")
    first = project.git("rev-parse", "main")
    project.git("branch", "mine")
    project.commit({"later.txt": ""})

    for choice, branch, commit in (
        ({"start_point": "origin/theirs", "branch": "a"}, "a", theirs),
        ({"start_point": first[:10], "branch": "b"}, "b", first),
        ({"branch": "mine"}, "mine", first),
        ({"branch": "origin/theirs"}, "theirs", theirs),
    ):
        chat = start(**choice)
        assert (chat.rests(pb.WORK_STATE_OPEN).branch, chat.worktree.git("rev-parse", "HEAD")) == (branch, commit)
    assert chat.worktree.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/theirs"
    chat.archive().merge()
    assert project.git("rev-parse", "theirs") == theirs  # it was the person's, so it stays

    for choice, reason, words in (
        ({"start_point": "nowhere"}, Reason.NOT_FOUND, "to start from"),
        ({"branch": "mine"}, Reason.BUSY, "start the chat in that worktree"),
        ({"branch": "main", "target": "a"}, Reason.BUSY, "checked out"),
        ({"branch": "theirs", "start_point": "main"}, Reason.INVALID, "already"),
        ({"branch": "two words"}, Reason.INVALID, "does not allow"),
    ):
        with refused(reason, words):
            start(**choice)


@pytest.mark.slow
def test_agents_and_a_cards_own_checks_run_in_the_subfolder(start, shared_stack, project):
    project.commit({"apps/web/package.json": "{}", "truss.toml": 'checks = ["test -f apps/web/work.txt"]\n'})
    below = str(project / "apps/web")
    assert start("test -f package.json", GOOD_WORK, session={"folder": below}).check().subfolder == "apps/web"

    card = Card.add(shared_stack, project, GOOD_WORK, folder=below, checks=["test -f package.json"]).ready()
    project.commit({"later.txt": "so that the merge is checked apart"})
    card.merge()
    assert (project / "apps/web/work.txt").exists()
