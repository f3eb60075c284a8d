"""Prompts for a CLI that would replace `@word` with a file."""

import re


def as_text(prompt: str) -> str:
    """Puts a backslash before each at sign. The CLI passes that backslash on to its model."""
    return re.sub(r"(?<!\\)@", r"\\@", prompt)


def as_explained_text(prompt: str) -> str:
    """Escapes each at sign, and tells the model to ignore the backslashes."""
    escaped = as_text(prompt)
    if escaped == prompt:
        return prompt
    return f"{escaped}\nIn this message, a backslash before an at sign is not part of the text.\n"
