"""What is known of test runners and their files. The data is in yardstick.toml."""

import os
import re
import tomllib
from pathlib import Path

from openharness_agents.contract.launching import globs

_DATA = tomllib.loads(Path(__file__).with_name("yardstick.toml").read_text(encoding="utf-8"))

PRODUCT_KEYS: dict[str, list[str]] = _DATA["product_keys"]
WRAPPERS = frozenset[str](_DATA["wrappers"])
SHELLS = frozenset[str](_DATA["shells"])
INTERPRETERS = frozenset[str](_DATA["interpreters"])
RUNNERS = frozenset[str](_DATA["runners"])
PACKAGE_MANAGERS = frozenset[str](_DATA["package_managers"])
CONTAINER_TOOLS = frozenset[str](_DATA["container_tools"])
SERVICE_CLIENTS = frozenset[str](_DATA["service_clients"])


def is_test(path: str) -> bool:
    return _is_among("tests", path)


def is_configuration(path: str) -> bool:
    return _is_among("configuration", path)


def names_dependencies(path: str) -> bool:
    return _is_among("dependencies", path)


def starts_a_package(path: str) -> bool:
    return _is_among("package_files", path)


def subverts_the_run(test: str) -> bool:
    return any(re.search(pattern, test) for pattern in _DATA["subverts_the_run"])


def runs_no_tests(check: str) -> bool:
    commands = re.split(r"&&|\|\||[;\n]", check)
    return all(
        re.search(_DATA["static_checks"], each) and not _names_a_runner(each) for each in commands
    )


def prints_only_failures(check: str) -> bool:
    return bool(re.search(_DATA["quiet_checks"], check))


def is_one_test_run(check: str) -> bool:
    return _names_a_runner(check) and not re.search(r"[&|;\n]", check)


def _names_a_runner(command: str) -> bool:
    return not (RUNNERS | {"test", "--test"}).isdisjoint(map(os.path.basename, command.split()))


def _is_among(kind: str, path: str) -> bool:
    """The path is relative to the project, and may lead to a folder above it."""
    return globs.covers((f"**/{glob}" for glob in _DATA[kind]), re.sub(r"^(\.\./)+", "", path))
