"""What is known of the tools that test, lint and build: their commands and their output."""

from typing import Literal, NamedTuple

Kind = Literal["tests", "lint", "build"]


class Tool(NamedTuple):
    """Each pattern of output matches from the start of a line, without its indent."""

    kind: Kind
    command: str
    """Matches the first words of a command, whose program has no folder."""
    failed: str = ""
    passed: str = ""
    """Its closing line, which counts only if no tool's `failed` matches."""
    sums_up: bool = True
    """False if `passed` speaks of one package only, so that all the output must be seen."""
    is_silent: bool = False
    """It prints nothing when it passes."""


_COUNT = r"[1-9]\d*"
_COMPILER_ERROR = r"\S+:\d+(?::\d+)?: (?:fatal )?error\b"
_CARGO = r"cargo(?: \+\S+)?"
_CARGO_ERROR = r"error(?:\[E\d+\]|: could not compile)"
_CARGO_DONE = r"Finished .* target\(s\)"
_GO_ERROR = r"(?:vet: )?\S+\.go:\d+:\d+: "

# The first row whose command matches is the tool.
TOOLS = (
    Tool("build", rf"(?:go|{_CARGO}) test(?: \S+)* (?:-c|--no-run)"),
    Tool(
        "tests",
        r"py\.?test",
        rf"(?:=+ )?(?:\d+ \w+, )*{_COUNT} (?:failed|errors?)\b.* in \d|(?:FAILED|ERROR) \S+\.py\b"
        r"|=+ (?:FAILURES|ERRORS) =|!+ (?:Keyboard)?Interrupt|INTERNALERROR>",
        rf"(?:=+ )?{_COUNT} passed\b.* in \d",
    ),
    Tool(
        "tests",
        r"unittest|manage\.py test",
        r"FAILED \((?:failures|errors|unexpected)|(?:FAIL|ERROR): \w+ \(",
        rf"Ran {_COUNT} tests? in \S+\s+OK\b",
    ),
    Tool("tests", r"go test|gotestsum", r"--- FAIL: |FAIL\b", r"ok +\t", sums_up=False),
    Tool(
        "tests",
        rf"{_CARGO} (?:test|nextest)",
        r"test result: FAILED|test \S+ \.\.\. FAILED|error: (?:\w*test|test run|\d+ targets?) fail",
        r"test result: ok\.",
        sums_up=False,
    ),
    Tool(
        "tests",
        r"jest",
        rf"(?:Tests|Test Suites): +{_COUNT} failed|Jest: .*threshold",
        r"Test Suites: +(?:\d+ \w+, )*\d+ passed",
    ),
    Tool(
        "tests",
        r"vitest",
        rf"(?:Tests|Test Files) +{_COUNT} failed|Errors +{_COUNT} error|ERROR: Coverage",
        r"Tests +\d+ passed.*\n\s*(?:Start at|Type Errors +no)",
    ),
    Tool("tests", r"mocha", rf"{_COUNT} failing$", r"\d+ passing \(\w+\)\s*\Z", sums_up=False),
    Tool("tests", r"node(?: \S+)* --test", rf"[#ℹ] (?:fail|cancelled) {_COUNT}$", r"[#ℹ] fail 0$"),
    Tool("tests", r"(?:dotnet|deno|swift|mix|playwright|bazel) test|ctest|rspec|phpunit|tox|nox"),
    Tool(
        "lint",
        r"ruff (?:check|format(?: \S+)* --(?:check|diff))",
        rf"Found \d+ errors?(?:\.$| \(\d+ fixed, {_COUNT} remaining)|\d+ files? would be reformat",
        r"All checks passed!|Found \d+ errors? \(\d+ fixed, 0 rem|\d+ files? already formatted",
    ),
    Tool("lint", r"mypy", r"Found \d+ errors? in \d+ files? \(", r"Success: no issues found"),
    Tool("lint", r"eslint", rf"✖ \d+ problems? \({_COUNT} error|ESLint found too", is_silent=True),
    Tool("lint", r"golangci-lint run", rf"{_COUNT} issues?:$|level=error", r"0 issues\.$"),
    Tool("lint", r"go vet|staticcheck", _GO_ERROR, is_silent=True),
    Tool("lint", rf"{_CARGO} clippy", _CARGO_ERROR, _CARGO_DONE),
    Tool("lint", r"pyright|flake8|pylint|shellcheck|rubocop|biome (?:check|lint)|pre-commit run"),
    Tool("lint", rf"(?:black|prettier|{_CARGO} fmt)(?: \S+)* --check"),
    Tool("build", r"go build", _GO_ERROR, is_silent=True),
    Tool("build", rf"{_CARGO} (?:build|check)", _CARGO_ERROR, _CARGO_DONE),
    Tool("build", r"(?:vue-)?tsc", r"(?:\S.*[:-] )?error TS\d+:", is_silent=True),
    Tool("build", r"(?:dotnet|swift|bazel|vite|next) build|cmake --build|ninja", _COMPILER_ERROR),
)

# These run a task of the project, whose name tells its kind. Any tool may be behind it.
TASK_RUNNERS = r"g?make|just|task|mise|rake|npm|pnpm|yarn|bun|turbo|nx|poe|gradlew?|mvnw?"
TASK_FAILED = (
    r"g?make(?:\[\d+\])?: \*\*\* |npm (?:ERR!|error) |ELIFECYCLE|error Command failed with exit"
    r"|error: [Rr]ecipe .* failed|ERROR task failed|task: Failed to run|BUILD FAIL"
)
TASKS: dict[str, Kind] = {
    **dict.fromkeys(("lint", "typecheck", "clippy", "vet", "mypy", "eslint"), "lint"),
    **dict.fromkeys(("build", "compile", "assemble"), "build"),
    **dict.fromkeys(("test", "tests", "pytest", "spec", "e2e", "check", "verify", "ci"), "tests"),
}
# These only start the command that follows their options.
WRAPPERS = (
    r"(?:uv|poetry|pipenv|pdm|hatch|coverage) run|(?:npm|pnpm|yarn|bundle|mise) exec|npx|bunx|uvx"
    r"|python[\d.]*|(?:ba|z)?sh|env|time|timeout|nice|sudo|xvfb-run|if|then|else|do|!|\{"
)
# With one of these a tool checks nothing.
IDLE_FLAGS = frozenset(
    ("--help", "-h", "--version", "--collect-only", "--co", "--list", "-list", "--dry-run")
)
# These prove no failure, but output that holds one proves no success either.
DOUBT = r"(?i:error\b|fatal\b|panic:|Traceback |Killed|Terminated|Segmentation fault)"
