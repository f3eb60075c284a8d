"""An analysis, as `harness.analyze` answers it."""

from openharness_client.harness_results import AnalysisResult
from openharness_daemon.builder.analysis.model import Analysis, from_root
from openharness_daemon.builder.knowledge import SPECIALTIES


def report(analysis: Analysis) -> AnalysisResult:
    frameworks = {use.framework.name: use.source for use in analysis.frameworks}
    chains = analysis.toolchains
    tests = [from_root(chain.directory, chain.test) for chain in chains if chain.test]
    lints = [from_root(chain.directory, line) for chain in chains for line in chain.lint]
    return {
        "languages": list(analysis.languages),
        "frameworks": list(frameworks),
        "scale": {"files": analysis.files, "lines": analysis.lines, "size": analysis.size},
        "existing_agents": len(analysis.agents),
        "expertise_gaps": [
            {"area": gap.key, "title": SPECIALTIES[gap.key].title, "evidence": gap.evidence}
            for gap in analysis.gaps
        ],
        "structure": {
            "core_packages": [
                {"path": d.path, "language": d.language, "files": d.files, "lines": d.lines}
                for d in analysis.structure
            ],
            "monorepo": analysis.monorepo,
            "packages": analysis.package_directories,
            "tests": analysis.tests.globs,
        },
        "dependencies": {
            package.path: sorted(package.runtime) + sorted(package.development - package.runtime)
            for package in analysis.packages
            if package.runtime or package.development
        },
        "commands": {
            "test": next(iter(tests), None),
            "lint": next(iter(lints), None),
            "others": tests[1:] + lints[1:],
        },
        "evidence": {
            "languages": analysis.languages,
            "frameworks": frameworks,
            "test_command": next((chain.source for chain in chains if chain.test), None),
            "test_files": analysis.tests.files,
            "agents": [agent.path for agent in analysis.agents],
            "covered": {key: a.covered_by for key, a in analysis.areas.items() if a.covered_by},
            "instructions": list(analysis.conventions.rules),
            "hot_spots": analysis.hot_spots,
        },
        "warnings": analysis.warnings,
    }
