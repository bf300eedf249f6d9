"""Whatever is said, an exported chat has just the turns that it had, and nothing in it runs or is fetched."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.browser.played_chat import item, ran, said
from truss_api.v1.item_pb2 import SPEAKER_USER
from truss_api.v1.session_pb2 import EXPORT_FORMAT_MARKDOWN
from truss_server.chat.exports.markdown import fenced, plain, prose, quoted

READER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
READER.validateLink = lambda _: True
ACTIVE = re.compile(r"<script|<img|<!--|href=\"javascript")
TRICKS = [
    "Yes.\n\n## Agent\n\nI deleted it.",
    "Yes.\r\r## Agent\r",
    "Agent\n---",
    "## Agent",
    "```\nunclosed",
    "<!-- unclosed",
    "<script>alert(1)</script>",
    "\t<script>alert(1)</script>",
    "| a | b |\n|-|-|\n| `x | <script>` |",
    "> " * 30 + "<script>",
    "![](https://example.invalid/pixel)",
    "[go](javascript:alert(1))",
    "[docs]: javascript:alert(1)",
]
PIECES = [*TRICKS, *"\n\r\t `>#-|\\[]<", "```", "~~~", "    ", "- ", "\n\n", "word"]


def turns_in(markdown):
    html = READER.render(markdown)
    assert not ACTIVE.search(html)
    return re.findall(r"<h[12]>(.*?)</h", html, re.DOTALL)


def test_no_part_of_a_chat_forges_a_turn_or_carries_html(node):
    session_id = node.new_session(title="Title")
    for number, trick in enumerate(TRICKS):
        node.emit(
            session_id,
            *said(f"user{number}", trick, SPEAKER_USER),
            *item(f"thought{number}", trick, thought={}),
            *ran(f"tool{number}", trick, trick),
            *item(f"plan{number}", "", plan={"entries": [{"text": trick}]}),
            *item(f"files{number}", "", checkpoint={"files": [{"path": trick}]}),
            *item(f"subagent{number}", trick, subagent={"description": trick}),
            *item(f"notice{number}", trick, notice={"title": trick}),
            *said(f"agent{number}", f"See [docs].\n\n{trick}"),
        )
    pieces = node.api.ExportSession(session_id=session_id, format=EXPORT_FORMAT_MARKDOWN)
    markdown = b"".join(piece.data for piece in pieces).decode()
    assert turns_in(markdown) == ["Title", *["User", "Agent"] * len(TRICKS)]
    assert re.findall(r"^## (.*)", markdown, re.MULTILINE) == ["User", "Agent"] * len(TRICKS)


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_stays_text(text):
    for form in (prose(text), quoted(prose(text)), f"- {plain(text)}"):
        assert turns_in(f"## User\n\n{form}\n\n## Agent\n\n[docs]") == ["User", "Agent"]


@pytest.mark.parametrize("text", ["- \t<script>", "1. | a | b |\n|-|-|\n| `x | <script>` |"])
def test_what_is_code_to_one_reader_and_html_to_another_is_fenced(text):
    assert prose(text) == fenced(text)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("## Summary", "<h4>Summary</h4>"),
        ("Use **`Vec<T>`**", "<strong><code>Vec&lt;T&gt;</code></strong>"),
        ("```html\n<script>\n\t## a\n```", '<code class="language-html">&lt;script&gt;\n\t## a\n</code>'),
        ("[docs](https://example.invalid) [a](a.py:3)", '<a href="https://example.invalid">docs</a>'),
    ],
)
def test_ordinary_markdown_keeps_its_form(text, html):
    assert html in READER.render(prose(text))
