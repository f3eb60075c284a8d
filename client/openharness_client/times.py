"""Times as people type them, in this process's time zone, and as answers give them."""

import time
from datetime import datetime, timedelta


def local_time(text: str, end_of_day: bool = False) -> datetime:
    """Raises `ValueError` or `OverflowError`. A date alone is that day's start, or else its end."""
    moment = datetime.fromisoformat(text.strip().upper())
    is_date = len(text.strip()) <= len("2026-03-17")
    return (moment + timedelta(days=is_date and end_of_day)).astimezone()


def timestamp(seconds: float) -> str:
    # glibc does not pad the year.
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds // 1)).zfill(20)
