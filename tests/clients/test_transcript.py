"""The fold and the text rules, which need no hub."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truss_api.v1.item_pb2 import Item
from truss_api.v1.session_pb2 import Session
from truss_api.v1.watch_pb2 import Change, TextAppend, Update
from truss_clients.literal import exact, literal, literal_line
from truss_clients.transcript import Transcript


def row(revision, text, *, epoch=0, size=None, **fields):
    size = len(text.encode()) if size is None else size
    item = Item(**{"id": "a", **fields}, revision=revision, text=text, text_size=size, text_epoch=epoch)
    return Change(revision=revision, item=item)


def append(revision, offset, text):
    return Change(revision=revision, append=TextAppend(item_id="a", offset=offset, text=text))


def fold(*changes):
    transcript = Transcript(Session(id="s"))
    transcript.apply(Update(changes=changes))
    return transcript


@given(st.lists(st.tuples(st.booleans(), st.text(min_size=1, max_size=4)), min_size=1, max_size=12), st.data())
def test_it_converges_whenever_rows_are_fetched_ahead_of_the_stream(edits, data):
    text, epoch = "", 0
    stream, states = [row(1, "")], [row(1, "")]
    for revision, (replaces, piece) in enumerate(edits, 2):
        offset = len(text.encode())
        text, epoch = (piece, epoch + 1) if replaces else (text + piece, epoch)
        states.append(row(revision, text, epoch=epoch))
        stream.append(states[-1] if replaces else append(revision, offset, piece))
    transcript = fold()
    for index, change in enumerate(stream):
        if data.draw(st.booleans()):
            transcript.put(data.draw(st.sampled_from(states[index:])).item)
        transcript.apply(Update(changes=[change]))
        assert transcript.entries["a"].text in [state.item.text for state in states[index:]]
    assert (transcript.entries["a"].text, transcript.stale) == (text, set())


@pytest.mark.parametrize("changes", [[append(2, 0, "x")], [row(1, "é"), append(3, 5, "x")]])
def test_an_append_that_does_not_fit_asks_for_the_item(changes):
    transcript = fold(*changes)
    assert transcript.stale == {"a"}
    transcript.put(row(3, "éééx").item)
    assert (transcript.entries["a"].text, transcript.stale) == ("éééx", set())


def test_text_beyond_what_came_inline_is_counted_until_it_is_fetched_and_then_kept():
    transcript = fold(row(1, "head", size=8), append(2, 8, "!"))
    entry = transcript.entries["a"]
    assert (entry.text, entry.item.text_size, entry.is_whole, transcript.stale) == ("head", 9, False, set())
    entry.extend(4, b"tail!?")
    transcript.apply(Update(changes=[append(3, 9, "?"), row(4, "head", size=10)]))
    assert transcript.entries["a"].text == "headtail!?"


def test_a_reset_drops_what_is_held_and_unknown_changes_are_skipped():
    transcript = fold(row(9, "old"), Change(revision=9, session=Session(id="s", title="old", revision=9)))
    session = Change(revision=1, session=Session(id="s", title="new", revision=1))
    from_a_newer_hub = Change.FromString(b"\x08\x02\xa2\x06\x01x")
    later, earlier = row(3, "2nd", id="b", position=2), row(4, "1st", id="c", position=1)
    transcript.apply(Update(reset=True, changes=[session, from_a_newer_hub, later, earlier]))
    assert [entry.text for entry in transcript.take_changed()] == ["1st", "2nd"]
    assert (set(transcript.entries), transcript.session.title, transcript.take_changed()) == ({"b", "c"}, "new", [])


@given(st.text(st.characters(categories=["Cc", "Cf", "Zl", "Zs"]) | st.sampled_from("a\r\n\u202e\u2066")))
def test_no_control_or_reordering_character_survives(text):
    reordering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    for shown, allowed in (
        (literal(text).replace("\r\n", ""), "\t\n"),
        (exact(text), "\t\n"),
        (literal_line(text), ""),
    ):
        assert not [c for c in shown if unicodedata.category(c) == "Cc" and c not in allowed]
        assert not [c for c in shown if unicodedata.bidirectional(c) in reordering]


def test_prose_keeps_its_joiners_but_a_command_shows_them():
    assert literal("👩\u200d💻 [bold]é\r\n") == "👩\u200d💻 [bold]é\r\n"
    assert exact("rm\u00a0é\u200b\u3164\r\n") == "rm\\xa0é\\u200b\\u3164\\r\n"
