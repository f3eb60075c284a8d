"""Git remotes, compared however they are spelt."""

import re

_SCHEME_AND_USER = re.compile(r"^(?:[a-z+]+://)?(?:[^/]*@)?")


def plain_remote(url: str) -> str:
    """`host/owner/name`, without the scheme and without any credentials."""
    address = _SCHEME_AND_USER.sub("", url.strip().lower())
    return address.replace(":", "/").rstrip("/").removesuffix(".git")
