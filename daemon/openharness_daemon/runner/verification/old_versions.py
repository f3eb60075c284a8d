"""Restores the yardstick's part of a file that also holds a part of the product."""

import contextlib
import json
import re
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from openharness_daemon.runner.verification import conventions

# Rust keeps unit tests in the source file. Each item ends with a brace in the first column.
RUST_TESTS = re.compile(
    r"^(?:#\[.*\]\n)*#\[(?:cfg\((?:all\()?test\b.*|[\w:]*test(?:\(.*\))?)\]\s+(?:#\[.*\]\s+)*"
    r"(?:pub )?(?:mod \w+;|(?:mod|fn|async fn) .*\{\}$|(?:mod|fn|async fn) (?s:.*?)^\})",
    re.MULTILINE,
)
_MAKE_INPUTS = re.compile(
    r"^((?!\w*TEST)\w*(?:SRCS?|SOURCES|OBJS?|OBJECTS|HEADERS|HDRS|LIBS|LDFLAGS))[ \t]*[:?]?="
    r"((?:.*\\\n)*.*)",
    re.MULTILINE | re.IGNORECASE,
)


def with_new_product(name: str, old: str, new: str) -> str | None:
    """Return the old text with the product's new parts, or None to use the old text whole."""
    if name in conventions.PRODUCT_KEYS:
        return _with_new_values(name, old, new)
    if name.endswith(".rs"):
        return _with_old_tests(old, new)
    if name.lower().endswith(("makefile", ".mk")):
        return _with_new_inputs(old, new)
    return None


def _with_old_tests(old: str, new: str) -> str | None:
    """Put each old test module where a new one is, so that a format check still passes."""
    if not (tests := RUST_TESTS.findall(old)):
        return None
    text = RUST_TESTS.sub(lambda _: tests.pop(0) if tests else "", new)
    return "\n\n".join([text.rstrip("\n"), *tests]) + "\n"


def _with_new_inputs(old: str, new: str) -> str:
    """Keep a Makefile's new list of sources or libraries, if that only grew."""
    grown = {found[1]: found for found in _MAKE_INPUTS.finditer(new)}

    def choose(found: re.Match[str]) -> str:
        other = grown.get(found[1])
        return other[0] if other and {*found[2].split()} <= {*other[2].split()} else found[0]

    return _MAKE_INPUTS.sub(choose, old)


def _with_new_values(name: str, old: str, new: str) -> str | None:
    is_json = name.endswith(".json")
    parse: Any = json.loads if is_json else tomlkit.loads
    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError, TOMLKitError):
        document, source = parse(old), parse(new)
        for dotted in conventions.PRODUCT_KEYS[name]:
            _copy_key(document, source, dotted)
        if document == source:
            return new
        if not is_json:
            return tomlkit.dumps(document)
        indent = re.search(r"^[ \t]+", old, re.MULTILINE)
        return json.dumps(document, indent=indent and indent[0], ensure_ascii=False) + "\n"
    return None


def _copy_key(document: Any, source: Any, dotted: str) -> None:
    """A key with a plus sign takes the new value only if that keeps all of the old one."""
    *tables, key = dotted.removeprefix("+").split(".")
    for part in tables:
        source = source.get(part, {})
    if key not in source:
        return
    for part in tables:
        document = document.setdefault(part, {})
    old, new = document.get(key, ()), source[key]
    if isinstance(old, dict):
        old, new = old.items(), new.items()
    if not dotted.startswith("+") or all(item in new for item in old):
        document[key] = source[key]
