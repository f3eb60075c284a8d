"""The many ways to type one shell command."""

import re

_PYTHON_TOOLS = "pytest|ruff|mypy|pyright|black|isort|flake8|pylint|coverage|tox|nox|alembic"
_ENVIRONMENTS = ("", ".venv/bin/", "./.venv/bin/", "venv/bin/", "uv run ", "poetry run ")
_PYTHONS = [f"{start}{python} " for start in _ENVIRONMENTS for python in ("python", "python3")]
_IN_ENVIRONMENT = "(?:{})".format("|".join(map(re.escape, _ENVIRONMENTS)))
_LOCAL_NODE = ("node_modules/.bin/", "./node_modules/.bin/", "pnpm exec ")
# Each key matches a family of commands. Its value lists what may stand in front of `rest`.
_FAMILIES = {
    rf"{_IN_ENVIRONMENT}(?:python3? -m )?(?P<rest>(?:{_PYTHON_TOOLS})(?: .*)?)": (
        *_ENVIRONMENTS,
        *(f"{python}-m " for python in _PYTHONS),
    ),
    rf"{_IN_ENVIRONMENT}python3? (?P<rest>[^.].*)": _PYTHONS,
    r"npm (?:run )?(?P<rest>test(?: .*)?)": ("npm ", "npm run "),
    r"pnpm (?:run )?(?P<rest>(?:test|lint|build|typecheck)(?: .*)?)": ("pnpm ", "pnpm run "),
    r"yarn (?:run )?(?P<rest>(?:test|lint|build|typecheck)(?: .*)?)": ("yarn ", "yarn run "),
    r"npx (?P<rest>\w.*)": ("npx ", *_LOCAL_NODE),
    r"(?:pnpm exec |(?:\./)?node_modules/\.bin/)(?P<rest>\w.*)": _LOCAL_NODE,
    r"go (?P<rest>(?:test|vet|build) .*)": ("go ",),
}


def spellings(command: str) -> list[str]:
    """The command, and the ordinary other ways to run the same tool on a part of the project."""
    for shape, starts in _FAMILIES.items():
        if found := re.fullmatch(shape, command):
            rest = re.sub(r" \.(/\.\.\.)?$", "", found["rest"])
            return list(dict.fromkeys([command, *(start + rest for start in starts)]))
    return [command]


def prefix_pattern(prefix: str) -> str:
    """A regular expression for a command's start, also with options in it: `git -C . push`.

    Both Python and RE2 can read it, and it matches the command as text or as a JSON string.
    No quantifier stands inside another, since a CLI may drop such a rule as unsafe.
    """
    quotes = r"""[\\"']*"""
    program, *words = (quotes + re.escape(word) + quotes for word in prefix.split())
    options = "(| +-[^;&|]*)" if words else ""
    return program + options + "".join(f" +{word}" for word in words) + r"""([^\w./-]|$)"""
