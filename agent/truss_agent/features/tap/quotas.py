"""Providers' limits, from the headers that Anthropic and OpenAI, and those who copy them, send."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from truss_api.v1.common_pb2 import Quota

_FACT = "(?P<fact>limit|remaining|reset|utilization|status)"
_HEADERS = (re.compile(f"anthropic-ratelimit-(?P<name>.+)-{_FACT}"), re.compile(f"x-ratelimit-{_FACT}-(?P<name>.+)"))
# As Claude Code calls them, so that its reports and the tap's are of one quota.
_NAMES = {"unified-5h": "five hour", "unified-7d": "seven day", "unified-overage": "overage"}
# Names the window that Anthropic's plain `unified` headers are about.
_CLAIM = "anthropic-ratelimit-unified-representative-claim"
# It says whether extra usage may be bought, and is "rejected" for all who have not turned that on.
_NO_LIMIT = "anthropic-ratelimit-unified-overage-status"
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = re.compile(r"([\d.]+)(ms|[smhd])")


def quotas_in(headers: Mapping[str, str], now: datetime, *, answered: bool = False) -> list[Quota]:
    """No status makes a quota exhausted if the call that it came with was `answered`."""
    names = _NAMES | {"unified": headers.get(_CLAIM, "plan").replace("_", " ")}
    found: dict[str, Quota] = {}
    # One that is heard to be allowed is reported even with no figure, since it may have been exhausted before.
    judged = set()
    for header, value in headers.items():
        match = next(filter(None, (pattern.fullmatch(header) for pattern in _HEADERS)), None)
        if not match or header == _NO_LIMIT:
            continue
        name = names.get(match["name"], match["name"].replace("-", " "))
        quota = found.setdefault(name, Quota(name=name))
        if match["fact"] == "status":
            judged.add(name)
            quota.exhausted |= value == "rejected" and not answered
        else:
            with suppress(ValueError, OverflowError):
                _set(quota, match["fact"], value, now)
    for quota in found.values():
        if quota.limit and quota.HasField("remaining"):
            quota.used_fraction, quota.exhausted = max(1 - quota.remaining / quota.limit, 0), not quota.remaining
    return [quota for quota in found.values() if quota.HasField("used_fraction") or quota.name in judged]


def _set(quota: Quota, fact: str, value: str, now: datetime) -> None:
    match fact:
        case "limit" | "remaining":
            setattr(quota, fact, int(value))
        case "utilization":
            quota.used_fraction = float(value)
        case _ if value.isdecimal():
            quota.reset_time.FromDatetime(datetime.fromtimestamp(int(value), UTC))
        case _ if not _SPAN.sub("", value):
            seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in _SPAN.findall(value))
            quota.reset_time.FromDatetime(now + timedelta(seconds=seconds))
        case _:
            quota.reset_time.FromDatetime(datetime.fromisoformat(value))
