"""Rewinding a fork past the turns that it was given."""

import pytest

from tests.rewinds.chat import Chat, writing
from tests.support.cards import doing
from tests.support.worktrees import WorktreeChat
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL
from truss_api.v1.work_pb2 import WORK_STATE_OPEN

pytestmark = pytest.mark.slow

A, B, C, D = map(writing, "abcd")
SAY_PROMPT = doing({"say_prompt": True})


def made(checkout):
    return "".join(name for name in "abcde" if (checkout / name).exists())


def fork_of(chat, project, **fields):
    """With the checkout that it works in."""
    work = WorktreeChat(chat.stack, project, chat.api.ForkSession(session_id=chat.id, **fields).session)
    work.rests(WORK_STATE_OPEN)
    return Chat(chat.stack, work.chat_id), work.worktree


def test_in_its_own_worktree_their_files_go_back_and_it_is_told_where_it_works(start, project):
    source = start(A, B, C, D)
    fork, folder = fork_of(source, project, at_turn=3)
    fork.run(writing("e"))
    source.api.DeleteSession(session_id=source.id)

    done = fork.rewind(2, SAY_PROMPT)
    said = fork.finish(done.turn)
    assert (made(folder), made(project), list(done.effect.remarks)) == ("a", "abcd", [])
    assert f"works in {fork.session.folder}" in said and "turn 3" not in said and "made a" not in said
    assert fork.finish(fork.rewind(2, SAY_PROMPT).turn).count("works in") == 1
    assert "works in" not in fork.run(SAY_PROMPT)

    fork.go_back(done.rewind)
    assert made(folder) == "abce"
    assert fork.finish(fork.rewind(4, SAY_PROMPT).turn).count("works in") == 1
    assert made(folder) == "abc"


def test_their_commits_leave_its_branch_alone_through_a_fork_of_a_fork_too(stack, project):
    commits = [f"echo {name} > {name}; git add {name}; git commit -qm 'Add {name}'" for name in "abc"]
    work = WorktreeChat.start(stack, project, commits[0]).run(commits[1])
    sharing = Chat(stack, stack.api.ForkSession(session_id=work.chat_id).session.id)
    for prompt in (doing(commits[2]), D):
        sharing.run(prompt)
    fork, folder = fork_of(sharing, project, at_turn=3)

    effect = fork.rewind(2).effect
    assert (list(effect.commits), list(effect.remarks)) == (["Add c", "Add b"], [])
    assert (made(folder), folder.git("status", "--porcelain")) == ("a", "")
    assert (made(work.worktree), work.worktree.git("log", "-1", "--format=%s")) == ("abcd", "Add c")


def test_in_its_sources_folder_the_sources_changes_stay_and_that_is_said(start, project):
    source = start(A, doing({"shell": "echo b > b"}), approval_mode=APPROVAL_MODE_ALL)
    fork = Chat(source.stack, source.api.ForkSession(session_id=source.id).session.id)
    fork.run(C)

    done = fork.rewind(2, SAY_PROMPT)
    assert "the files did not all go back" in fork.finish(done.turn)
    assert (made(project), len(done.effect.remarks)) == ("ab", 1)
    assert "turn 2" in done.effect.remarks[0]
