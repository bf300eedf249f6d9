"""What a pull request says, and what it keeps private."""

import pytest

from tests.board.simulation import Simulation
from tests.forges.modelled import Modelled
from truss_api.v1.item_pb2 import SPEAKER_AGENT
from truss_link.templates import filled
from truss_server.chat.sessions.rows import editing
from truss_server.work.proof import code


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("", "BODY"),
        ("- [ ] Tested\n", "BODY\n\n- [ ] Tested"),
        (
            "\ufeff## Summary\r\n<!-- Say\r\nwhy -->\r\n\r\n## Tests\r\n",
            "## Summary\n<!-- Say\nwhy -->\n\nBODY\n\n## Tests",
        ),
        ("---\nname: Usual\n---\n# Ticket\n\n### what changed?\n", "# Ticket\n\n### what changed?\n\nBODY"),
        ("<!--\n## Summary\nis wanted\n-->\n## Tests", "BODY\n\n<!--\n## Summary\nis wanted\n-->\n## Tests"),
    ],
)
def test_the_body_goes_where_the_template_asks_for_it(template, expected):
    assert filled(template, "BODY") == expected


def test_a_command_cannot_leave_its_line_of_code():
    assert code("echo `id`\n/merge") == "`` echo `id` /merge ``"


def test_a_draft_has_the_work_its_issue_and_its_proof_and_the_chat_only_if_asked():
    with Simulation() as hub:
        model = Modelled(hub, checks=["/home/ada/bin/lint /project/src"])
        model.message = "Round refunds once\n\nSeen in /home/ada/worktree/a.py on host."
        model.template = "## Summary\n\n## Tests\n"
        chat_id = model.do("CheckWork").session_ids[0]
        reply = {"id": "1", "message": {"speaker": SPEAKER_AGENT}, "status": "ITEM_STATUS_RUNNING"}
        text = {"item_id": "1", "text": "PRIVATE, in /Users/ada/notes"}
        hub.emit({"session_id": chat_id, "item": reply}, {"session_id": chat_id, "text": text})

        async def attach(tx):
            async with editing(tx, chat_id) as chat:
                chat.cost_usd = 1.5
                chat.issues.add(kind="TICKET_KIND_ISSUE", label="#471", url="http://127.0.0.1/issues/471")

        hub.write(attach)
        draft = model.ask("GetPullDraft")
        body = "Seen in ./a.py on HOST.\n\nChanges 1 file, +2 -0:\n\n- `a.py`\n\nCloses #471"
        assert (draft.title, draft.body) == ("Round refunds once", f"## Summary\n\n{body}\n\n## Tests")
        assert draft.proof == f"These checks passed on {model.tip}:\n\n- `~/bin/lint ./src`"

        extras = model.ask("GetPullDraft", extras={"cost": True, "transcript": True}).extras_text
        assert "Cost: $1.50." in extras and "PRIVATE, in ~/notes" in extras

        model.do("PushWork", pull={})
        (job,) = model.given_of("push")
        assert (job.push.pull.drafted_body, job.push.pull.HasField("body"), job.push.proof) == (
            body,
            False,
            draft.proof,
        )
        assert model.ask("GetPullDraft").body == "By hand."
