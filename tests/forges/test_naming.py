"""Naming forges: `forge add`, `list` and `remove`."""

import pytest

from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_server.fleet.forges.spelling import forge_url, token_variable


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("git.example.com", "https://git.example.com"),
        (" HTTPS://Git.Example.com:443/ ", "https://git.example.com"),
        ("http://127.0.0.1:3000/api/v1/", "http://127.0.0.1:3000"),
        ("https://example.com/Tools/gitlab/", "https://example.com/Tools/gitlab"),
        ("http://[::1]:80", "http://[::1]"),
    ],
)
def test_a_url_has_one_spelling(typed, url):
    assert forge_url(typed) == url


@pytest.mark.parametrize(
    "typed",
    [
        *("", "ssh://example.com", "git@example.com:a/b.git", "https://example.com/a/b.git", "https://a b"),
        *("https://example.com:99999", "https://example.com/?a", "https://me:pw@example.com", "example.com/../a"),
    ],
)
def test_what_is_not_the_top_of_a_forge_is_refused(typed):
    with refused(Reason.INVALID):
        forge_url(typed)


@pytest.mark.parametrize("typed", ["ghp_" + "a" * 36, "glpat-" + "a" * 20, "f" + "0" * 39, "A=b", "PATH"])
def test_a_token_is_not_taken_for_the_name_of_a_variable(typed):
    with refused(Reason.INVALID):
        token_variable(typed)
