"""Parses a plain command line without argparse, whose import and set-up are a third of a query."""

from __future__ import annotations

import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

UNDERSTOOD = frozenset(("action", "type", "default", "help", "metavar"))


class NotPlain(Exception):
    """Only argparse can deal with this, or say what is wrong with it."""


class QuickParser:
    """Knows switches, `--flag VALUE` and required positionals. It never reports an error itself."""

    def __init__(self) -> None:
        self._flags: dict[str, dict[str, Any]] = {}
        self._positionals: list[str] = []

    def add_argument(self, *names: str, **options: Any) -> None:
        is_plain = options.keys() <= UNDERSTOOD and options.get("action") in (None, "store_true")
        if len(names) > 1 or not is_plain:
            raise NotPlain
        self._flags[names[0]] = options
        if not names[0].startswith("--"):
            self._positionals.append(names[0])

    def __getattr__(self, name: str) -> Callable[..., object]:
        raise NotPlain

    def parse_args(self, argv: list[str]) -> types.SimpleNamespace:
        values = {
            name: False if options.get("action") else self._value(name, options.get("default"))
            for name, options in self._flags.items()
        }
        words, positionals = iter(argv), iter(self._positionals)
        for word in words:
            name = word if word.startswith("-") else next(positionals, "")
            if name not in self._flags:
                raise NotPlain
            if self._flags[name].get("action"):
                values[name] = True
                continue
            given = next(words, "-") if word.startswith("-") else word
            if given.startswith("-"):
                raise NotPlain
            values[name] = self._value(name, given)
        if next(positionals, None):
            raise NotPlain
        fields = {name.lstrip("-").replace("-", "_"): value for name, value in values.items()}
        return types.SimpleNamespace(**fields)

    def _value(self, name: str, given: object) -> object:
        try:
            return self._flags[name].get("type", str)(given) if isinstance(given, str) else given
        except ValueError:
            raise NotPlain from None
