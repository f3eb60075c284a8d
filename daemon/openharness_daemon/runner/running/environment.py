"""The caller's environment: what a teammate gets of it, and keeping its values out of storage."""

import re
from collections.abc import Mapping

from openharness_agents.contract.launcher import launchers

# These tie git to one repository. They are set when `ohctl run` is called from a git hook.
_GIT_PLACE = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|.*OBJECT_DIRECTOR(Y|IES))"
)
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"USER|LOGNAME|LANG(UAGE)?|LC_.*|TERM.*|TZ|.*_MODEL|.*_VERSION")
_SHORTEST_SECRET = 8
_LONGEST_WORD = 15


def for_teammates(env: Mapping[str, str]) -> dict[str, str]:
    marks = [_GIT_PLACE, *(launcher.nesting_marks for launcher in launchers().values())]
    return {k: v for k, v in env.items() if not any(mark.fullmatch(k) for mark in marks)}


class Redactor:
    """Replaces a variable's value by `$NAME` in what a CLI says, which may quote anything."""

    def __init__(self, env: Mapping[str, str]) -> None:
        secrets = [(value, name) for name, value in env.items() if _may_be_secret(name, value)]
        self._secrets = sorted(secrets, key=lambda secret: -len(secret[0]))

    def __call__(self, text: str) -> str:
        for value, name in self._secrets:
            text = text.replace(value, f"${name}")
        return text


def _may_be_secret(name: str, value: str) -> bool:
    if len(value) < _SHORTEST_SECRET:
        return False
    if _SECRET_NAME.search(name):
        return True
    # Replacing a path, or the "development" of NODE_ENV, would only garble reports.
    is_word = value.isalpha() and value.islower() and len(value) <= _LONGEST_WORD
    return not (is_word or value.startswith("/") or _PLAIN_NAME.fullmatch(name))
