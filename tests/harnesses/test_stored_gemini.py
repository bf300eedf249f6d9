"""Gemini CLI's chat files: compacted, rewound, damaged or old. The conformance suite has the real program write one."""

import json
import os
from datetime import UTC, datetime

import pytest

from truss_agent.harnesses.acp.gemini_history import GeminiHistory
from truss_agent.harnesses.adapter import HarnessError
from truss_api.v1 import item_pb2

CHAT = "0123abcd-0000-4000-8000-000000000000"
HEADER = {"sessionId": CHAT, "projectHash": "hash", "kind": "main"}
TOKENS = {"input": 100, "cached": 40, "output": 20, "thoughts": 5, "tool": 0}
TAKEN = "Got it. Thanks for the additional context!"


def message(name, kind, content, **fields):
    return {"id": name, "timestamp": "2026-01-02T03:04:05.000Z", "type": kind, "content": content, **fields}


def user(text, name=""):
    return message(name or text, "user", [{"text": text}])


def reply(text, **fields):
    return message(text, "gemini", text, model="big", tokens=TOKENS, **fields)


def copied(text):
    return message(f"copy of {text}", "gemini", [{"text": text}])


def removal(*names):
    return {"$patch": {"removeIds": names}}


def store(home, *records, name="session-2026-01-02T03-04-0123abcd.jsonl", header=HEADER):
    """Returns a history that can see the chat. A record may be a raw line."""
    path = home / ".gemini/tmp/work/chats" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parents[1] / ".project_root").write_text("/work")
    context = user("<session_context>\nToday\n</session_context>", "context")
    if path.suffix == ".json":
        path.write_text(json.dumps(header | {"messages": records}, indent=2))
    else:
        lines = (each if isinstance(each, str) else json.dumps(each) for each in (header, context, *records))
        path.write_text("".join(f"{line}\n" for line in lines))
    return GeminiHistory({"HOME": str(home)})


def dialogue(history):
    said = [(turn.prompt, [each.text for each in turn.items if each.text]) for turn in history.turns(CHAT)]
    assert history.problems == []
    return said


TWO_TURNS = [user("q1"), reply("a1"), user("q2"), reply("a2")]
COPIES = [user("Summary"), copied(TAKEN), user("q2", "copy of q2"), copied("a2")]


@pytest.mark.parametrize("compaction", [[*COPIES, removal("q1", "a1", "q2", "a2")], [{"$set": {"messages": COPIES}}]])
def test_a_compaction_neither_loses_nor_repeats_a_turn(tmp_path, compaction):
    records = [*TWO_TURNS, *compaction, user("q3"), reply("a3")]
    history = store(tmp_path, *records)
    assert dialogue(history) == [("q1", ["a1"]), ("q2", ["a2", "Summary"]), ("q3", ["a3"])]
    calls = [each.item.call for turn in history.turns(CHAT) for each in turn.items if each.item.HasField("call")]
    assert [(call.input_tokens, call.cached_tokens, call.output_tokens) for call in calls] == [(60, 40, 25)] * 3

    history = store(tmp_path, *records, {"$rewindTo": "copy of q2"}, user("q4"), reply("a4"))
    assert dialogue(history) == [("q1", ["a1"]), ("q4", ["a4"])]


def test_what_it_tidies_away_as_it_resumes_is_no_compaction(tmp_path):
    news, path = message("news", "info", "An update is out"), user("/etc/hosts is wrong")
    stopped = [user("stopped"), message("note", "info", "Cancelled"), removal("stopped", "note")]
    history = store(tmp_path, news, path, reply("a1"), removal("news", path["id"]), *stopped, user("q2"), reply("a2"))
    assert dialogue(history) == [(path["id"], ["a1"]), ("q2", ["a2"])]


def test_a_prompt_is_what_was_typed_and_each_tool_has_its_outcome(tmp_path):
    def call(name, **fields):
        return {"id": name, "name": "run_shell_command", "args": {"command": name}, **fields}

    def answer(name, **response):
        return [{"functionResponse": {"id": name, "response": response}}]

    failed = answer("false", output="<untrusted_context>\nOutput: no\nExit Code: 3\n</untrusted_context>")
    refusal = 'Tool "run_shell_command" was canceled by the user.'
    parts = [{"text": "See @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": "its content"}]
    history = store(
        tmp_path,
        message("q1", "user", parts),
        reply("Trying"),
        reply("Trying", toolCalls=[call("false", result=failed), call("rm"), call("sleep")]),
        message("answers", "user", failed + answer("rm", error=refusal)),
        user("Please continue."),
    )

    assert dialogue(history) == [("See @a", ["Trying", "no", refusal])]
    items = [each.item for turn in history.turns(CHAT) for each in turn.items if each.item.HasField("tool_call")]
    assert [(item.status, item.tool_call.exit_code) for item in items] == [
        (item_pb2.ITEM_STATUS_FAILED, 3),
        (item_pb2.ITEM_STATUS_DENIED, 0),
        (item_pb2.ITEM_STATUS_INTERRUPTED, 0),
    ]


def test_a_bad_record_is_reported_and_costs_only_itself(tmp_path):
    history = store(tmp_path, user("q1"), '{"torn": ', {"$novel": 1}, message("odd", "hologram", ""), reply("a1"))
    assert [(turn.prompt, turn.items[-1].text) for turn in history.turns(CHAT)] == [("q1", "a1")]
    faults = ["line 4 is not a JSON object", "neither a message nor a change", "the type hologram"]
    assert all(fault in problem for fault, problem in zip(faults, history.problems, strict=True))


def test_each_chat_is_listed_once_by_the_file_that_it_goes_on_in(tmp_path):
    history = store(tmp_path, user("q1"), reply("a1"), name="session-1-0123abcd.json")
    assert dialogue(history) == [("q1", ["a1"])]
    os.utime(next(tmp_path.rglob("*.json")), (0, 0))
    store(tmp_path, *TWO_TURNS, {"$set": {"summary": "Its own title"}}, name="session-1-0123abcd.jsonl")
    store(tmp_path, name="session-2-0123abcd.jsonl")
    store(tmp_path, user("task"), name="session-3-helper.jsonl", header={"sessionId": "helper", "kind": "subagent"})

    assert [(each.native_id, each.folder, each.title) for each in history.sessions()] == [
        (CHAT, "/work", "Its own title")
    ]
    assert dialogue(history) == [("q1", ["a1"]), ("q2", ["a2"])]
    assert [len(list(history.turns_since(CHAT, datetime(year, 1, 1, tzinfo=UTC)))) for year in (2026, 2027)] == [2, 0]
    with pytest.raises(HarnessError, match="has no chat"):
        history.turns("0123abcd-other")
