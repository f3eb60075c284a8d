"""A teammate's prompt: this project, its own part in it, and what it hands on."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from openharness_daemon.builder.analysis.model import (
    ROOT,
    Analysis,
    Directory,
    abridged,
    counted,
    from_root,
)
from openharness_daemon.builder.knowledge import LANGUAGES, PROFILES, SPECIALTIES, WORK, Specialty
from openharness_daemon.builder.planning.access import default_owner, directories_of, toolchains_for
from openharness_daemon.builder.planning.lineup import DEFAULT_GOAL
from openharness_daemon.teams.approval_text import one_line
from openharness_daemon.teams.manifest import Teammate

# The prompt does not mention a language that has a smaller share of the code than this.
NOTABLE_SHARE = 0.03

_LIMITS = {
    ("schema", "no"): "The database schema is fixed: no migration and no change that needs one. "
    "If the task cannot be done without, say so in your report.",
    ("compatibility", "keep"): "Code that uses this package must keep working: add or deprecate, "
    "and never remove, rename or change the meaning of anything public.",
    ("compatibility", "break"): "Breaking changes to the public interface are allowed. "
    "Each must be listed, with what a user has to change.",
}


@dataclass(eq=False)
class ProfiledTeammate:
    """A teammate of the manifest, with what the Builder knows about its role."""

    spec: Teammate
    specialty: Specialty
    phase: str

    @property
    def edits(self) -> bool:
        writes = self.spec.writes
        return PROFILES[self.specialty.profile].edits if writes is None else bool(writes)


def code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{text}{fence}" if fence == "`" else f"{fence} {text} {fence}"


def _codes(texts: Iterable[str], most: int = 12) -> str:
    return abridged([code(text) for text in texts], most)


def _names(teammates: list[ProfiledTeammate]) -> str:
    return _listed([teammate.spec.name for teammate in teammates])


def _listed(words: list[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _inside(outer: ProfiledTeammate, inner: ProfiledTeammate) -> list[str]:
    """The globs of `inner` that lie within a directory that `outer` writes."""
    theirs = outer.spec.writes or []
    folders = tuple(glob.removesuffix("**") for glob in theirs if glob.endswith("/**"))
    return [g for g in inner.spec.writes or [] if g.startswith(folders) and g not in theirs]


class Prompt:
    def __init__(
        self,
        teammate: ProfiledTeammate,
        team: list[ProfiledTeammate],
        analysis: Analysis,
        answers: Mapping[str, str],
    ) -> None:
        self.teammate, self.team, self.analysis, self.answers = teammate, team, analysis, answers
        self.specialty = teammate.specialty
        self.profile = teammate.specialty.profile
        self.implementers = [
            teammate for teammate in team if teammate.specialty.profile == "implementer"
        ]
        self.testers = [teammate for teammate in team if teammate.specialty.profile == "tester"]

    def text(self) -> str:
        sections = {
            "The project": self._project(),
            "Your part": self._part(),
            "How to work": self._method(),
            "Checks": self._checks(),
            "Conventions": self._conventions(),
            "Hand-over": self._hand_over(),
        }
        lines = list(self._opening())
        for title, section in sections.items():
            if body := list(section):
                lines += ["", f"## {title}", "", *body]
        return "\n".join(map(one_line, lines))

    def _opening(self) -> Iterator[str]:
        role = " ".join(self.teammate.spec.role.split()).rstrip(".")
        yield f"You are {self.teammate.spec.name}, on a team that works on {self.analysis.name}."
        yield f"Your role: {role}."
        if (goal := self.answers.get("goal")) and goal != DEFAULT_GOAL:
            yield from ("", "The team was set up for this goal. Each job brings its own task.", "")
            yield from (f"> {line}" for line in goal.splitlines())

    def _project(self) -> Iterator[str]:
        analysis = self.analysis
        if not analysis.files:
            stack = " ".join(self.answers.get("stack", "").split())
            yield "There was no source code when this was written, so look at what exists now."
            yield f"The stack is to be: {stack}." if stack else "The task decides the stack."
            return
        if analysis.description:
            yield f"{analysis.description}."
        languages = [
            name
            for name, lines in analysis.languages.items()
            if name == analysis.language or lines >= analysis.lines * NOTABLE_SHARE
        ]
        frameworks = [use.framework.name for use in analysis.frameworks]
        yield f"Written in {_listed(languages[:3])}" + (
            f", with {abridged(frameworks, 12)}." if frameworks else "."
        )
        if analysis.monorepo:
            yield f"It has several packages: {_codes(analysis.package_directories, 8)}."
        yield from ("", "The main directories, with their largest files:", "")
        yield from map(self._directory, analysis.structure)
        if analysis.generated:
            yield from ("", f"Generated, so never edited by hand: {_codes(analysis.generated, 6)}.")

    def _directory(self, directory: Directory) -> str:
        is_root = directory.path == ROOT
        place = "The top directory" if is_root else code(f"{directory.path}/")
        if not directory.whole and not is_root:
            place += " itself"
        files = _codes(path.removeprefix(f"{directory.path}/") for path in directory.largest)
        about = f"{directory.about}. " if directory.about else ""
        is_primary = directory.language == self.analysis.language
        size = counted(directory.files, "files" if is_primary else f"{directory.language} files")
        return f"- {place} ({size}): {about}{files}"

    def _part(self) -> Iterator[str]:
        writes = self.teammate.spec.writes
        if not self.teammate.edits:
            yield "- You change no file. Your report is your whole result."
        elif writes:
            yield f"- You may change {_codes(writes, 30)}."
        if self.profile == "implementer":
            yield from self._boundaries()
        if self.profile == "tester":
            yield from self._test_layout()
        for key in self._areas():
            area, title = self.analysis.areas.get(key), SPECIALTIES[key].title
            if area and area.places:
                line = f"- {title}: {_codes(area.places)}."
                if self.teammate.edits and area.examples not in ([], area.places):
                    line += f" Read {_codes(area.examples)} for the pattern."
                yield line
            if area and area.covered_by:
                yield f"- {title} has the project's own guidance in {code(area.covered_by)}."
        for (key, value), limit in _LIMITS.items():
            if self.answers.get(key) == value and self.profile not in ("tester", "researcher"):
                yield f"- {limit}"

    def _boundaries(self) -> Iterator[str]:
        others = [teammate for teammate in self.implementers if teammate is not self.teammate]
        rest_owner = default_owner([teammate.specialty.key for teammate in self.implementers])
        if others and self.specialty.key == rest_owner:
            for other in others:
                theirs = other.spec.writes
                part = _codes(theirs) if theirs else other.specialty.title
                if own := _inside(other, self.teammate):
                    part += f", except {_codes(own)}"
                yield f"- Leave to {other.spec.name}: {part}."
            yield "- Whatever else the task needs in the code is yours, dependencies included."
        elif not others and self.specialty.key != "docs":
            yield "- You are the only implementer, so all the code that the task needs is yours."
        elif others:
            owner = next(
                teammate.spec.name for teammate in others if teammate.specialty.key == rest_owner
            )
            for other in others:
                if inner := _inside(self.teammate, other):
                    yield f"- Leave to {other.spec.name}: {_codes(inner)}."
            yield f"- The rest is {owner}'s. If you need a change there, put it in your report."
        if self.testers and self.specialty.key != "docs":
            if self._is_earlier(self.testers[0]):
                yield f"- The tests from {_names(self.testers)} are your target. Do not edit them."
            else:
                yield f"- New tests come from {_names(self.testers)}. Keep the others passing."

    def _test_layout(self) -> Iterator[str]:
        tests = self.analysis.tests
        if not tests.files:
            yield "- The project has no tests yet. Use its language's usual runner and layout."
        if tests.examples:
            yield f"- Name and build new tests like {_codes(tests.examples)}."
        if tests.inline:
            yield "- In a source file, touch only its `#[cfg(test)]` module."
        if tests.helpers:
            yield f"- Reuse the helpers in {_codes(tests.helpers)}."
        if tests.files and tests.untested:
            yield f"- No test is named after {_codes(tests.untested, 4)}, so expect gaps there."
        if self.implementers and not self._is_earlier(self.implementers[0]):
            if self.answers.get("work") == "refactor":
                yield "- You go first. Pin down today's behaviour with tests that pass now."
            else:
                yield (
                    "- You go first. Write tests that fail now, and check that each fails for "
                    "the reason that the task describes."
                )
        else:
            yield "- Change tests only, not the code under test."

    def _areas(self) -> list[str]:
        """The specialties whose knowledge this teammate needs."""
        keys = [self.specialty.key]
        if self.profile == "implementer":
            staffed = [teammate.specialty.key for teammate in self.implementers]
            if self.specialty.key == default_owner(staffed) and self.specialty.key != "docs":
                keys += [key for key in self.analysis.areas if key not in staffed]
        elif self.profile == "designer":
            keys.append("frontend")
        elif self.profile != "tester":
            keys += [teammate.specialty.key for teammate in self.implementers]
            keys += self.analysis.areas
        if self.answers.get("focus") in SPECIALTIES and not self.implementers:
            keys.append(self.answers["focus"])
        return list(dict.fromkeys(keys))

    def _method(self) -> Iterator[str]:
        steps = list(PROFILES[self.profile].method)
        if work := WORK.get(self.answers.get("work", "")):
            steps.append(work.advice.get(self.profile, ""))
        if self.profile == "reviewer" and self.implementers and self.analysis.in_git:
            steps.append("Review the diff that a job gives you, with the code around it.")
        focus = SPECIALTIES.get(self.answers.get("focus", ""))
        if focus and len(self.implementers) != 1 and self.specialty.key != "security":
            steps.append(f"Where concerns conflict, put this first: {focus.topic}.")
        steps += self.specialty.advice
        if self.profile == "reviewer":
            steps += [SPECIALTIES[key].review for key in self._areas()[1:]]
        if self.profile == "tester":
            keys = [teammate.specialty.key for teammate in self.implementers] or self.analysis.areas
            steps += [SPECIALTIES[key].test for key in keys]
        if self.profile == "architect" and self.analysis.monorepo:
            steps.append(
                "Name each package that the change touches, and add no cycle between them."
            )
        if self.profile == "implementer" and "library" in self._areas():
            steps += SPECIALTIES["library"].advice
        steps += self._stack_advice()
        if self.answers.get("schema") == "no" and self.profile == "implementer":
            steps = [step for step in steps if not re.search(r"\bmigration\b", step)]
        return (f"- {step}" for step in dict.fromkeys(steps) if step)

    def _stack_advice(self) -> Iterator[str]:
        works_on_code = self.profile in ("implementer", "tester", "reviewer")
        if not works_on_code or self.specialty.key == "docs":
            return
        languages = [LANGUAGES[name] for name in self._languages()]
        areas = ["testing", "e2e"] if self.profile == "tester" else [*self._areas(), ""]
        if self.profile != "tester" and "testing" in areas:
            areas.remove("testing")
        ecosystems = {language.ecosystem for language in languages}
        for use in self.analysis.frameworks:
            known = use.framework
            in_use = use.files or not known.marker
            if known.area in areas and in_use and (known.area or known.ecosystem in ecosystems):
                yield known.advice
        for language in languages:
            yield language.test_advice if self.profile == "tester" else language.advice

    def _directories(self) -> list[Directory]:
        """The directories that the teammate owns, if it is an implementer."""
        writes = self.teammate.spec.writes if self.profile == "implementer" else None
        others = [teammate.spec.writes or [] for teammate in self.implementers]
        return directories_of(self.analysis, writes or [], others)

    def _languages(self) -> list[str]:
        directories = self._directories() or self.analysis.structure
        floor = sum(directory.lines for directory in directories) * NOTABLE_SHARE
        names = [directory.language for directory in directories if directory.lines >= floor]
        return list(dict.fromkeys(names)) or list(self.analysis.languages)[:1]

    def _checks(self) -> Iterator[str]:
        allow = self.teammate.spec.allow
        runs = bool(allow) or "Bash" in PROFILES[self.profile].tools
        chains = toolchains_for(self.analysis, self._directories())
        for chain in chains:
            if chain.test:
                one = f"; one test: {code(chain.one_test)}" if chain.one_test and runs else ""
                yield f"- Tests: {code(from_root(chain.directory, chain.test))}{one}"
            if chain.lint and runs and self.profile != "researcher":
                yield f"- Lint: {_codes(from_root(chain.directory, line) for line in chain.lint)}"
            if chain.tools and runs and self.teammate.edits:
                yield f"- Also: {_codes(from_root(chain.directory, line) for line in chain.tools)}"
            if chain.generate in allow:
                generate = code(from_root(chain.directory, chain.generate))
                yield f"- After a change to the schema: {generate}"
        if not runs:
            yield "- You run nothing yourself. Say in your report what the tests must show."
            return
        if not any(chain.test for chain in chains):
            yield "- No test command is known. Say in your report how the work should be checked."
        if self.teammate.edits:
            yield (
                "- A job also runs the tests and their configuration as they were before it. If "
                "the task makes an existing test wrong, say so in your report."
            )
        yield (
            "- In a job nobody can grant a permission, so run commands as written here. If one is "
            "refused or cannot run, say so. Report a check as passed only if you saw it pass."
        )

    def _conventions(self) -> Iterator[str]:
        conventions = self.analysis.conventions
        yield from (f"- {line}" for line in conventions.tooling)
        for path, rules in conventions.rules.items():
            intro = f"- Read {code(path)} first. It overrides the advice above, but not the checks."
            yield f"{intro} Among its rules:" if rules else intro
            yield from (f"  - {rule}" for rule in rules)
        if self.teammate.edits and self.analysis.in_git:
            yield "- Leave your changes uncommitted, and do not switch branches or stash."

    def _is_earlier(self, other: ProfiledTeammate) -> bool:
        return self.team.index(other) < self.team.index(self.teammate)

    def _wave(self) -> list[ProfiledTeammate]:
        """This teammate and those that run at the same time."""
        # Neighbours in a phase share a key if they run in parallel. Any other is its own key.
        runs = groupby(self.team, key=lambda each: each.phase if each.spec.isolation else each)
        waves = [list(teammates) for _, teammates in runs]
        return next(wave for wave in waves if self.teammate in wave)

    def _hand_over(self) -> Iterator[str]:
        wave = self._wave()
        start = self.team.index(wave[0])
        before, after = self.team[:start], self.team[start + len(wave) :]
        if before:
            reports = "reports" if len(before) > 1 else "report"
            yield f"- You start from the {reports} of {_names(before)}."
        if beside := [teammate for teammate in wave if teammate is not self.teammate]:
            yield (
                f"- At the same time as you: {_names(beside)}, whose changes you may not see. Keep "
                "exactly to the planned interfaces, and write no stand-in for their part."
            )
        if self.profile in ("architect", "designer"):
            for teammate in filter(lambda teammate: teammate.edits, after):
                writes = teammate.spec.writes
                part = f", in {_codes(writes, 6)}" if writes else ""
                yield f"- Plan for {teammate.spec.name}: {teammate.specialty.topic}{part}."
        extra = f"; also {self.specialty.report}" if self.specialty.report else ""
        see = "sees" if len(after) == 1 else "see"
        reader = f"{_names(after)}, who {see} nothing else of your session" if after else "the user"
        yield f"- End with a report for {reader}. Give {PROFILES[self.profile].report}{extra}."
        yield f"- Its last line is {self._verdicts(before)}"

    def _verdicts(self, before: list[ProfiledTeammate]) -> str:
        """`changes` starts a fix round, so only a teammate that judges others may say it."""
        judges = self.profile == "reviewer" or (self.profile == "tester" and self.implementers)
        if judges and any(teammate.edits for teammate in before):
            return (
                "`VERDICT: done` if the work can stay as it is, or else `VERDICT: changes`, which "
                "sends your report back to those who wrote it."
            )
        return (
            "`VERDICT: done` once your own part is done, whatever faults you found, or "
            "`VERDICT: blocked` if you could not do it."
        )
