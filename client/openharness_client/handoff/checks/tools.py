"""What is known of the tools that test, lint and build: their commands and their output."""

from typing import Literal, NamedTuple

Kind = Literal["tests", "lint", "build"]
Tasks = dict[str, tuple[Kind, ...]]


class Tool(NamedTuple):
    """All its texts are patterns. Those of output match from the start of a line, less indent."""

    kind: Kind
    command: str
    """It matches the first words of a command, in which the program has no folder."""
    failed: str = ""
    passed: str = ""
    """The closing line of a successful run. It counts only if no tool's `failed` matches."""
    passed_covers_all: bool = True
    """False if `passed` is about one package only, so that all the output must be seen."""
    is_silent: bool = False
    """It prints nothing when it passes."""
    may_run_nothing: bool = False
    """An exit status of 0 proves nothing, so only the closing line shows success."""


_COUNT = r"[1-9]\d*"
_COMPILER_ERROR = r"\S+:\d+(?::\d+)?: (?:fatal )?error\b"
_CARGO = r"cargo(?: [+-]\S+)*"
_CARGO_ERROR = r"error(?:\[E\d+\]|: could not compile)"
_CARGO_DONE = r"Finished .* target\(s\)"
_GO_ERROR = r"(?:vet: )?\S+\.go:\d+:\d+: "
_PYTEST_PASSED = rf"(?:=+ )?{_COUNT} passed\b.* in \d"
_UNITTEST_PASSED = rf"Ran {_COUNT} tests? in \S+\s+OK\b"
_NODE_PASSED = r"[#ℹ] fail 0$"

# The first row whose command matches is the tool.
TOOLS = (
    Tool("build", rf"(?:go|{_CARGO}) test(?: \S+)* (?:-c|--no-run)"),
    Tool(
        "tests",
        r"py\.?test",
        rf"(?:=+ )?(?:\d+ \w+, )*{_COUNT} (?:failed|errors?)\b.* in \d"
        r"|(?:FAILED|ERROR) \S+\.py(?:::| - |$)"
        r"|=+ (?:FAILURES|ERRORS) =|!{3,} (?:Keyboard|Interrupt|_pytest)|INTERNALERROR>"
        r"|FAIL Required test coverage|ERROR: Coverage failure",
        _PYTEST_PASSED,
    ),
    Tool(
        "tests",
        r"unittest|(?:manage\.py|django-admin) test|runtests\.py",
        r"FAILED \((?:failures|errors|unexpected)|(?:FAIL|ERROR): \w+ \(",
        _UNITTEST_PASSED,
    ),
    # A test file that is run as a script may only define its tests.
    Tool(
        "tests",
        r"(?:test_\w+|\w+_test)\.py|[\w.-]+\.(?:test|spec)\.[cm]?[jt]s",
        passed=f"{_UNITTEST_PASSED}|{_PYTEST_PASSED}|{_NODE_PASSED}",
        may_run_nothing=True,
    ),
    Tool("tests", r"go test|gotestsum", r"--- FAIL: |FAIL\b", r"ok +\t", passed_covers_all=False),
    Tool(
        "tests",
        rf"{_CARGO} (?:test|t|nextest)",
        r"test result: FAILED|test \S+ \.\.\. FAILED|error: (?:\w*test|test run|\d+ targets?) fail",
        r"test result: ok\.",
        passed_covers_all=False,
    ),
    Tool(
        "tests",
        r"jest(?:\.js)?|react-scripts test",
        rf"(?:Tests|Test Suites): +{_COUNT} failed|Jest: .*threshold",
        r"Test Suites: +(?:\d+ \w+, )*\d+ passed",
    ),
    Tool(
        "tests",
        r"vitest",
        rf"(?:Tests|Test Files) +{_COUNT} failed|Errors +{_COUNT} error|ERROR: Coverage",
        r"Test Files +\d+ passed.*\n.*Tests +\d+ passed.*\n.*(?:Start at|Type Errors +no)",
    ),
    Tool(
        "tests",
        r"mocha",
        rf"{_COUNT} failing$",
        r"\d+ passing \(\w+\)\s*\Z",
        passed_covers_all=False,
    ),
    Tool("tests", r"node(?: \S+)* --test", rf"[#ℹ] (?:fail|cancelled) {_COUNT}$", _NODE_PASSED),
    Tool(
        "tests",
        r"playwright test",
        rf"{_COUNT} (?:failed|interrupted)$",
        r"\d+ passed \([\d.]+m?[sm]\)$",
        passed_covers_all=False,
    ),
    Tool("tests", r"bun test", rf"{_COUNT} fail$", r"0 fail$"),
    Tool(
        "tests",
        r"rspec",
        rf"\d+ examples?, (?:{_COUNT} failure|.* occurred outside)",
        rf"{_COUNT} examples?, 0 failures",
    ),
    Tool("tests", r"dotnet test", r"Failed! +- Failed:"),
    Tool(
        "tests", r"(?:deno|swift|mix|bazel|rails|artisan|flutter|dart|zig build) test|ctest|phpunit"
    ),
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
    Tool("lint", r"(?:based)?pyright", rf"{_COUNT} errors?, \d+ warn", r"0 errors, \d+ warn"),
    Tool("lint", r"pre-commit run", r".+\.{3}Failed$"),
    Tool("lint", r"flake8|shellcheck", r"\S+\.py:\d+:\d+: [CEFW]\d{3} ", is_silent=True),
    Tool("lint", r"pylint|rubocop|oxlint|ty check|next lint|biome (?:check|lint|ci)"),
    Tool(
        "lint",
        rf"(?:black|prettier|{_CARGO} fmt)(?: \S+)* --check",
        r"Code style issues found|Diff in \S+\.rs",
        r"All matched files use Prettier",
    ),
    Tool("build", r"go build", _GO_ERROR, is_silent=True),
    Tool("build", rf"{_CARGO} (?:build|check)", _CARGO_ERROR, _CARGO_DONE),
    Tool("build", r"(?:vue-)?tsc", r"(?:\S.*[:-] )?error TS\d+:", is_silent=True),
    Tool("build", r"vite build", r"error during build:", r"✓ built in \d"),
    Tool("build", r"(?:dotnet|swift|bazel|next) build|cmake --build|ninja", _COMPILER_ERROR),
)

# These programs run a task of the project, whose name tells its kind. Any tool may be behind it.
PACKAGE_MANAGERS = r"npm|pnpm|yarn|bun|pdm|hatch|pixi|rye"
TASK_RUNNERS = (
    rf"{PACKAGE_MANAGERS}|g?make|just|task|mise|rake|turbo|nx|poe|[tn]ox|gradlew?|mvnw?|sbt"
)
TASK_FAILED = (
    r"g?make(?:\[\d+\])?: (?:\*\*\* |Target .* not remade)|npm (?:ERR!|error) |ELIFECYCLE|ERR_PNPM_"
    r"|error Command failed with exit|error: script .* exited|error: [Rr]ecipe .* failed"
    r"|ERROR +(?:task|run) failed|task: Failed to run|evaluation failed :\(|nox > Session .* failed"
    r"|BUILD FAIL|Failed to execute goal|Tests run: \d+, Failures: (?:[1-9]|0, Errors: [1-9])"
    rf"|\d+ tests completed, {_COUNT} failed"
)
# These runners print a closing line that covers all their tasks.
TASKS_PASSED = {
    r"gradlew?": r"BUILD SUCCESSFUL in \d",
    r"mvnw?": r"BUILD SUCCESS$",
    r"tox": r"congratulations :\)",
}
# These runners print a line when a task fails. Any other may fail silently, so its task has passed
# only if nothing but a `TRAILER` follows a tool's closing line.
RUNNERS_THAT_REPORT_FAILURE = r"g?make|just|task|mise|pnpm|turbo|nox"
TRAILER = (
    r"$|Tests: |Snapshots: |Time: |Ran \w+ |Duration |Start at |[#ℹ] \w+ [\d.]+$"
    r"|npm notice|Done in |\d+ expect\(\)|.*\|.*\||% Coverage report"
)
TASKS: dict[str, Kind] = {
    **dict.fromkeys(("lint", "typecheck", "clippy", "vet", "mypy", "eslint", "ruff"), "lint"),
    **dict.fromkeys(("ktlint", "detekt", "spotless", "checkstyle"), "lint"),
    **dict.fromkeys(("build", "compile", "assemble"), "build"),
    **dict.fromkeys(("test", "tests", "pytest", "spec", "e2e", "check", "verify", "ci"), "tests"),
}
# These runners give some names another meaning than `TASKS` does. "" is the default task.
TASKS_BY_RUNNER: tuple[tuple[str, Tasks], ...] = (
    (r"g?make", {"": ("build",), "all": ("build",)}),
    (r"[tn]ox", {"": ("tests",), "py": ("tests",)}),
    (r"npm|pnpm|yarn|bun|turbo|nx", {"t": ("tests",), "check": ("lint",), "typecheck": ("build",)}),
    (r"gradlew?", {"build": ("build", "tests")}),
    (r"mvnw?", dict.fromkeys(("package", "verify", "install"), ("build", "tests"))),
)
SKIPS_TESTS = r" (?:-DskipTests(?:=true)?|-Dmaven\.test\.skip=true|-x test) "
# A task with one of these in its name only prepares a check, as `clean-test` does.
PREPARATION_WORDS = frozenset(
    ("clean", "install", "setup", "deps", "up", "down", "migrate", "seed", "reset", "start", "stop")
)
# The word after one of these is no task.
TASK_OPTIONS = r"-[CfxF]|-pl|--(?:filter|prefix|dir|cwd)|(?:--)?workspace"

_OPTIONS = r"(?: -\S+(?: [^\s-]\S*)??)*"
# These wrappers name a container or a folder before the command.
WRAPPERS_WITH_A_TARGET = rf"(?:docker|podman)(?:[ -]compose)?{_OPTIONS} (?:exec|run)|direnv exec"
# A wrapper only starts the command that follows its options.
WRAPPERS = (
    rf"(?:uv|poetry|pipenv|pipx|coverage|conda|(?:micro)?mamba){_OPTIONS} run"
    rf"|(?:npm|bundle|mise){_OPTIONS} exec|nix develop|{WRAPPERS_WITH_A_TARGET}"
    rf"|(?:pnpm|yarn|bun|pdm|hatch|pixi|rye)(?: workspace \S+)?(?:{_OPTIONS} (?:run|exec|dlx|x))?"
    r"|npx|bunx|uvx|python[\d.]*|node|php|(?:ba|z)?sh|(?:cross-|dot)?env|time|g?timeout|nice|nohup"
    r"|stdbuf|sudo|xvfb-run|then|else|elif|do|!"
)
# The value of one of these may be the name of a tool.
NAMING_OPTIONS = ("--with", "--extra", "--group", "--from", "--package", "-p")
# A command with one of these flags only prints information.
CHECKS_NOTHING = (
    r".* (?:-h|--?list|--(?:help|version|collect-only|co|dry-run|init|fixtures|markers|listTests"
    r"|showConfig|print-config)) |(?:g?make(?: \S+)* -n|tsc -v|[tn]ox -[al]|vitest list) "
)
# A command with one of these runs only some tests. The group names them.
SELECTION = (
    r" (?:-k|-t|-run|--tests|--grep)[ =]\W*(\w+)|[ /]([\w.-]+\.(?:py|[jt]sx?|rb))\b"
    r"| (test:[\w:-]+)"
)
FAILED_TARGET = r"make(?:\[\d+\])?: \*\*\* \[(?:\S+ )?([\w-]+)\]"
# With one of these flags a runner goes on after a failure, which its last lines then do not show.
KEEP_GOING_FLAGS = frozenset(("--workspaces", "-ws", "--no-bail"))
# Such a line proves no failure, but output that holds one proves no success either.
POSSIBLE_ERROR = (
    r"(?i:error\b|fatal\b|panic:|Traceback |Killed|Terminated|Segmentation fault"
    r"|(?:=+ )?no tests ran)"
)
