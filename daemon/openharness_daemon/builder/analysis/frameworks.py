"""Which frameworks a project uses, and in which files."""

from collections.abc import Iterable, Iterator

from openharness_daemon.builder.analysis.model import FrameworkUse, Package, SourceFile
from openharness_daemon.builder.analysis.sources import Sources
from openharness_daemon.builder.knowledge import FRAMEWORKS, Framework

# The tools of these areas are development dependencies, which no code needs to import.
_TOOL_AREAS = ("testing", "e2e", "performance")


def find_frameworks(name: str, packages: list[Package], sources: Sources) -> list[FrameworkUse]:
    """The most used framework comes first."""
    # A framework's own repository does not count as using it.
    own = name.lower() if any(package.published for package in packages) else ""
    others = (known for known in FRAMEWORKS if own not in (known.name.lower(), *known.packages))
    uses = [use for framework in others if (use := _use_of(framework, packages, sources))]
    uses += [
        FrameworkUse(known, file, [])
        for known in FRAMEWORKS
        for file in known.files
        if file in sources.listing
    ]
    return sorted(uses, key=lambda use: (use.framework.area in _TOOL_AREAS, -len(use.files)))


def _use_of(framework: Framework, packages: list[Package], sources: Sources) -> FrameworkUse | None:
    peers = [package for package in packages if package.ecosystem == framework.ecosystem]
    importers = sorted(set(_importers(framework, sources)), key=lambda f: (-f.lines, f.path))
    is_tool = framework.area in _TOOL_AREAS
    users = [file.path for file in importers if file.kind == "code" or is_tool]
    wanted = users or is_tool or framework.build_time
    declared = (
        package.path
        for package in peers
        if _matching(package.runtime, framework.packages)
        or (wanted and _matching(package.development, framework.packages))
    )
    source = next(declared, "")
    # If a dependency file leaves an import out, that import is optional or another package's.
    trust_imports = not framework.packages or not any(package.runtime for package in peers)
    if not source and not (users and trust_imports):
        return None
    source = source or f"imported in {users[0]}"
    if framework.marker:
        users = [path for path in users if path in sources.marked[framework.marker]]
    return FrameworkUse(framework, source, users)


def _matching(names: Iterable[str], patterns: list[str]) -> bool:
    prefixes = tuple(p[:-1] if p.endswith("*") else f"{p}/" for p in patterns)
    return any(name in patterns or name.startswith(prefixes) for name in names)


def _importers(framework: Framework, sources: Sources) -> Iterator[SourceFile]:
    modules = framework.imports or framework.packages
    if framework.ecosystem in ("python", "rust"):
        modules = [module.replace("-", "_") for module in modules]
    prefixes = tuple(
        module[:-1] if module.endswith("*") else module + separator
        for module in modules
        for separator in "./"
    )
    for module, files in sources.importers[framework.ecosystem].items():
        if module in modules or module.startswith(prefixes):
            yield from files
