"""Behind the model tap, each request that the server got is one row, with the figures that it sent."""

import json

from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import costly, script, unique
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1.call_pb2 import PART_KIND_ASSISTANT, PART_KIND_TOOL, PART_KIND_TOOL_RESULT

RULE = "Amounts are whole cents, and are rounded once, after the sum."


@costly
def test_tapped_calls_match_the_server_call_by_call_and_no_key_is_kept(rig):
    folder = rig.stack.project / unique("tapped")
    folder.mkdir()
    for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
        (folder / name).write_text(f"{RULE}\n")
    (tool,) = rig.shell("echo ran")
    steps = [
        Step(tools=tool.tools, input_tokens=1111, cached_tokens=0, output_tokens=11),
        Step(status=429),
        Step("Done.", input_tokens=2222, cached_tokens=1111, output_tokens=22),
    ]
    already = len(rig.model.calls)
    chat = Chat.allowing_all(rig, tap=True, folder=str(folder))
    prompt = script(rig, *steps)
    chat.run(prompt)
    if rig.asks_for_a_title:
        wait_for(lambda: any(call.side and call.output_tokens for call in chat.calls), "the call for a title")
    chat.close()

    def is_this_chats(call):
        """An earlier chat may ask for its title only now."""
        text = json.dumps(call.body)
        return prompt in text or (rig.taps_side_calls and not rig.asks_for_a_title and "[[script:" not in text)

    served = [call for call in rig.model.calls[already:] if call.step and is_this_chats(call)]
    served = [call for call in served if call.script or rig.taps_side_calls]
    wait_for(lambda: sum(bool(call.exchange_id) for call in chat.calls) >= len(served), "a row for each request")
    calls = sorted(chat.calls, key=lambda call: call.start_time.ToNanoseconds())
    read = chat.api.ReadCallBody
    bodies = [json.loads(b"".join(p.data for p in read(session_id=chat.id, call_id=call.id))) for call in calls]
    figures = [(c.http_status, c.input_tokens, c.cached_tokens, c.output_tokens) for c in calls]
    sent = [
        (s.status, *(n * (s.status == 200) for n in (s.input_tokens, s.cached_tokens, s.output_tokens)))
        for s in (call.step for call in served)
    ]
    assert sorted(zip(map(json.dumps, bodies), figures, strict=True)) == sorted(
        zip((json.dumps(call.body) for call in served), sent, strict=True)
    )
    first, refused, last = (call for call in calls if not call.side)
    assert (first.output_tokens, refused.http_status, last.output_tokens) == (11, 429, 22)
    assert last.retry_of == refused.id
    assert not refused.HasField("input_tokens")
    assert last.HasField("first_token_ms")
    assert last.shares.rules > 0

    detail = chat.api.GetCallDetail(session_id=chat.id, call_id=last.id)
    assert [(part.kind, part.text) for part in detail.reply] == [(PART_KIND_ASSISTANT, "Done.")]
    assert {PART_KIND_TOOL, PART_KIND_TOOL_RESULT} <= {part.kind for part in detail.request}
    change = chat.api.GetCallDetail(session_id=chat.id, call_id=refused.id).change
    assert (change.earlier_call_id, change.broke) == (first.id, False), change
    assert not [item.notice.title for item in chat.items("notice") if "tap" in item.notice.title]

    har = rig.stack.trussctl("session", "export", chat.id, "--format", "har").stdout
    assert len(json.loads(har)["log"]["entries"]) == len(served)
    assert "[redacted]" in har
    assert "dummy" not in har
    assert not [
        path
        for path in rig.stack.home.root.rglob("*")
        if path.is_file() and not path.is_symlink() and rig.key.encode() in path.read_bytes()
    ]
