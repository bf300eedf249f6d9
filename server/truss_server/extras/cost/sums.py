"""Adding spending up, by the days of a time zone."""

from datetime import date, datetime, time, timedelta
from sqlite3 import Row
from zoneinfo import ZoneInfo

from truss_api.v1.cost_pb2 import Spend

TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
# The columns of a Spend.
SUMS = f"""
    sum(usd) AS usd, total(iif(reported, 0, usd)) AS estimated_usd, count(nullif(call_id, '')) AS calls,
    count(iif(usd IS NULL AND coalesce(input_tokens, output_tokens) IS NOT NULL, 1, NULL)) AS unpriced_calls,
    {", ".join(f"sum({name}) AS {name}" for name in TOKENS)}
"""


def spend_in(row: Row) -> Spend:
    return Spend(**{field.name: row[field.name] for field in Spend.DESCRIPTOR.fields})


def days_ending(now: datetime, zone: ZoneInfo, count: int) -> list[tuple[date, float, float]]:
    """Each with the times that it starts and ends, which are not always 24 hours apart."""
    today = now.astimezone(zone).date()
    days = [today - timedelta(days=back) for back in range(count - 1, -2, -1)]
    starts = [datetime.combine(day, time(), zone).timestamp() for day in days]
    return list(zip(days, starts, starts[1:], strict=False))
