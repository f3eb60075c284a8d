"""A settings file's text, edited so that everything but the changed value stays as it was."""

from abc import ABC, abstractmethod
from typing import Any

from openharness_agents.contract.launching.registration import Keys
from openharness_client.setup.findings import SetupError

BOM = "\ufeff"


class SettingsText(ABC):
    """`data` holds the parsed text."""

    data: dict[str, Any]

    def __init__(self, text: str) -> None:
        self._bom = BOM if text.startswith(BOM) else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._load(text.removeprefix(BOM))

    @property
    def text(self) -> str:
        return self._bom + self._text

    def get(self, keys: Keys, kind: type = object) -> Any:
        """The value there, or None. A value or container of another kind is an error."""
        value: Any = self.data
        for depth, key in enumerate(keys, start=1):
            if key not in value:
                return None
            value = value[key]
            expected = kind if depth == len(keys) else dict
            if not isinstance(value, expected):
                name = "a list" if expected is list else "a table of settings"
                raise SetupError(f"`{'.'.join(keys[:depth])}` is not {name}")
        return value

    def has_comments(self) -> bool:
        """Whether it holds comments that plain JSON would not allow."""
        return False

    def _with_missing_parents(self, keys: Keys, value: object) -> tuple[Keys, object]:
        """Rewrite an assignment so that the missing containers become part of the value."""
        while self.get(keys[:-1]) is None:
            keys, value = keys[:-1], {keys[-1]: value}
        return keys, value

    def _load(self, text: str) -> None:
        try:
            self.data = self._parse(text)
        except RecursionError:
            raise SetupError("it is nested too deeply to parse") from None
        except ValueError as error:
            raise SetupError(f"cannot be parsed: {error}") from None
        self._text = text

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any]: ...

    @abstractmethod
    def set(self, keys: Keys, value: object) -> None: ...

    @abstractmethod
    def delete(self, keys: Keys) -> None: ...

    @abstractmethod
    def is_empty(self, keys: Keys) -> bool:
        """Whether the container holds nothing, not even a comment. No keys means the file."""
