"""What the proxy changes in a page and in headers, however the page is cut into pieces."""

import asyncio
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truss_api.v1.preview_pb2 import Preview
from truss_server.app.previews import addresses
from truss_server.app.previews.html import PageEditor
from truss_server.app.previews.passage import Passage

ORIGIN = "https://web.example.test"
SCRIPT = b"<script></script>"
# `|` is where the script goes, and `@` an address that becomes the preview's origin.
PAGES = [
    '<!DOCTYPE html>\r\n<html lang="en">\n<HEAD>|<meta charset="utf-8"><a href="@/a?b">é</a>',
    "\ufeff<!doctype html><!-- <head> is next --> <html><head data-x=1>|<title>x</title>",
    "<!doctype html>|<header>No head</header><form action='@'></form><img src=@/x.png>",
    '<?xml version="1.0"?><html>|<body>1 < 2, at http://localhost:5173/ <a href="http://localhost:51730/">',
    '|Plain words <a href="http://localhost:5173.example.test/">and</a> <a href="http://localhost:8000/">others</a>',
    "<!doctype html>|",
    "|",
]


def passage(headers=()):
    return Passage(
        Preview(port=5173), ORIGIN, "/", list(headers), lambda _, given: given, SCRIPT, asyncio.Event(), None
    )


@given(st.sampled_from(PAGES), st.sampled_from(["http://localhost:5173", "//127.0.0.1:5173"]), st.data())
def test_a_page_is_edited_alike_wherever_it_is_cut(page, own, data):
    sent = page.replace("|", "").replace("@", own).encode()
    cuts = sorted(data.draw(st.sets(st.integers(0, len(sent)))) | {0, len(sent)})
    editor = PageEditor(passage())
    edited = b"".join(editor.feed(sent[start:end]) for start, end in pairwise(cuts))
    assert edited + editor.finish() == page.replace("@", ORIGIN).encode().replace(b"|", SCRIPT)


def test_a_streamed_page_is_not_held_back():
    editor = PageEditor(passage())
    assert editor.feed(b"<html><head></head><p>Loading") == b"<html><head>" + SCRIPT + b"</head><p>Loading"
    assert editor.feed(b"<p>1 <" + b"x" * 20_000).endswith(b"x" * 20_000)


def test_only_the_apps_own_manifest_is_asked_for_with_the_sign_in():
    others = b'<link rel="manifest" href="https://cdn.test/m"><link crossorigin rel=manifest href=m><link href=m>'
    edited = PageEditor(passage(), with_script=False).feed(b'<link href="/m" rel="manifest">' + others)
    assert edited == b'<link crossorigin="use-credentials" href="/m" rel="manifest">' + others


def test_a_page_in_utf_16_is_left_alone():
    page = "<html><head></head></html>".encode("utf-16")
    editor = PageEditor(passage())
    assert editor.feed(page) + editor.finish() == page


@pytest.mark.parametrize(
    ("name", "given_value", "expected"),
    [
        ("location", "http://localhost:5173/next", f"{ORIGIN}/next"),
        ("location", "http://[::1]:5173", ORIGIN),
        ("location", "/login?next=http://localhost:5173/", "/login?next=http://localhost:5173/"),
        ("location", "http://localhost:8000/", "http://localhost:8000/"),
        ("refresh", "0; url=http://127.0.0.1:5173/a", f"0; url={ORIGIN}/a"),
        ("link", "<http://localhost:5173/a.css>; rel=preload", f"<{ORIGIN}/a.css>; rel=preload"),
        ("x-own", "http://localhost:5173/", "http://localhost:5173/"),
    ],
)
def test_an_answer_names_the_previews_origin(name, given_value, expected):
    assert addresses.toward_browser(passage(), 200, [(name, given_value)]) == [(name, expected)]


def test_another_sites_request_is_not_made_to_look_like_the_apps_own():
    headers = [("origin", f"{ORIGIN}.other.test"), ("referer", f"{ORIGIN}/a"), ("x-forwarded-host", "proxy.test")]
    assert addresses.toward_app(passage(headers), wants_html=False) == [
        ("host", "localhost:5173"),
        ("origin", f"{ORIGIN}.other.test"),
        ("referer", "http://localhost:5173/a"),
    ]
