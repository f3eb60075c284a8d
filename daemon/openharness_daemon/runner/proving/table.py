"""What is known of test runners and their files. The data is in yardstick.toml."""

import re
import tomllib
from pathlib import Path

from openharness_agents.contract import globs

_DATA = tomllib.loads(Path(__file__).with_name("yardstick.toml").read_text(encoding="utf-8"))

TAKES_OVER = [re.compile(pattern) for pattern in _DATA["takes_over"]]
PRODUCT_KEYS: dict[str, list[str]] = _DATA["product_keys"]
WRAPPERS, SHELLS, INTERPRETERS, RUNNERS, PACKAGE_MANAGERS = (
    frozenset[str](_DATA[name])
    for name in ("wrappers", "shells", "interpreters", "runners", "package_managers")
)


def is_test(path: str) -> bool:
    return _is_among("tests", path) and not _is_among("no_tests", path)


def is_configuration(path: str) -> bool:
    return _is_among("configuration", path)


def names_dependencies(path: str) -> bool:
    return _is_among("dependencies", path)


def _is_among(kind: str, path: str) -> bool:
    """The path is from the project, and may lead to a folder above it."""
    return globs.covers((f"**/{glob}" for glob in _DATA[kind]), re.sub(r"^(\.\./)+", "", path))
