"""What an ACP agent may ask of its client: files, terminals, permissions and answers."""

import os

from tests.harnesses.chat import Chat
from tests.harnesses.puppet import SESSION_ID
from tests.support.fake_agent import OPTIONS
from tests.support.waiting import wait_for
from truss_api.v1 import approval_pb2, item_pb2, turn_pb2


def state(chat, approval):
    return chat.api.GetApproval(approval_id=approval.id).approval.state


def test_files(agent, tmp_path):
    agent.begin()
    path = tmp_path / "new" / "a.txt"
    content = "one\r\ntwo\u2028still two\r\nthree"
    agent.call("fs/write_text_file", path=str(path), content=content)

    assert path.read_bytes() == content.encode()
    assert agent.call("fs/read_text_file", path=str(path)) == {"content": content}
    assert agent.call("fs/read_text_file", path=str(path), line=2, limit=1) == {"content": "two\u2028still two\r\n"}
    assert agent.call("fs/read_text_file", path=str(tmp_path / "absent"))["code"] == -32002

    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "binary").write_bytes(b"\xff\xfe")
    refusals = {"a.txt": "not an absolute", tmp_path / "pipe": "not a regular", tmp_path / "binary": "not UTF-8"}
    for name, cause in refusals.items():
        assert cause in agent.call("fs/read_text_file", path=str(name))["message"]
    assert agent.call("fs/write_text_file", path=str(path))["code"] == -32602
    assert agent.call("fs/teleport")["code"] == -32601
    assert path.read_bytes() == content.encode()


def test_terminals(agent, tmp_path):
    chat, turn = agent.begin()
    script = 'echo "$WORD"; until [ -e go ]; do sleep 0.05; done; echo "é!" >&2; exit 3'
    command = {"command": "sh", "args": ["-c", script], "env": [{"name": "WORD", "value": "early"}]}
    terminal = agent.call("terminal/create", **command, cwd=str(tmp_path), outputByteLimit=3)
    agent.update("tool_call", toolCallId="t", title="Run", kind="execute", content=[{"type": "terminal", **terminal}])
    wait_for(lambda: [item.text for item in chat.items("tool_call")] == ["early\n"], "the output to stream")
    assert "exitStatus" not in agent.call("terminal/output", **terminal)
    (tmp_path / "go").touch()

    assert agent.call("terminal/wait_for_exit", **terminal) == {"exitCode": 3}
    assert agent.call("terminal/output", **terminal) == {
        "output": "!\n",
        "truncated": True,
        "exitStatus": {"exitCode": 3},
    }
    agent.call("terminal/release", **terminal)
    assert agent.call("terminal/output", **terminal)["code"] == -32002

    endless = agent.call("terminal/create", command="sleep 600 && true")
    agent.call("terminal/kill", **endless)
    assert agent.call("terminal/wait_for_exit", **endless) == {"signal": "SIGKILL"}
    assert "no-such-program" in agent.call("terminal/create", command="no-such-program", args=["x"])["message"]
    agent.end_turn()
    chat.finish(turn)
    (call,) = chat.items("tool_call")
    assert (call.text, call.tool_call.exit_code) == ("early\né!\n", 3)


def test_a_command_that_ended_before_its_call_was_announced_shows_its_output(agent):
    chat, _ = agent.begin()
    terminal = agent.call("terminal/create", command="echo quick")
    agent.call("terminal/wait_for_exit", **terminal)
    agent.call("terminal/release", **terminal)
    agent.update("tool_call", toolCallId="t", title="Run", content=[{"type": "terminal", **terminal}])

    wait_for(lambda: [item.text for item in chat.items("tool_call")] == ["quick\n"], "the output")


def test_a_form_is_a_question_card_that_no_mode_answers(agent):
    chat, _ = agent.begin()
    chat.api.UpdateSession(session_id=chat.id, approval_mode="APPROVAL_MODE_ALL")
    fields = {
        "seats": {"type": "integer", "title": "Seats", "minimum": 1},
        "aisle": {"type": "boolean"},
        "meals": {"type": "array", "items": {"anyOf": [{"const": "v", "title": "Vegan"}, {"const": "f"}]}},
        "name": {"type": "string", "default": "Guest"},
    }
    form = {"mode": "form", "message": "Book?", "requestedSchema": {"properties": fields, "required": ["seats"]}}
    agent.ask("elicitation/create", **form)
    card = chat.approval()
    assert [(q.text, q.optional) for q in card.questions[:2]] == [("Seats (at least 1)", False), ("aisle", True)]
    chat.allow(card, ["2"], ["false"], ["v", "f"], [])
    content = {"seats": 2, "aisle": False, "meals": ["v", "f"], "name": "Guest"}
    assert agent.receive()["result"] == {"action": "accept", "content": content}

    agent.ask("elicitation/create", **form)
    chat.deny(chat.approval())
    assert agent.receive()["result"] == {"action": "decline"}


def test_a_page_to_visit(agent):
    chat, _ = agent.begin()
    visit = {"mode": "url", "message": "Sign in", "elicitationId": "e"}
    assert agent.call("elicitation/create", **visit, url="javascript:alert(1)")["code"] == -32602

    agent.ask("elicitation/create", **visit, url="https://example.com/login")
    card = chat.approval()
    agent.send(method="elicitation/complete", params={"elicitationId": "e"})

    assert agent.receive()["result"] == {"action": "accept"}
    assert card.url == "https://example.com/login"
    wait_for(lambda: state(chat, card) == approval_pb2.APPROVAL_STATE_LAPSED, "the card to close")


def test_a_request_ends_when_the_agent_withdraws_it_or_the_turn_is_cancelled(agent):
    chat, turn = agent.begin()
    request_id = agent.ask("session/request_permission", toolCall={"toolCallId": "a"}, options=OPTIONS)
    card = chat.approval()
    agent.send(method="$/cancel_request", params={"requestId": request_id})
    assert agent.receive()["error"]["code"] == -32800
    wait_for(lambda: state(chat, card) == approval_pb2.APPROVAL_STATE_LAPSED, "the card to close")

    agent.update("tool_call", toolCallId="edit", title="Edit", kind="edit")
    agent.ask("session/request_permission", toolCall={"toolCallId": "b", "kind": "execute"}, options=OPTIONS)
    chat.approval()
    chat.api.CancelTurn(session_id=chat.id)
    agent.expect("session/cancel")
    assert agent.receive()["result"] == {"outcome": {"outcome": "cancelled"}}
    for call_id in ("edit", "b"):
        agent.update("tool_call_update", toolCallId=call_id, status="completed")
    agent.end_turn("cancelled")
    chat.finish(turn, turn_pb2.TURN_STATE_CANCELLED)
    statuses = [item.status for item in chat.items("tool_call")[1:]]
    assert statuses == [item_pb2.ITEM_STATUS_COMPLETED, item_pb2.ITEM_STATUS_CANCELLED]


def test_each_file_goes_in_the_best_form_that_the_agent_takes(agent):
    project = agent.stack.project
    (project / "saved on windows.md").write_bytes(b"\xef\xbb\xbfone\r\ntwo")
    (project / "long.txt").write_text("x" * 100_000)
    (project / "src").mkdir()
    chat = Chat(agent)
    binary = chat.api.PutAttachment(session_id=chat.id, name="a.bin", data=b"\xff").attachment
    chat.send('@"saved on windows.md" @long.txt @src', attachments=[binary])
    agent.connect({"promptCapabilities": {"embeddedContext": True}})
    agent.serve("session/new", sessionId=SESSION_ID)
    _, *files = agent.take_prompt()

    embedded = files.pop(1)["resource"]
    assert (embedded["text"], embedded["uri"]) == ("one\ntwo", (project / "saved on windows.md").as_uri())
    assert [(file["type"], file["name"]) for file in files] == [
        ("resource_link", name) for name in ("a.bin", "long.txt", "src")
    ]
