"""Providers' limits, from the headers that Anthropic and OpenAI, and those who copy them, send."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from truss_api.v1.common_pb2 import Quota

_FACT = "(?P<fact>limit|remaining|reset|utilization|status)"
_HEADERS = (re.compile(f"anthropic-ratelimit-(?P<name>.+)-{_FACT}"), re.compile(f"x-ratelimit-{_FACT}-(?P<name>.+)"))
# As Claude Code calls them, so that its reports and the tap's are of one quota.
_NAMES = {"unified-5h": "five hour", "unified-7d": "seven day"}
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = re.compile(r"([\d.]+)(ms|[smhd])")


def quotas_in(headers: Mapping[str, str], now: datetime) -> list[Quota]:
    found: dict[str, Quota] = {}
    for header, value in headers.items():
        if match := next(filter(None, (pattern.fullmatch(header) for pattern in _HEADERS)), None):
            name = _NAMES.get(match["name"], match["name"].replace("-", " "))
            with suppress(ValueError, OverflowError):
                _set(found.setdefault(name, Quota(name=name)), match["fact"], value, now)
    for quota in found.values():
        if quota.limit and quota.HasField("remaining"):
            quota.used_fraction, quota.exhausted = max(1 - quota.remaining / quota.limit, 0), not quota.remaining
    return [quota for quota in found.values() if quota.HasField("used_fraction") or quota.exhausted]


def _set(quota: Quota, fact: str, value: str, now: datetime) -> None:
    match fact:
        case "limit" | "remaining":
            setattr(quota, fact, int(value))
        case "utilization":
            quota.used_fraction = float(value)
        case "status":
            quota.exhausted = value == "rejected"
        case _ if value.isdecimal():
            quota.reset_time.FromDatetime(datetime.fromtimestamp(int(value), UTC))
        case _ if not _SPAN.sub("", value):
            seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in _SPAN.findall(value))
            quota.reset_time.FromDatetime(now + timedelta(seconds=seconds))
        case _:
            quota.reset_time.FromDatetime(datetime.fromisoformat(value))
