"""Who is on the team, in which order, and why."""

from dataclasses import dataclass, replace

from openharness_daemon.builder.analysis.model import Analysis, counted, some
from openharness_daemon.builder.knowledge import LANGUAGES, PROFILES, SPECIALTIES, WORK, Specialty
from openharness_daemon.builder.planning.goal import FOCUSES, Goal, read_goal
from openharness_daemon.builder.planning.interview import Interview

SMALLEST, LARGEST = 3, 5
# A gap that scores less is too small a part of the project for an implementer of its own.
OWN_IMPLEMENTER_SCORE = 2.9
# Where the specialists know less of the code than this, the rest needs an owner of its own.
COVERED_SHARE = 0.4
DEFAULT_GOAL = "Everyday features and fixes"
# Two leave room for a planner, a tester and a reviewer.
MOST_IMPLEMENTERS = LARGEST - 3
GENERALISTS = ("core", "library", "performance")
# Any code can be slow or unsafe, so these need no sign in the project's files.
QUALITIES = ("performance", "security")


@dataclass
class PlannedTeammate:
    specialty: Specialty
    reason: str
    parallel: bool = False

    @property
    def phase(self) -> str:
        plans = self.specialty.profile in ("researcher", "architect", "designer")
        return "plan" if plans else "run"


def _ask_goal(analysis: Analysis, interview: Interview) -> Goal:
    gaps = [SPECIALTIES[gap.key].topic for gap in analysis.gaps]
    seen = f"The project lacks expertise in: {some(gaps)}." if gaps else "The files show no gap."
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
    gaps = {gap.key: gap for gap in analysis.gaps if gap.key in (*FOCUSES, "core")}
    gaps = {key: gap for key, gap in gaps.items() if key not in goal.spared}
    leading = (
        k for k, gap in gaps.items() if k != "security" and gap.score >= OWN_IMPLEMENTER_SCORE
    )
    default = _all_rounder(analysis, goal) if work in ("fix", "refactor") else next(leading, "core")
    if default == "database" and {"api", "frontend"} <= gaps.keys():
        default = "api"  # The team has room for two, and this one can also keep the database.
    if goal.areas or not set(gaps) - {default} or work == "docs":
        return interview.assume("focus", next(iter(goal.areas), default))
    choices = {key: f"{SPECIALTIES[key].title}: {gap.evidence[0]}" for key, gap in gaps.items()}
    return interview.ask(
        "focus",
        "The goal names no part of the project. The one that you choose gets the first specialist.",
        default,
        choices | {"core": choices.get("core", "No part more than another")},
    )


def _all_rounder(analysis: Analysis, goal: Goal) -> str:
    """Who works alone where the goal names no code: a specialist only for much of the project."""
    broad = (
        gap.key
        for gap in analysis.gaps
        if (gap.key == "library" or gap.share >= COVERED_SHARE)
        and gap.key not in ("database", "security", *goal.spared)
    )
    return next(broad, "core")


def _size(analysis: Analysis, goal: Goal) -> tuple[int, str]:
    needs = len({gap.key for gap in analysis.gaps} | set(goal.areas))
    points = {"medium": 1, "large": 2}.get(analysis.size, 0) + analysis.monorepo + needs // 2
    size = min(SMALLEST + (points + 1) // 2 * (points > 0), LARGEST)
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
        keys = self._changing() if WORK[self.work].changes_code else self._other()
        self.teammates = [self._teammate(key) for key in keys]
        self.implementers = [each for each in self.teammates if _implements(each.specialty.key)]

    def _changing(self) -> list[str]:
        """A team that changes code: at least one implementer, a tester and a reviewer."""
        keys = self._implementer_keys()
        work = self.work
        lead = "research" if work == "fix" or keys == ["performance"] else "architecture"
        if keys[0] == "frontend" and work == "feature" and len(keys) == 1:
            lead = "design"
        # Several implementers need their interfaces settled.
        needs_lead = len(keys) > 1 or lead != "architecture" or work == "refactor"
        needs_lead = needs_lead or not self.analysis.files
        room = max(self.size - len(keys) - 2, 1 if needs_lead else 0)
        chosen = list(dict.fromkeys([lead, "architecture", "research"]))[:room]
        planners = [key for key in ("research", "design", "architecture") if key in chosen]
        builders = sorted(keys, key=lambda key: key != "database")
        middle = ["testing", *builders] if self._ask_tests_first() else [*builders, "testing"]
        return [*planners, *middle, self._reviewer()]

    def _other(self) -> list[str]:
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
            and gap.key not in self.goal.spared
        ]
        keys = asked[:MOST_IMPLEMENTERS] or [_all_rounder(self.analysis, self.goal)]
        if self.work != "feature":
            return keys
        room = min(self.size - 2, MOST_IMPLEMENTERS) - len(keys)
        return keys + self._partners(keys, gaps)[: max(0, room)]

    def _partners(self, keys: list[str], gaps: list[str]) -> list[str]:
        """Further implementers for a team with room, the most needed first."""
        areas = self.analysis.areas
        partners = [key for key in gaps if key not in keys and key not in GENERALISTS]
        if self.goal.areas:  # only what belongs with the goal's areas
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
        reason = {
            "fix": "A fault is only known to be fixed once a test has shown it.",
            "refactor": "Only tests written beforehand show that the behaviour was kept.",
        }.get(work) or f"Little would catch a mistake today: {thin.evidence[0] if thin else ''}."
        return self.interview.ask("tests", reason, default) == "first"

    def _teammate(self, key: str) -> PlannedTeammate:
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
            places = some([directory.path for directory in main]) or "a new project"
            causes.append(f"no specialty accounts for the core code ({places})")
        if key == "testing" and not area and self.analysis.tests.files:
            tests = self.analysis.tests
            causes.append(f"keeps up {counted(tests.files, 'test files')} ({some(tests.globs)})")
        return PlannedTeammate(specialty, "; ".join(causes) or PROFILES[specialty.profile].reason)


def teammate_name(specialty: Specialty, language: str) -> str:
    """The generalist is named after the language that it writes."""
    known = LANGUAGES.get(language)
    if specialty.key == "core" and known and not known.supporting:
        prefix = language.lower().replace("++", "pp").replace("#", "sharp")
        return f"{prefix}-{specialty.name}"
    return specialty.name
