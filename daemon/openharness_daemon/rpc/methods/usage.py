import zoneinfo
from datetime import datetime, tzinfo
from typing import Annotated

from openharness_client.results import Grouping, UsageSummary
from openharness_daemon.errors import InvalidParams
from openharness_daemon.rpc.filters import AnyCase, Period
from openharness_daemon.rpc.registry import Call, method


class UsageParams(Period):
    by: Annotated[Grouping, AnyCase] = "day"
    """What each row stands for."""
    time_zone: str | None = None
    """Where days begin: a name (`Asia/Tokyo`) or an offset (`+09:00`). By default the daemon's."""


@method("usage.summary")
def summary(call: Call, params: UsageParams) -> UsageSummary:
    """Tokens and their estimated cost. Each model call counts once, a subagent's for its parent."""
    zone = _zone(params.time_zone) if params.time_zone else None
    return call.daemon.catalog.usage(params.as_query(), call.cancelled, params.by, zone)


def _zone(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else zoneinfo.ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        raise InvalidParams(f"timeZone: {name[:80]!r} is no zone such as UTC or +09:00") from None
