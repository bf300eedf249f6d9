"""Text is found as it was typed."""

import json
import re
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.browser.played_chat import ran, said
from tests.support.refusal import refused
from truss_api.credentials import hash_secret
from truss_api.errors import Reason
from truss_api.v1 import search_pb2
from truss_api.v1.item_pb2 import SPEAKER_USER
from truss_server.extras.search import terms

TEXTS = {
    "quote": 'She said "don\'t panic" twice',
    "operators": "cats AND dogs NOT birds* NEAR(x) col:value -minus ^caret",
    "identifier": "call refund_total() in Billing::Refunds",
    "japanese": "これは日本語の文章です",
    "accents": "ÉCOLE Größe",
    "short": "a b if 42",
}


def found(node, text, **fields):
    return [hit.item_id for hit in node.api.SearchItems(text=text, **fields).hits]


def test_quotes_operators_identifiers_and_cjk_are_searched_as_typed(node):
    node.emit(node.new_session(), *(event for name, text in TEXTS.items() for event in said(name, text)))
    queries = {
        "quote": ("\"don't", 'panic"', "twice SAID"),
        "operators": ("AND", "birds*", "NEAR(x)", "col:value", "-minus ^caret"),
        "identifier": ("refund_total()", "fund_tot", "::"),
        "japanese": ("日本語", "日本", "語", "の文"),
        "accents": ("école",),
        "short": ("42 if",),
        "": ("cats OR fish", "refund%total", "本日", "dog*", '"' * 3),
    }
    wanted = {text: name for name, texts in queries.items() for text in texts}
    assert {text: " ".join(found(node, text)) for text in wanted} == wanted
    assert (found(node, "dogs cats", phrase=True), found(node, "and  dogs", phrase=True)) == ([], ["operators"])
    with refused(Reason.INVALID):
        found(node, "  ")


@given(st.text(max_size=40), st.integers(0, 40), st.integers(1, 9))
def test_the_index_never_hides_a_word_that_is_there(text, start, length):
    index = sqlite3.connect(":memory:")
    index.execute("CREATE VIRTUAL TABLE search USING fts5 (text, tokenize = 'trigram', detail = none)")
    index.execute("INSERT INTO search VALUES (?)", [terms.indexed(text)])
    words = terms.original(terms.indexed(text))[start : start + length].split()
    if match := terms.match_expression(words, {}):
        assert index.execute("SELECT count(*) FROM search WHERE search MATCH ?", [match]).fetchone() == (1,)
    index.close()


def test_filters_snippets_and_pages(node, bare_stack):
    mine, other = node.new_session(title="Mine"), node.new_session()
    long = f"{'before ' * 30}\x1b[31mneed\x1b[0mle{' after' * 60}"
    node.emit(
        mine,
        *said("asked", "find the needle", SPEAKER_USER),
        *ran("command", "grep Needle ."),
        *ran("output", "ls", long),
    )
    node.emit(other, *(event for number in range(7) for event in said(f"other{number}", "needle")))

    assert found(node, "needle", filter={"session_id": mine[:8]}) == ["output", "command", "asked"]
    assert found(node, "needle", kinds=[search_pb2.HIT_KIND_PROMPT]) == ["asked"]
    assert found(node, "needle", filter={"harness": "another"}) == []
    (hit,) = node.api.SearchItems(text="needle before").hits
    assert [span.text for span in hit.snippet if span.matched][:1] == ["before"]
    (hit,) = node.api.SearchItems(text="needle after", phrase=True).hits
    assert re.fullmatch(r"….{40,60}needle after.{140,160}…", "".join(span.text for span in hit.snippet))

    pages = [node.api.SearchItems(text="needle", page_size=3)]
    while token := pages[-1].next_page_token:
        pages.append(node.api.SearchItems(text="needle", page_size=3, page_token=token))
    paged = [hit for page in pages for hit in page.hits]
    assert [hit.item_id for hit in paged] == found(node, "needle")
    assert len(paged) == 10
    printed = bare_stack.trussctl("search", "grep", "needle", "--kind", "tool", "--json").stdout
    assert [json.loads(line)["sessionTitle"] for line in printed.splitlines()] == ["Mine"]


@pytest.mark.parametrize("indexed", [True, False])
def test_replaced_and_deleted_text_is_no_longer_found(node, bare_stack, indexed):
    session_id = node.new_session()
    node.emit(session_id, *said("a", "first wording"))
    assert not indexed or found(node, "first") == ["a"]
    node.emit(session_id, {"text": {"item_id": "a", "text": "second wording", "replace": True}})
    assert not indexed or (found(node, "first"), found(node, "second")) == ([], ["a"])
    node.api.DeleteSession(session_id=session_id)
    assert found(node, "wording") == []
    assert [part.rows for part in node.api.GetStorageStats().parts if part.name == "search index"] == [0]


def test_an_agent_searches_only_its_own_session(node, bare_stack):
    own, other = node.new_session(), node.new_session()
    for session_id in (own, other):
        node.emit(session_id, *said(session_id, "shared word"))
    node.emit(own, {"harness_started": {"token_hash": hash_secret("agent")}})
    agent = bare_stack.connect("agent")
    assert [hit.session_id for hit in agent.SearchItems(text="shared").hits] == [own]
    with refused(Reason.NOT_FOUND):
        agent.SearchItems(text="shared", filter={"session_id": other})
