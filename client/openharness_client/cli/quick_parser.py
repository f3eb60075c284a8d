"""Parses a plain command line without argparse, whose import and set-up are a third of a query."""

from __future__ import annotations

import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

UNDERSTOOD = frozenset(("action", "type", "default", "help", "metavar", "nargs"))


class NotPlain(Exception):
    """Only argparse can deal with this, or say what is wrong with it."""


class QuickParser:
    """Knows switches, `--flag VALUE` and positionals. It never reports an error itself."""

    def __init__(self) -> None:
        self._flags: dict[str, dict[str, Any]] = {}
        self._positionals: list[str] = []

    def add_argument(self, *names: str, **options: Any) -> None:
        is_plain = options.keys() <= UNDERSTOOD and options.get("action") in (None, "store_true")
        is_known = options.get("nargs") in ("+", "?") and not names[0].startswith("-")
        if len(names) > 1 or not is_plain or ("nargs" in options and not is_known):
            raise NotPlain
        self._flags[names[0]] = options
        if not names[0].startswith("--"):
            self._positionals.append(names[0])

    def __getattr__(self, name: str) -> Callable[..., object]:
        raise NotPlain

    def parse_args(self, argv: list[str]) -> types.SimpleNamespace:
        values: dict[str, Any] = {
            name: False if options.get("action") else self._value(name, options.get("default"))
            for name, options in self._flags.items()
        }
        words, positionals = iter(argv), iter(self._positionals)
        rest = ""  # the positional that also takes the words right after its first
        for word in words:
            name = word if word.startswith("-") else next(positionals, rest)
            # argparse has its own way of sharing words out where one of several is optional.
            if name not in self._flags or (self._nargs(name) == "?" and self._positionals[1:]):
                raise NotPlain
            rest = name if self._nargs(name) == "+" else ""
            if self._flags[name].get("action"):
                values[name] = True
                continue
            given = next(words, "-") if word.startswith("-") else word
            if given.startswith("-"):
                raise NotPlain
            value = self._value(name, given)
            values[name] = [*(values[name] or ()), value] if name == rest else value
        if any(self._nargs(name) != "?" for name in positionals):
            raise NotPlain
        fields = {name.lstrip("-").replace("-", "_"): value for name, value in values.items()}
        return types.SimpleNamespace(**fields)

    def _nargs(self, name: str) -> object:
        return self._flags[name].get("nargs")

    def _value(self, name: str, given: object) -> object:
        try:
            return self._flags[name].get("type", str)(given) if isinstance(given, str) else given
        except ValueError:
            raise NotPlain from None
