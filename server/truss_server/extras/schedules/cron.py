"""Cron expressions. A time that daylight saving skips comes right after the gap, and one that it repeats comes once."""

import itertools
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from truss_api.errors import Reason, TrussError
from truss_api.v1.schedule_pb2 import Cron
from truss_server.core.time_zones import zone_named

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_LONGEST = 200


def read(cron: Cron, now: datetime) -> tuple[str, list[datetime]]:
    """What it means, and its next three times."""
    given = " ".join(cron.expression.split())
    expression = _ALIASES.get(given.lower(), given)
    try:
        if len(expression) > _LONGEST or len(expression.split()) != 5:
            raise CronSimError("It needs five fields: minute, hour, day of the month, month and day of the week")
        times = CronSim(expression, now.astimezone(zone_named(cron.time_zone)))
        # In the hour that is repeated, it starts from that hour's first passing.
        ahead = list(itertools.islice((at for each in times if (at := each.astimezone(UTC)) > now), 3))
        if not ahead:
            raise CronSimError("It never comes")
        return times.explain(), ahead
    except CronSimError as error:
        raise TrussError(
            Reason.INVALID, f"{given[:80]!r} is no cron expression such as '0 3 * * 1-5'. {error}."
        ) from None
