"""Prompts for a CLI that would replace `@word` with a file."""

import re


def as_text(prompt: str) -> str:
    """The CLI leaves the backslash in."""
    return re.sub(r"(?<!\\)@", r"\\@", prompt)


def as_explained_text(prompt: str) -> str:
    escaped = as_text(prompt)
    if escaped == prompt:
        return prompt
    return f"{escaped}\nIn this message, a backslash before an at sign is not part of the text.\n"
