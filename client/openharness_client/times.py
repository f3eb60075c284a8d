"""Reads the times that people type, and writes the timestamps of answers."""

import time
from datetime import datetime, timedelta


def local_time(text: str, end_of_day: bool = False) -> datetime:
    """Read a time in this process's time zone. Raises `ValueError` or `OverflowError`.

    A date alone means the start of that day, or with `end_of_day` its end.
    """
    moment = datetime.fromisoformat(text.strip().upper())
    is_date = len(text.strip()) <= len("2026-03-17")
    return (moment + timedelta(days=is_date and end_of_day)).astimezone()


def timestamp(seconds: float) -> str:
    # glibc does not pad the year.
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds // 1)).zfill(20)
