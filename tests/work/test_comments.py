"""Review comments: kept on the hub, found again by the node, and sent once."""

import pytest

from tests.support.cards import GOOD_WORK, Card, doing
from tests.support.waiting import wait_for
from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import TASK_STATE_REVIEW
from truss_api.v1.watch_pb2 import TOPIC_COMMENTS

CART = "import tax\n\n\ndef total(items):\n    return sum(items)\n"


@pytest.fixture
def chat(api, project):
    """The id of a chat in the checkout."""
    project.commit({"cart.py": CART})
    return api.CreateSession(harness="fake", folder=project.root).session.id


def comment_on(api, owner, text="Round it.", **fields):
    return api.AddComment(comment={"worktree_id": owner, "path": "cart.py", "line": 5, "text": text, **fields}).comment


def listed(api, owner):
    return api.ListComments(worktree_id=owner).comments


def prompts_of(api, chat_id):
    return [turn.prompt.text for turn in api.ListTurns(session_id=chat_id).turns]


def refusal(call, *args, **fields):
    with pytest.raises(TrussError) as raised:
        call(*args, **fields)
    return raised.value.reason


def changes_since(api, cursor):
    stream = api.Watch(interests=[{"topic": TOPIC_COMMENTS, "cursor": cursor}])
    changes = []
    for update in (update for response in stream for update in response.updates):
        changes += update.changes
        if update.current:
            break
    stream.cancel()
    return changes


def test_a_comment_follows_its_line_until_that_has_gone(api, project, chat):
    added = comment_on(api, chat)
    assert (added.session_id, added.worktree_id, added.quote) == (chat, "", "    return sum(items)")

    def after_writing(files):
        project.write(files)
        (comment,) = listed(api, chat)
        return comment.path, comment.line, comment.outdated

    assert after_writing({"cart.py": "# One\n# Two\n" + CART}) == ("cart.py", 7, False)
    assert after_writing({"cart.py": CART.replace("sum(", "max(")}) == ("cart.py", 5, True)
    assert after_writing({"cart.py": "\ufeff" + CART.replace("\n", "\r\n")}) == ("cart.py", 5, False)
    (project / "cart.py").unlink()
    assert after_writing({"shop/basket.py": "# Moved\n" + CART}) == ("shop/basket.py", 6, False)
    (project / "shop/basket.py").unlink()
    assert after_writing({}) == ("shop/basket.py", 6, True)


def test_comments_are_sent_once_by_file_and_line_where_they_are_now(api, project, chat):
    comment_on(api, chat, "Split this file.", path="b.py", line=0)
    comment_on(api, chat, "Round it.\n")
    comment_on(api, chat, "Why tax?", line=1)
    comment_on(api, chat, "Keep it.", line=3, old_side=True, quote="import os", diff="staged")
    project.write({"cart.py": CART.replace("import tax", "import vat\nimport sys")})
    for _ in range(2):
        api.SendComments(request_id=f"send-{chat}", session_id=chat, note="Nearly.")

    (prompt,) = prompts_of(api, chat)
    assert prompt.split("\n\n") == [
        "Nearly.",
        "Please address these comments on the changes. The paths are from the top of the repository.",
        *("b.py:", "Split this file."),
        *("cart.py, near line 2 (the line has changed since):", "    import tax", "Why tax?"),
        *("cart.py, removed line 3 (staged):", "    import os", "Keep it."),
        *("cart.py, line 6:", "    return sum(items)", "Round it."),
    ]
    assert not listed(api, chat)
    assert refusal(api.SendComments, session_id=chat) == Reason.INVALID


def test_another_chat_of_the_checkout_can_be_sent_them(api, project, chat):
    other = api.CreateSession(harness="fake", folder=project.root).session.id
    comment_on(api, chat)
    api.SendComments(session_id=other, from_session_ids=[chat, other, chat])
    assert prompts_of(api, other)[0].count("Round it.") == 1
    assert not listed(api, chat)


def test_a_stale_edit_is_refused_and_watchers_see_the_rest(api, chat):
    cursor = api.ListComments().cursor
    kept, dropped = comment_on(api, chat), comment_on(api, chat)
    api.EditComment(comment_id=kept.id, text="Mine.", old_text="Round it.")
    assert refusal(api.EditComment, comment_id=kept.id, text="Theirs.", old_text="Round it.") == "CHANGED_MEANWHILE"
    api.DeleteComment(comment_id=dropped.id)
    edit, deletion = changes_since(api, cursor)
    assert (edit.comment.text, deletion.deletion.id) == ("Mine.", dropped.id)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"text": " \n"}, Reason.INVALID),
        ({"text": "x" * 65537}, Reason.TOO_LARGE),
        ({"path": "../other.py"}, Reason.INVALID),
        ({"path": ""}, Reason.INVALID),
        ({"id": "short"}, Reason.INVALID),
        ({"line": 6}, Reason.NOT_FOUND),
        ({"path": "missing.py"}, Reason.NOT_FOUND),
    ],
)
def test_a_bad_comment_is_refused(api, chat, fields, reason):
    assert refusal(comment_on, api, chat, **fields) == reason
    assert not listed(api, chat)


def test_a_review_that_is_refused_keeps_its_comments(api, chat):
    for _ in range(9):
        comment_on(api, chat, "x" * 65536)
    assert refusal(api.SendComments, session_id=chat) == Reason.TOO_LARGE
    assert len(listed(api, chat)) == 9


def test_a_chats_comments_are_its_worktrees_and_go_with_a_send_back(api, start):
    chat = start(GOOD_WORK)
    assert comment_on(api, chat.chat_id, path="work.txt", line=1).worktree_id == chat.id
    chat.worktree.write({"work.txt": "first\ngood\n"})
    api.SendWorkBack(worktree_id=chat.id)
    api.SendWorkBack(worktree_id=chat.id, note="And test it.")
    _, first, second = prompts_of(api, chat.chat_id)
    assert "work.txt, line 2:\n\n    good\n\nRound it." in first
    assert second == "And test it."


def test_comments_move_to_a_worktree_with_their_chat(api, chat):
    comment_on(api, chat)
    work = api.MoveToWorktree(session_id=chat).work
    assert [(each.worktree_id, each.session_id) for each in listed(api, chat)] == [(work.id, "")]
    api.SendComments(session_id=chat)
    assert "Round it." in prompts_of(api, chat)[0]


@pytest.mark.slow
def test_a_cards_comments_go_with_its_send_back_and_with_the_card(api, shared_stack, project):
    card = Card.add(shared_stack, project, GOOD_WORK).ready()
    comment_on(api, card.id, path="work.txt", line=1)
    api.SendTaskBack(task_id=card.id, note=doing("echo very good > work.txt"))
    card.rests(TASK_STATE_REVIEW)
    assert card.prompts[1].count("work.txt, line 1:\n\n    good\n\nRound it.") == 1
    assert not listed(api, card.id)

    left = comment_on(api, card.id, path="work.txt", line=1)
    cursor = api.ListComments().cursor
    api.DeleteTask(task_id=card.id)
    assert [change.deletion.id for change in changes_since(api, cursor)] == [left.id]


def test_a_deleted_chats_comments_are_erased(api, shared_stack, chat):
    def stored():
        files = (shared_stack.home.root / "hub").glob("truss.db*")
        return any(b"xylophone" in file.read_bytes() for file in files)

    added = api.AddComment(request_id=f"add-{chat}", comment={"session_id": chat, "path": "a", "text": "xylophone"})
    api.EditComment(request_id=f"edit-{chat}", comment_id=added.comment.id, text="A xylophone.", old_text="xylophone")
    assert stored()
    cursor = api.ListComments().cursor
    api.DeleteSession(session_id=chat)
    assert [change.deletion.id for change in changes_since(api, cursor)] == [added.comment.id]
    wait_for(lambda: not stored(), "its words to be erased")


@pytest.mark.slow
def test_a_host_that_is_away_holds_nothing_up(api, shared_stack, chat):
    comment_on(api, chat)
    shared_stack.kill_node()
    try:
        comment_on(api, chat, "And this.", line=1)
        assert [comment.line for comment in listed(api, chat)] == [5, 1]
        api.SendComments(session_id=chat)
        assert "cart.py, line 1:\n\nAnd this." in prompts_of(api, chat)[0]
    finally:
        shared_stack.start_node()
