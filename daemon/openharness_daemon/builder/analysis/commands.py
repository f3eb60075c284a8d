"""How the project is tested and linted, as its own files say."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from openharness_daemon.builder.analysis.documented import prefer_documented
from openharness_daemon.builder.analysis.listing import Tree
from openharness_daemon.builder.analysis.model import (
    ROOT,
    FrameworkUse,
    Package,
    SourceFile,
    Toolchain,
    is_within,
    join,
)
from openharness_daemon.builder.knowledge import LANGUAGES

MOST_TOOLCHAINS = 8

_NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
}
_PYTHON_LOCKS = {
    "uv.lock": ("uv run ", ""),
    "poetry.lock": ("poetry run ", "poetry install"),
    "pdm.lock": ("pdm run ", "pdm install"),
    "Pipfile": ("pipenv run ", "pipenv install --dev"),
}
_TASK_RUNNERS = {"Makefile": "make", "makefile": "make", "justfile": "just", "Justfile": "just"}
_OTHER_BUILDS = {
    "mix.exs": "mix test",
    "Package.swift": "swift test",
    "build.zig": "zig build test",
    "build.sbt": "sbt test",
    "pubspec.yaml": "dart test",
}
_IN_PACKAGE = {"pnpm": "pnpm --dir {} exec", "npm": "npm exec -w {} --", "yarn": "yarn --cwd {}"}


@dataclass
class _Part:
    """The dependency files of one ecosystem in one directory."""

    tree: Tree
    directory: str
    packages: list[Package]
    frameworks: set[str]
    has_tests: bool
    inner: list[Package]
    """The packages of the ecosystem at or below the directory."""

    def has(self, *names: str) -> bool:
        return any(join(self.directory, name) in self.tree for name in names)

    def uses(self, tool: str) -> bool:
        return any(tool in p.tools | p.development | p.runtime for p in self.packages)

    def lock(self, table: dict[str, tuple[str, str]]) -> tuple[str, str] | None:
        """Lock files are often ignored by git, and a workspace keeps its own at the root."""
        places = ((at, name) for at in (self.directory, ROOT) for name in table)
        found = (name for at, name in places if (self.tree.root / at / name).is_file())
        return table.get(next(found, ""))

    @property
    def scripts(self) -> dict[str, str]:
        return {name: text for package in self.packages for name, text in package.scripts.items()}

    @property
    def is_workspace(self) -> bool:
        return any(package.workspace for package in self.packages)


def find_toolchains(
    tree: Tree,
    files: list[SourceFile],
    packages: list[Package],
    frameworks: list[FrameworkUse],
    language: str,
    instructions: dict[str, str],
) -> list[Toolchain]:
    """The primary language's first. An outer toolchain stands for the packages that it tests."""
    primary = LANGUAGES[language].ecosystem if language else ""
    groups: dict[tuple[str, str], list[Package]] = {}
    for package in packages:
        groups.setdefault((package.directory, package.ecosystem), []).append(package)
    if primary and all(ecosystem != primary for _, ecosystem in groups):
        groups[ROOT, primary] = []
    names = {use.framework.name for use in frameworks}
    tested = {LANGUAGES[file.language].ecosystem for file in files if file.kind == "test"}
    chains: list[Toolchain] = []
    for (directory, ecosystem), members in sorted(groups.items(), key=lambda g: g[0][1] != primary):
        outer = (c for c in chains if c.ecosystem == ecosystem and c.test and ecosystem != "go")
        if len(chains) == MOST_TOOLCHAINS or any(is_within(directory, c.directory) for c in outer):
            continue
        chain = Toolchain(directory, ecosystem, members[0].path if members else "the source files")
        inner = [p for p in packages if p.ecosystem == ecosystem and is_within(p.path, directory)]
        part = _Part(tree, directory, members, names, ecosystem in tested, inner)
        _DETECTORS[ecosystem](part, chain)
        chains.append(chain)
    if not any(chain.directory == ROOT and chain.ecosystem == primary for chain in chains):
        test, source = next(((c, f) for f, c in _OTHER_BUILDS.items() if f in tree), ("", ""))
        chains.insert(0, Toolchain(ROOT, "", source, test))
    chains.sort(key=lambda chain: chain.directory != ROOT or chain.ecosystem not in (primary, ""))
    _prefer_task_runner(tree, chains[0])
    prefer_documented(instructions, chains[0])
    return [chain for chain in chains if chain.test or chain.lint]


def _go(part: _Part, chain: Toolchain) -> None:
    chain.test, chain.one_test = "go test ./...", "go test ./<package> -run <TestName>"
    chain.lint = ["go vet ./..."]
    chain.generate = "sqlc generate" if "sqlc" in part.frameworks else ""
    if part.has(".golangci.yml", ".golangci.yaml", ".golangci.toml"):
        chain.lint.insert(0, "golangci-lint run")


def _rust(part: _Part, chain: Toolchain) -> None:
    scope = " --workspace" if part.is_workspace else ""
    chain.test, chain.one_test = f"cargo test{scope}", f"cargo test{scope} <name>"
    chain.lint = [f"cargo clippy{scope}", "cargo fmt --check"]


def _node(part: _Part, chain: Toolchain) -> None:
    manager, chain.setup = part.lock(_NODE_LOCKS) or ("npm", "")
    declared = {tool for package in part.packages for tool in package.tools}
    manager = next((name for name in ("pnpm", "yarn", "bun") if name in declared), manager)
    if part.has("pnpm-workspace.yaml"):
        manager = "pnpm"
    scripts = {k: v for k, v in part.scripts.items() if v and "no test specified" not in v}
    execute = {"npm": "npx", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bunx"}[manager]

    def run(*names: str) -> list[str]:
        return [f"{manager} run {name}" for name in names if name in scripts][:1]

    if "test" in scripts and manager != "bun":
        chain.test = f"{manager} test"
    elif found := run("test", "test:unit", "test:run", "test:ci"):
        chain.test = found[0]
    for tool, command in (("vitest", "vitest run"), ("jest", "jest")):
        if part.uses(tool) and (tool in scripts.get("test", tool)):
            chain.one_test = f"{execute} {command} <file>"
            chain.test = chain.test or f"{execute} {command}"
    for package in reversed(part.inner):
        for tool in sorted({"prisma", "drizzle-kit"} & (package.development | package.runtime)):
            if package.directory == part.directory:
                chain.generate = f"{execute} {tool} generate"
            elif part.directory == ROOT and manager in _IN_PACKAGE:
                inside = _IN_PACKAGE[manager].format(shlex.quote(package.directory))
                chain.generate = f"{inside} {tool} generate"
    chain.lint = run("lint:check", "eslint:check", "lint", "eslint")
    chain.lint += run("typecheck", "type-check", "check-types") or (
        [f"{execute} tsc --noEmit"] if part.has("tsconfig.json") and part.uses("typescript") else []
    )


def _python(part: _Part, chain: Toolchain) -> None:
    prefix, chain.setup = part.lock(_PYTHON_LOCKS) or ("", "")
    if not prefix and any("poetry" in package.tools for package in part.packages):
        prefix, chain.setup = _PYTHON_LOCKS["poetry.lock"]
    manage = next(filter(part.has, ("manage.py", "testmanage.py")), None)
    chain.generate = f"{prefix}python {manage} makemigrations" if manage else ""
    configured = part.uses("pytest") or part.has("pytest.ini", "conftest.py", "tests/conftest.py")
    if configured or ("pytest" in part.frameworks and not manage):
        chain.test, chain.one_test = f"{prefix}pytest", f"{prefix}pytest <file>::<test>"
    elif manage:
        chain.test = f"{prefix}python {manage} test"
        chain.one_test = f"{chain.test} <dotted.module>"
    elif part.has("runtests.py", "tests/runtests.py"):
        chain.test = f"{prefix}python {'' if part.has('runtests.py') else 'tests/'}runtests.py"
    elif part.has("tox.ini"):
        chain.test = "tox"
    elif part.has_tests:
        chain.test = _plain_python_tests(part, prefix)
    if part.uses("ruff") or part.has("ruff.toml", ".ruff.toml"):
        chain.lint.append(f"{prefix}ruff check .")
    elif part.uses("flake8") or part.has(".flake8"):
        chain.lint.append(f"{prefix}flake8")
    if any("mypy" in package.tools for package in part.packages) or part.has("mypy.ini"):
        chain.lint.append(f"{prefix}mypy" + " ." * (not part.uses("mypy.files")))
    if "test" in part.scripts and not prefix:
        chain.test, chain.one_test = "hatch run test", ""
        if script := next((s for s in ("lint-check", "lint") if s in part.scripts), None):
            chain.lint = [f"hatch run {script}"]


def _plain_python_tests(part: _Part, prefix: str) -> str:
    """With nothing configured, the first test file shows which runner it is written for."""
    inside = (path for path in part.tree.paths if is_within(path, part.directory))
    first = next((path for path in inside if re.search(r"(^|/)test_\w+\.py$", path)), "")
    if first and "unittest.TestCase" in part.tree.text(first):
        bare = first.startswith(join(part.directory, "tests/")) and not part.has(
            "tests/__init__.py"
        )
        return f"{prefix}python -m unittest discover" + (" -s tests" if bare else "")
    return f"{prefix}pytest"


def _jvm(part: _Part, chain: Toolchain) -> None:
    if part.has("pom.xml"):
        tool = "./mvnw" if part.has("mvnw") else "mvn"
        chain.one_test = f"{tool} test -Dtest=<Class>"
        goals = {
            "spotless-maven-plugin": "spotless:check",
            "maven-checkstyle-plugin": "checkstyle:check",
        }
    elif part.packages:
        tool = "./gradlew" if part.has("gradlew") else "gradle"
        chain.one_test = f"{tool} test --tests <Class>"
        goals = {
            "spotless": "spotlessCheck",
            "checkstyle": "checkstyleMain",
            "ktlint": "ktlintCheck",
        }
    else:
        return
    chain.test = f"{tool} test"
    chain.lint = [f"{tool} {goal}" for plugin, goal in goals.items() if part.uses(plugin)]


def _ruby(part: _Part, chain: Toolchain) -> None:
    if "RSpec" in part.frameworks or part.has(".rspec"):
        chain.test, chain.one_test = "bundle exec rspec", "bundle exec rspec <file>:<line>"
    elif "Rails" in part.frameworks:
        chain.test, chain.one_test = "bin/rails test", "bin/rails test <file>:<line>"
    elif part.has("Rakefile"):
        chain.test = "bundle exec rake test"
    if {"Rails", "Active Record"} <= part.frameworks:
        # Tests refuse to run while a migration is pending, and this also rewrites db/schema.rb.
        chain.generate = "bin/rails db:migrate RAILS_ENV=test"
    if any(map(part.uses, ("rubocop", "rubocop-rails"))) or part.has(".rubocop.yml"):
        chain.lint = ["bundle exec rubocop"]


def _php(part: _Part, chain: Toolchain) -> None:
    chain.setup = "composer install" if part.has("composer.lock") else ""
    if "test" in part.scripts:
        chain.test = "composer test"
    elif part.has("artisan"):
        chain.test = "php artisan test"
    elif part.frameworks & {"Pest", "PHPUnit"}:
        chain.test = "vendor/bin/pest" if "Pest" in part.frameworks else "vendor/bin/phpunit"
    if "lint" in part.scripts:
        chain.lint = ["composer lint"]
    elif part.uses("phpstan/phpstan"):
        chain.lint = ["vendor/bin/phpstan analyse"]
    elif part.uses("laravel/pint"):
        chain.lint = ["vendor/bin/pint --test"]


_DETECTORS: dict[str, Callable[[_Part, Toolchain], None]] = {
    "go": _go,
    "rust": _rust,
    "node": _node,
    "python": _python,
    "jvm": _jvm,
    "ruby": _ruby,
    "php": _php,
}


def _prefer_task_runner(tree: Tree, chain: Toolchain) -> None:
    for name, runner in _TASK_RUNNERS.items():
        text = tree.text(name) if name in tree else ""
        targets = re.findall(r"(?m)^(test|lint)(?: [^:=\n]*)?:(?!=)", text)
        if "test" in targets:
            chain.test, chain.source = f"{runner} test", name
        if "lint" in targets:
            chain.lint = [f"{runner} lint"]
