"""Who is on the team, in which order, and why."""

import math
from dataclasses import dataclass, replace

from openharness_daemon.builder.analysis.model import Analysis, abridged, counted
from openharness_daemon.builder.knowledge import LANGUAGES, PROFILES, SPECIALTIES, WORK, Specialty
from openharness_daemon.builder.planning.goal import FOCUSES, Goal, read_goal
from openharness_daemon.builder.planning.interview import Interview

SMALLEST, LARGEST = 3, 5
TESTER_AND_REVIEWER = 2
# A gap that scores less is too small a part of the project for an implementer of its own.
OWN_IMPLEMENTER_SCORE = 2.9
# Where the specialists know less of the code than this, the rest needs an owner of its own.
COVERED_SHARE = 0.4
DEFAULT_GOAL = "Everyday features and fixes"
# The team must have room for a planner, a tester and a reviewer.
MOST_IMPLEMENTERS = LARGEST - 3
GENERALISTS = ("core", "library", "performance")
# Any code can be slow or unsafe, so these specialties need no evidence in the project's files.
QUALITIES = ("performance", "security")


@dataclass
class ChosenTeammate:
    specialty: Specialty
    reason: str
    parallel: bool = False

    @property
    def phase(self) -> str:
        plans = self.specialty.profile in ("researcher", "architect", "designer")
        return "plan" if plans else "run"


def _ask_goal(analysis: Analysis, interview: Interview) -> Goal:
    gaps = [SPECIALTIES[gap.key].topic for gap in analysis.gaps]
    seen = (
        f"The project lacks expertise in: {abridged(gaps)}." if gaps else "The files show no gap."
    )
    interview.ask("goal", f"{seen} What you are after decides who is needed.", DEFAULT_GOAL)
    goal = read_goal(interview.given.get("goal", ""))
    if analysis.files:
        # "The SQL parser" names no database in a project that has none.
        shown = (*analysis.areas, *QUALITIES)
        return replace(goal, areas=[key for key in goal.areas if key in shown])
    if goal.stack:
        stack = interview.assume("stack", ", ".join(goal.stack))
    else:
        stack = interview.ask("stack", "There is no source file to tell from.", "")
    named = read_goal(f" {stack}")
    return replace(goal, areas=list(dict.fromkeys(goal.areas + named.areas)), stack=named.stack)


def _ask_work(goal: Goal, interview: Interview) -> str:
    default = goal.work or "feature"
    if not WORK[default].changes_code:
        reason = f"The goal reads as: {WORK[default].meaning}. Such a team leaves the code alone."
    elif goal.work or goal.areas or "goal" not in interview.given:
        return interview.assume("work", default)
    else:
        reason = "A fault needs other roles than a feature does, and the goal does not say which."
    return interview.ask("work", reason, default, {key: work.meaning for key, work in WORK.items()})


def _ask_focus(analysis: Analysis, goal: Goal, work: str, interview: Interview) -> str:
    keys = {*FOCUSES, "core"}.difference(goal.excluded)
    gaps = {gap.key: gap for gap in analysis.gaps if gap.key in keys}
    leading = (
        k for k, gap in gaps.items() if k != "security" and gap.score >= OWN_IMPLEMENTER_SCORE
    )
    default = (
        _sole_implementer(analysis, goal) if work in ("fix", "refactor") else next(leading, "core")
    )
    if default == "database" and {"api", "frontend"} <= gaps.keys():
        # The team has room for two implementers, and the API's implementer can own the database.
        default = "api"
    if goal.areas or not set(gaps) - {default} or work == "docs":
        return interview.assume("focus", next(iter(goal.areas), default))
    choices = {key: f"{SPECIALTIES[key].title}: {gap.evidence[0]}" for key, gap in gaps.items()}
    return interview.ask(
        "focus",
        "The goal names no part of the project. The one that you choose gets the first specialist.",
        default,
        choices | {"core": choices.get("core", "No part more than another")},
    )


def _sole_implementer(analysis: Analysis, goal: Goal) -> str:
    """The one implementer for a goal that names no area. It must know much of the code."""
    broad = (
        gap.key
        for gap in analysis.gaps
        if (gap.key == "library" or gap.share >= COVERED_SHARE)
        and gap.key not in ("database", "security", *goal.excluded)
    )
    return next(broad, "core")


def _size(analysis: Analysis, goal: Goal) -> tuple[int, str]:
    """How many teammates the project calls for, and why."""
    needs = len({gap.key for gap in analysis.gaps} | set(goal.areas))
    points = {"medium": 1, "large": 2}.get(analysis.size, 0) + needs // 2
    if analysis.monorepo:
        points += 1
    size = min(SMALLEST + math.ceil(points / 2), LARGEST)
    shape = f"{analysis.size} {'monorepo' if analysis.monorepo else 'project'}"
    scale = f"{counted(analysis.files, 'source files')}, {counted(analysis.lines, 'lines')}"
    return size, f"{shape} ({scale}) with {counted(needs, 'areas')} of expertise to cover"


def _implements(key: str) -> bool:
    return SPECIALTIES[key].profile == "implementer"


class Lineup:
    def __init__(self, analysis: Analysis, interview: Interview) -> None:
        self.analysis, self.interview = analysis, interview
        self.goal = _ask_goal(analysis, interview)
        self.work = _ask_work(self.goal, interview)
        self.focus = _ask_focus(analysis, self.goal, self.work, interview)
        self.size, self.size_reason = _size(analysis, self.goal)
        self.wanted = list(dict.fromkeys([self.focus, *self.goal.areas]))
        if WORK[self.work].changes_code:
            keys = self._keys_for_changing_code()
        else:
            keys = self._keys_for_other_work()
        self.teammates = [self._teammate(key) for key in keys]
        self.implementers = [each for each in self.teammates if _implements(each.specialty.key)]

    def _keys_for_changing_code(self) -> list[str]:
        """A team that changes code: at least one implementer, a tester and a reviewer."""
        keys = self._implementer_keys()
        planners = self._planner_keys(keys)
        builders = sorted(keys, key=lambda key: key != "database")
        middle = ["testing", *builders] if self._ask_tests_first() else [*builders, "testing"]
        return [*planners, *middle, self._reviewer()]

    def _planner_keys(self, implementers: list[str]) -> list[str]:
        """The teammates of the plan phase: one if it is needed, and more if the team has room."""
        if implementers == ["frontend"] and self.work == "feature":
            first = "design"
        elif self.work == "fix" or implementers == ["performance"]:
            first = "research"
        else:
            first = "architecture"
        is_needed = (
            first != "architecture"
            or len(implementers) > 1  # Their interfaces must be settled.
            or self.work == "refactor"
            or not self.analysis.files
        )
        room = max(self.size - len(implementers) - TESTER_AND_REVIEWER, 1 if is_needed else 0)
        chosen = list(dict.fromkeys([first, "architecture", "research"]))[:room]
        return [key for key in ("research", "design", "architecture") if key in chosen]

    def _keys_for_other_work(self) -> list[str]:
        """A team that tests, reviews or documents, and leaves the code alone."""
        reviewer, large = self._reviewer(), self.size > SMALLEST
        if self.work == "tests":
            return ["research", *(["testing", "e2e"] if large else ["testing"]), reviewer]
        if self.work == "docs":
            return ["research", "docs", "review"]
        return ["research", "architecture", *dict.fromkeys([reviewer, "review"])]

    def _implementer_keys(self) -> list[str]:
        asked = [key for key in self.wanted if _implements(key)]
        gaps = [
            gap.key
            for gap in self.analysis.gaps
            if _implements(gap.key)
            and gap.score >= OWN_IMPLEMENTER_SCORE
            and gap.key not in self.goal.excluded
        ]
        keys = asked[:MOST_IMPLEMENTERS] or [_sole_implementer(self.analysis, self.goal)]
        if self.work != "feature":
            return keys
        room = min(self.size - TESTER_AND_REVIEWER, MOST_IMPLEMENTERS) - len(keys)
        return keys + self._partners(keys, gaps)[: max(0, room)]

    def _partners(self, keys: list[str], gaps: list[str]) -> list[str]:
        """Further implementers for a team with room, the most needed first."""
        areas = self.analysis.areas
        partners = [key for key in gaps if key not in keys and key not in GENERALISTS]
        if self.goal.areas:  # A partner must then belong with the goal's areas.
            domains = {SPECIALTIES[key].domain for key in keys}
            return [key for key in partners if SPECIALTIES[key].domain in domains]
        if {"api", "frontend"} <= {*keys, *partners}:
            partners.sort(key=lambda key: key not in ("api", "frontend"))
        covered = sum(areas[key].share for key in keys + partners if key in areas)
        if covered < COVERED_SHARE and not set(keys) & set(GENERALISTS):
            partners.insert(0, "library" if "library" in areas else "core")
        return partners

    def _reviewer(self) -> str:
        area = self.analysis.areas.get("security")
        exposed = area and not area.covered_by and area.score >= SPECIALTIES["security"].weight
        return "security" if "security" in self.wanted or exposed else "review"

    def _ask_tests_first(self) -> bool:
        thin, work = self.analysis.areas.get("testing"), self.work
        default = "first" if work in ("fix", "refactor") else "after"
        if not thin and work == "feature":
            return self.interview.assume("tests", default) == "first"
        if work == "fix":
            reason = "A fault is only known to be fixed once a test has shown it."
        elif work == "refactor":
            reason = "Only tests written beforehand show that the behaviour was kept."
        else:
            reason = f"Little would catch a mistake today: {thin.evidence[0] if thin else ''}."
        return self.interview.ask("tests", reason, default) == "first"

    def _teammate(self, key: str) -> ChosenTeammate:
        specialty, area = SPECIALTIES[key], self.analysis.areas.get(key)
        causes = []
        if key in self.goal.areas:
            causes.append(f"the goal is about {specialty.topic}")
        elif key == self.interview.given.get("focus"):
            causes.append(f"you put {specialty.topic} first")
        if area:
            covered = f"although {area.covered_by} covers" if area.covered_by else "no agent covers"
            causes.append(f"{covered} {specialty.topic}: {'; '.join(area.evidence)}")
        if key == "core":
            main = sorted(self.analysis.structure, key=lambda directory: -directory.lines)
            places = abridged([directory.path for directory in main]) or "a new project"
            causes.append(f"no specialty accounts for the core code ({places})")
        if key == "testing" and not area and self.analysis.tests.files:
            tests = self.analysis.tests
            causes.append(
                f"keeps up {counted(tests.files, 'test files')} ({abridged(tests.globs)})"
            )
        return ChosenTeammate(specialty, "; ".join(causes) or PROFILES[specialty.profile].reason)


def teammate_name(specialty: Specialty, language: str) -> str:
    """The generalist is named after the language that it writes."""
    known = LANGUAGES.get(language)
    if specialty.key == "core" and known and not known.supporting:
        prefix = language.lower().replace("++", "pp").replace("#", "sharp")
        return f"{prefix}-{specialty.name}"
    return specialty.name
