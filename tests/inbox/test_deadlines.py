from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.refusal import refused
from truss_api.errors import Reason, TrussError
from truss_api.todos import describe_deadline
from truss_server.extras.todos.deadlines import read_deadline

PARIS = ZoneInfo("Europe/Paris")
# Wednesday, already, in Paris.
NOW = datetime(2026, 12, 22, 23, 30, tzinfo=UTC)

READINGS = {
    "2027-01-05": ["2027-01-05", "5 Jan", "January 5th, 2027", "2027/01/05", " by 5 JANUARY ", "Tue 5 Jan 2027"],
    "2026-12-23": ["today", "this Wednesday"],
    "2026-12-25": ["friday", "Fri", "25/12/2026", "12/25", "25.12.2026", "in 2 days", "2d"],
    "2026-12-28": ["monday", "next monday"],
    "2026-12-30": ["in a week", "next wednesday"],
    "2027-01-23": ["in 1 month"],
    "2026-12-24T16:00:00Z": [
        "tomorrow 5pm",
        "tomorrow at 17:00",
        "5 pm tomorrow",
        "thursday at 17",
        "2026-12-24 17:00",
    ],
    "2026-12-24T17:00:00Z": ["2026-12-24T17:00:00Z", "2026-12-24T12:00-05:00", "tomorrow 17:00 UTC"],
    "2026-12-23T11:00:00Z": ["noon"],
    "2026-12-23T01:30:00Z": ["in 2 hours", "120 min"],
}


@pytest.mark.parametrize("meaning", READINGS)
def test_ordinary_spellings(meaning):
    read = {text: describe_deadline(read_deadline(text, NOW, PARIS)) for text in READINGS[meaning]}
    assert read == dict.fromkeys(READINGS[meaning], meaning)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("03/04/2027", "4 March 2027 or 3 April 2027"),
        ("next friday", "Friday 2026-12-25 or Friday 2027-01-01"),
        ("wednesday", "2026-12-23 or Wednesday 2026-12-30"),
        ("tomorrow at 5", "5am or 5pm"),
        ("Monday 5 Jan 2027", "Tuesday 2027-01-05 or Monday"),
        ("2027-10-31 02:30", "+02:00 or 2027-10-31T02:30:00+01:00"),
        *((text, "is not a deadline") for text in ("soon", "5", "March", "2027-02-30", "5 Jan 17:00 EST", "9" * 40)),
    ],
)
def test_an_ambiguous_one_is_refused_with_both_readings(text, saying):
    with refused(Reason.INVALID, saying):
        read_deadline(text, NOW, PARIS)


@given(
    st.lists(st.sampled_from(["at", "in", "next", "fri", "jan", "0", "5", "31", "9999", "pm", ":", "/", "-", "+", "z"]))
)
def test_any_text_is_read_or_refused(words):
    for text in (" ".join(words), "".join(words)):
        try:
            assert read_deadline(text, NOW, PARIS).date
        except TrussError as error:
            assert error.reason == Reason.INVALID
