"""Deadlines as people write them. One that could mean two things is refused, and both are named."""

import re
import warnings
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dateutil import parser
from dateutil.relativedelta import relativedelta

from truss_api.errors import Reason, TrussError
from truss_api.v1.todo_pb2 import Deadline

_UNITS = {"mi": "minutes", "h": "hours", "d": "days", "w": "weeks", "mo": "months"}
_SPAN = re.compile(r"(?:in |\+)?(\d{1,4}|an?) ?(min(?:ute)?|h(?:ou)?r|h|d(?:ay)?|w(?:eek)?|mo(?:nth)?)s?")
_NAMED_DAY = re.compile(
    r"\b(today|tonight|tomorrow|(?:(next|this) )?(mon|tue|wed|thu|fri|sat|sun)(?:[a-z]*day|r?s)?)\b"
)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_CLOCK = re.compile(r"\d:\d\d|\d ?[ap]\.?m\b")
_DAY = "%A %Y-%m-%d"


def read_deadline(text: str, now: datetime, zone: ZoneInfo) -> Deadline:
    words = re.sub(r"^(by|on|due|until) ", "", " ".join(text.lower().split()))
    words = re.sub(r"\bnoon\b", "12:00", words)
    local = now.astimezone(zone)
    try:
        when = _after(span, local) if (span := _SPAN.fullmatch(words)) else _on(words, local)
    except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
        advice = 'Write it like "2027-01-05", "5 Jan 17:00", "tomorrow 5pm", "friday" or "in 3 days".'
        raise TrussError(Reason.INVALID, f"{text[:80]!r} is not a deadline. {advice}") from None
    except _Ambiguous as both:
        why = f"The deadline {text[:80]!r} is ambiguous: it could be {both.args[0]} or {both.args[1]}. Say which."
        raise TrussError(Reason.INVALID, why) from None
    if not isinstance(when, datetime):
        return Deadline(date=when.isoformat())
    deadline = Deadline(date=when.astimezone(zone).date().isoformat())
    deadline.time.FromDatetime(when)
    return deadline


class _Ambiguous(Exception):
    """Has the two readings."""


def _after(span: re.Match[str], now: datetime) -> date | datetime:
    count = int(span[1]) if span[1].isdecimal() else 1
    unit = next(name for start, name in _UNITS.items() if span[2].startswith(start))
    if unit in ("minutes", "hours"):
        return now.astimezone(UTC) + timedelta(**{unit: count})
    return now.date() + (relativedelta(months=count) if unit == "months" else timedelta(**{unit: count}))


def _on(words: str, now: datetime) -> date | datetime:
    today = now.date()
    if bare := re.search(r"\bat (\d{1,2})$", words):
        if 0 < int(bare[1]) <= 12:
            raise _Ambiguous(f"{bare[1]}am", f"{bare[1]}pm")
        words += ":00"
    named = _NAMED_DAY.search(words)
    rest = words.replace(named[0], "").strip(" ,") if named else words
    if not re.sub(r"\bat\b|[\d:]+ ?[ap]\.?m\.?|\d+:[\d:]+|utc", "", rest).strip():  # at most a time of day
        day = _named_day(named, today) if named else today
        if not rest:
            return day if named else _parse(rest, day)
        moment = _parse(rest, day)
    else:
        moment = _dated(rest, today)
        if named and named[3] and named[3] != _WEEKDAYS[moment.weekday()]:
            raise _Ambiguous(f"{moment:{_DAY}}", f"{_named_day(named, today):{_DAY}}")
    if not _CLOCK.search(rest):
        return moment.date()
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=now.tzinfo)
        if moment.utcoffset() != (other := moment.replace(fold=1)).utcoffset():  # the clocks change then
            raise _Ambiguous(moment.isoformat(), other.isoformat())
    return moment


def _named_day(named: re.Match[str], today: date) -> date:
    if not named[3]:
        return today + timedelta(days=named[1] == "tomorrow")
    coming = today + timedelta(days=(_WEEKDAYS.index(named[3]) - today.weekday()) % 7)
    later_this_week = coming != today and coming.weekday() > today.weekday()
    if (named[2] == "next" and later_this_week) or (coming == today and not named[2]):
        raise _Ambiguous(f"{coming:{_DAY}}", f"{coming + timedelta(weeks=1):{_DAY}}")
    return coming + timedelta(weeks=named[2] == "next" and coming == today)


def _dated(words: str, today: date) -> datetime:
    """A date with no year is the next such."""
    year_first = re.match(r"\d{4}", words) is not None
    readings = []
    for day_first in (False, not year_first):
        moment, probe = (_parse(words, base, day_first) for base in (date(2000, 1, 1), date(2004, 3, 2)))
        if (moment.month, moment.day) != (probe.month, probe.day):
            raise ValueError("it lacks a month or a day")
        if moment.year != probe.year:
            moment = moment.replace(year=today.year + ((moment.month, moment.day) < (today.month, today.day)))
        readings.append(moment)
    if readings[0] != readings[1]:
        raise _Ambiguous(*(f"{each.day} {each:%B %Y}" for each in readings))
    return readings[0]


def _parse(words: str, day: date, day_first: bool = False) -> datetime:
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        return parser.parse(words.upper(), default=datetime.combine(day, time()), dayfirst=day_first)
