"""What the text of a failed model call means. Pi records no status, whoever the provider is."""

import re

# A status leads the text, as in `429: {...}` or `OpenAI API error (429): ...`.
_STATUS = re.compile(r"(?:[\w ]{1,40}\()?([45]\d\d)\b")
_LIMIT = re.compile(
    r"usage.?limit|rate.?limit|insufficient_quota|quota exceeded|RESOURCE_EXHAUSTED"
    r"|too many requests|^throttling error:",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"No API key|Authentication failed for")
_WAIT = re.compile(r"Try again in ~(\d{1,6}) min")


def is_limit(text: str) -> bool:
    """Where there is a status it decides, since the rest may quote anything."""
    status = _STATUS.match(text)
    return status[1] == "429" if status else bool(_LIMIT.search(text))


def is_login(text: str) -> bool:
    status = _STATUS.match(text)
    return status[1] == "401" if status else bool(_LOGIN.match(text))


def resets_at(text: str, now: float) -> float | None:
    wait = _WAIT.search(text)
    return now + 60 * int(wait[1]) if wait else None
