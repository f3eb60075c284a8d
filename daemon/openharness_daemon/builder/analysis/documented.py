"""The test and lint commands that a project's instruction files give."""

import re
from collections.abc import Iterator

from openharness_daemon.builder.analysis.model import Toolchain

_RUNNER = (
    r"(?:make|just|task|go|cargo|npm|npx|pnpm|yarn|bun|deno|uv|poetry|hatch|pdm|python3?|mvn|gradle"
    r"|bundle|composer|php|dotnet|mix|swift|\./[\w./-]+|(?:vendor/)?bin/\w+)"
)
_CONTAINER = r"(?:docker[ -]compose (?:run|exec)(?: [\w.=-]+){1,4}? )?"
_TEST = re.compile(
    rf"{_CONTAINER}(?:pytest|tox|nox|{_RUNNER}(?: [\w./:=-]+){{0,3}}? (?:(?:py|next)?test|rspec))\b"
)
_LINT = re.compile(
    rf"{_CONTAINER}(?:ruff check|golangci-lint run|{_RUNNER}(?: \w+)? (?:lint|clippy|ruff check)\b)"
)
_TYPES = re.compile(rf"{_CONTAINER}(?:{_RUNNER} (?:\w+ )?)?(?:mypy|pyright|tsc|type-?check)\b")
# Such a command goes into `allow`, so it must be one plain command.
_PLAIN_COMMAND = re.compile(
    r"(?!.*(?:::|watch|fix|install|path/to| -k | -run ))[\w ./:=,@+-]{2,100}"
)
_FORBIDDING = re.compile(r"\b(?:never|not|don't|avoid|instead of)\b[^`.;,]*$", re.IGNORECASE)
_FORBIDDING_AFTER = re.compile(r"[^`。、]{0,12}(?:禁止|ではなく|使わな|しない)")
_SELECTING = re.compile(r" (?:--filter|-F|-p|--package|--tests?|-Dtest|-pl|--lib|--doc)\b")
_EVERYTHING = re.compile(r"-.*|\d+|auto|run|\.|\./\.\.\.|(?:\./)?(?:tests?|spec)/?")


def prefer_documented(instructions: dict[str, str], chain: Toolchain) -> None:
    """Puts the documented commands into the toolchain.

    A command for one file or package does not replace a command that tests everything.
    """
    documented = [(c, path) for path, text in instructions.items() for c in _commands_in(text)]
    tests = [(c, path) for c, path in documented if _TEST.match(c)]
    whole = [(c, path) for c, path in tests if _tests_everything(c)]
    if whole or (tests and not chain.test):
        usual = chain.test
        chain.test, chain.source = (whole or tests)[0]
        # The documented command may be the usual one in a wrapper, such as a container.
        if usual and chain.test.endswith(f" {usual}"):
            wrapper = chain.test.removesuffix(usual)
            chain.one_test = chain.one_test and wrapper + chain.one_test
            chain.generate = chain.generate and wrapper + chain.generate
    lint = [command for command, _ in documented if _LINT.match(command)][:1]
    types = [command for command, _ in documented if _TYPES.match(command)][:1]
    lint = lint or [command for command in chain.lint if not _TYPES.match(command)]
    chain.lint = lint + (types or list(filter(_TYPES.match, chain.lint)))


def _tests_everything(command: str) -> bool:
    rest = _TEST.sub("", command, count=1)
    is_variant = rest.startswith((":", "-")) and rest[1:] not in ("all", "run", "ci")
    arguments = rest.split(" ")[1:]
    return not (is_variant or _SELECTING.search(command)) and all(
        map(_EVERYTHING.fullmatch, filter(None, arguments))
    )


def _commands_in(markdown: str) -> Iterator[str]:
    fenced = has_moved = False
    for line in markdown.splitlines():
        line = line.strip()[:500]
        if line.startswith(("```", "~~~")):
            fenced, has_moved = not fenced, False
            continue
        if fenced:
            has_moved = has_moved or line.startswith("cd ")
            found = [] if has_moved else [line.removeprefix("$ ").partition(" #")[0].strip()]
        else:
            found = recommended_code(line)
        yield from filter(_PLAIN_COMMAND.fullmatch, found)


def recommended_code(line: str) -> list[str]:
    """The texts between backticks, except those that the line warns against."""
    return [
        span[1]
        for span in re.finditer(r"`([^`]+)`", line)
        if not _FORBIDDING.search(line[: span.start()])
        and not _FORBIDDING_AFTER.match(line, span.end())
    ]
