"""Prepares a request's parameters so that they mean the same to a daemon anywhere."""

from collections.abc import Mapping

TIME_PARAMETERS = ("since", "until", "finishedSince")


def normalized(params: Mapping[str, object]) -> dict[str, object]:
    """Leave out `None`, and give each date our time zone, since the daemon's may be another."""
    sent = {name: value for name, value in params.items() if value is not None}
    for name in TIME_PARAMETERS:
        moment = sent.get(name)
        # An age such as `2d`, or a time that ends in `Z`, needs no time zone.
        if isinstance(moment, str) and not moment[-1:].isalpha():
            sent[name] = _with_time_zone(moment, end_of_day=name == "until")
    return sent


def _with_time_zone(moment: str, end_of_day: bool) -> str:
    from openharness_client.times import local_time

    try:
        return local_time(moment, end_of_day).isoformat()
    except (ValueError, OverflowError):
        return moment  # The daemon refuses it, and names the forms that it takes.
