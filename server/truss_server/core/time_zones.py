from zoneinfo import ZoneInfo

from truss_api.errors import Reason, TrussError


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name or "UTC")
    except (LookupError, ValueError, OSError) as error:
        raise TrussError(Reason.INVALID, f"{name[:80]!r} is not a time zone, such as Europe/Paris.") from error
