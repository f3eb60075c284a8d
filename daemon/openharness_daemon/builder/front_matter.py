"""Markdown files with YAML front matter, in which any text stays text."""

import math
import re
from collections.abc import Mapping

import yaml

_WORDS = re.compile(r"[A-Za-z][\w.]*(?:(?:-|,? )[\w.]+)*", re.ASCII)


def markdown_file(fields: Mapping[str, str | bool | list[str]], body: str) -> str:
    header = "".join(f"{key}: {_value(value)}\n" for key, value in fields.items())
    return f"---\n{header}---\n\n{body.strip()}\n"


def _value(value: str | bool | list[str]) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    return value if _WORDS.fullmatch(value) and yaml.safe_load(value) == value else _quoted(value)


def _quoted(text: str) -> str:
    quoted = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf)
    # Some readers end the front matter at any three hyphens, even inside a line.
    return quoted.removesuffix("\n").replace("---", "-\\x2D\\x2D")
