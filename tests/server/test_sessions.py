import json

from tests.support.fake_agent import script
from tests.support.refusal import refused
from truss_api import limits
from truss_api.errors import Reason
from truss_api.v1 import session_pb2
from truss_server.chat.turns.retelling import USUAL_BYTES


def test_a_fork_to_another_harness_carries_a_bounded_handoff_that_the_user_can_read(node):
    source = node.new_session()
    for number in range(1, 16):
        node.converse(source, f"question {number}.", f"answer {number}. " + "é" * 4000)
    forked = node.api.ForkSession(session_id=source, harness="plain", at_turn=14, same_folder=True)
    assert not forked.native
    readable = node.api.GetItem(session_id=forked.session.id, item_id="handoff").item.text

    assert node.converse(forked.session.id, "go on", "going").handoff == readable
    assert len(readable.encode()) <= USUAL_BYTES
    assert all(words in readable for words in ("question 1.", "left out", "answer 14."))
    assert "question 15." not in readable
    assert node.converse(forked.session.id, "and on", "going").handoff == ""

    node.api.DeleteSession(session_id=source)
    assert node.api.items(forked.session.id)[1].text == "answer 1. " + "é" * 4000


def test_a_fork_is_native_only_while_the_harnesss_copy_would_end_where_it_does(node):
    source = node.new_session("steerable")
    with refused(Reason.INVALID, "nothing to fork"):
        node.api.ForkSession(session_id=source)
    node.emit(source, {"facts": {"native_id": "n1"}})
    for prompt in ("one", "two"):
        node.converse(source, prompt, "done")
    with refused(Reason.INVALID, "its last is 2"):
        node.api.ForkSession(session_id=source, at_turn=3)
    assert not node.api.ForkSession(session_id=source, at_turn=1, same_folder=True).native
    prompt, overtaken = (node.api.ForkSession(session_id=source).session.id for _ in range(2))

    start = node.converse(prompt, "fork", "done")
    assert (start.spec.fork_native_id, start.handoff) == ("n1", "")
    node.converse(source, "three", "done")
    start = node.converse(overtaken, "fork", "done")
    assert not start.spec.fork_native_id and "two" in start.handoff and "three" not in start.handoff


def test_exports_are_whole_and_an_agents_output_cannot_end_its_fence(api, new_session):
    session = new_session(title="*a* <b>", approval_mode=session_pb2.APPROVAL_MODE_ALL)
    steps = script({"shell": "printf '```\\n# out'"}, {"say_large": 3 * limits.MIB})
    api.wait_turn(api.SendPrompt(session_id=session.id, text=steps).turn)

    def export(form):
        return b"".join(piece.data for piece in api.ExportSession(session_id=session.id, format=form)).decode()

    markdown = export(session_pb2.EXPORT_FORMAT_MARKDOWN)
    assert markdown.startswith("# \\*a\\* \\<b\\>\n")
    assert "````\n```\n# out\n````" in markdown and "x" * 3 * limits.MIB in markdown
    rows = [json.loads(line) for line in export(session_pb2.EXPORT_FORMAT_JSONL).splitlines()]
    assert rows[0]["session"]["id"] == session.id
    assert [row["item"].get("text", "") for row in rows[2:]] == [item.text for item in api.items(session.id)]


def test_archiving_a_working_chat_leaves_its_queued_prompts_in_the_transcript(node, bare_stack):
    api, session_id = node.api, node.new_session()
    api.SendPrompt(session_id=session_id, text="At work")
    node.take()
    attachment = api.PutAttachment(session_id=session_id, name="plan.txt", data=b"1").attachment
    long = "Then this.\n" + "x" * limits.INLINE_BODY
    api.SendPrompt(session_id=session_id, text=long)
    api.SendPrompt(session_id=session_id, text="And that", attachments=[attachment])

    assert "queue was not sent" in bare_stack.trussctl("session", "archive", session_id).stderr
    api.UpdateSession(session_id=session_id, archived=True)
    notices = [item for item in api.items(session_id) if "was not sent" in item.notice.title]
    assert [notice.text for notice in notices] == [long, "And that\nAttached: plan.txt"]
    assert "And that" in bare_stack.trussctl("session", "log", session_id).stdout


def test_pages_give_each_session_once_and_archived_ones_only_when_asked(api, new_session):
    made = [new_session() for _ in range(5)]
    assert api.UpdateSession(session_id=made[0].id, archived=True).session.state == session_pb2.SESSION_STATE_CLOSED

    def listed(**fields):
        ids, token = [], ""
        while True:
            page = api.ListSessions(project_id=made[0].project_id, page_size=2, page_token=token, **fields)
            ids += [session.id for session in page.sessions]
            if not (token := page.next_page_token):
                return ids

    assert listed() == [session.id for session in made[:0:-1]]
    assert listed(include_archived=True) == [session.id for session in made[::-1]]
    with refused(Reason.INVALID, "page token"):
        api.ListSessions(page_token="1; DROP TABLE sessions")


def test_a_prefix_serves_as_an_id_only_if_it_is_unique(api, new_session):
    ids = [new_session().id for _ in range(17)]
    assert api.GetSession(session_id=ids[0][:10]).session.id == ids[0]
    initials = [session_id[0] for session_id in ids]
    with refused(Reason.AMBIGUOUS_ID):
        api.GetSession(session_id=max(initials, key=initials.count))
    with refused(Reason.NOT_FOUND):
        api.GetSession(session_id="%")


def test_a_layout_is_replaced_by_name_and_bounded(api):
    first = api.SaveLayout(name=" Review ", arrangement="{}").layout
    second = api.SaveLayout(name="Review", arrangement="not JSON").layout
    with refused(Reason.TOO_LARGE, "256 KiB"):
        api.SaveLayout(name="Review", arrangement="x" * (limits.LAYOUT + 1))
    assert first.id == second.id and list(api.ListLayouts().layouts) == [second]
    api.DeleteLayout(layout_id=first.id)
    assert not api.ListLayouts().layouts
