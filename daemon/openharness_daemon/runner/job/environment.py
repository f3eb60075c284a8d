"""Filters the caller's environment for teammates, and keeps its values out of storage."""

import re
from collections.abc import Mapping

from openharness_agents.contract.launching.launcher import launchers

# These variables tie git to one repository. They are set when a git hook calls `ohctl run`.
_GIT_PLACE = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|.*OBJECT_DIRECTOR(Y|IES))"
)
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"USER|LOGNAME|LANG(UAGE)?|LC_.*|TERM.*|TZ|.*_MODEL|.*_VERSION")
_SHORTEST_SECRET = 8
_LONGEST_WORD = 15


def for_teammates(env: Mapping[str, str]) -> dict[str, str]:
    marks = [_GIT_PLACE, *(launcher.child_env_vars for launcher in launchers().values())]
    return {k: v for k, v in env.items() if not any(mark.fullmatch(k) for mark in marks)}


class Redactor:
    """Replaces a variable's value by `$NAME` in what a CLI says, which may quote anything."""

    def __init__(self, env: Mapping[str, str]) -> None:
        secrets = [(value, name) for name, value in env.items() if _may_be_secret(name, value)]
        self._secrets = sorted(secrets, key=lambda secret: -len(secret[0]))
        self._originals: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        masked = shown = text
        for value, name in self._secrets:
            masked = masked.replace(value, f"${name}")
            if _SECRET_NAME.search(name):
                shown = shown.replace(value, f"${name}")
        if masked != shown:
            self._originals[masked] = shown
        return masked

    def restore(self, masked: str) -> str:
        """Unmask a text for a teammate, who needs a folder's name even if a variable holds it.

        Only a variable that is named like a credential stays masked.
        """
        return self._originals.get(masked, masked)

    def end_of(self, text: str, length: int) -> str:
        """The masked end of a text. A cut through a value would leave a part of it readable."""
        start = max(0, len(text) - length)
        for value, _ in self._secrets:
            if start and 0 <= (at := text.find(value, max(0, start - len(value) + 1))) < start:
                start = at + len(value)
        return self(text[start:])


def _may_be_secret(name: str, value: str) -> bool:
    if len(value) < _SHORTEST_SECRET:
        return False
    if _SECRET_NAME.search(name):
        return True
    # Replacing a path, or the "development" of NODE_ENV, would only garble reports.
    is_word = value.isalpha() and value.islower() and len(value) <= _LONGEST_WORD
    return not (is_word or value.startswith("/") or _PLAIN_NAME.fullmatch(name))
