"""The interview. Planning asks a question when it needs the answer, and goes on with the default.

So each question is raised by the analysis or by an earlier answer, and its answer is used.
"""

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from openharness_agents import find_agent
from openharness_client.harness_results import Question
from openharness_daemon.builder.analysis.model import ROOT, Analysis, Toolchain, from_root
from openharness_daemon.builder.knowledge import LANGUAGES, QUESTIONS, WORK, mentions
from openharness_daemon.builder.planning.goal import FOCUSES
from openharness_daemon.errors import InvalidParams
from openharness_daemon.teams.manifest import SLUG, TEAMMATE_AGENTS

MIXED = "mixed"
NO_COMMAND = "none"
# This is longer than any goal that a person types, and short enough to stand in every prompt.
LONGEST_ANSWER = 10_000
LONGEST_SLUG = 60

# Each key maps to its allowed values. A key with none takes any text.
ANSWERS: dict[str, Collection[str]] = {
    key: row.get("choices", ()) for key, row in QUESTIONS.items()
}
ANSWERS |= {"work": WORK, "focus": (*FOCUSES, "core"), "agent": (*TEAMMATE_AGENTS, MIXED)}


class Interview:
    def __init__(self, answers: Mapping[str, str]) -> None:
        checked = dict(_checked(key, value) for key, value in answers.items())
        self.given = {key: checked[key] for key in ANSWERS if checked.get(key)}
        self.open: list[Question] = []
        self.settled = dict(self.given)
        """The answers in effect, defaults included."""

    def ask(
        self, key: str, reason: str, default: str, choices: dict[str, str] | None = None
    ) -> str:
        if key not in self.settled:
            meanings = choices or QUESTIONS[key].get("choices", {})
            self.open.append(
                Question(
                    key=key,
                    question=QUESTIONS[key]["text"],
                    reason=reason,
                    default=default,
                    choices=list(meanings),
                    meanings=meanings,
                )
            )
        return self.assume(key, default)

    def assume(self, key: str, default: str) -> str:
        """Takes the default without asking, unless the user has given an answer anyway."""
        return self.settled.setdefault(key, default)


def with_answers(analysis: Analysis, answers: Mapping[str, str]) -> Analysis:
    """The analysis with the user's answers applied, and with only the installed tools."""
    analysis = replace(analysis, toolchains=list(map(_installed, analysis.toolchains)))
    if not analysis.languages:
        stack = answers.get("stack", "")
        named = [name for name, known in LANGUAGES.items() if mentions(stack, known.words)]
        analysis = replace(analysis, languages=dict.fromkeys(named, 0))
    if answers.get("schema") == "no":
        chains = [replace(chain, generate="") for chain in analysis.toolchains]
        analysis = replace(analysis, toolchains=chains)
    command = answers.get("test-command", "")
    working = (from_root(c.directory, c.test) for c in analysis.toolchains if not c.obstacle)
    if command not in ("", NO_COMMAND, *working):
        at_root = [chain for chain in analysis.toolchains if chain.directory == ROOT][:1]
        first = at_root[0] if at_root else Toolchain(ROOT, "", "")
        others = [chain for chain in analysis.toolchains if chain is not first]
        analysis = replace(
            analysis, toolchains=[replace(first, test=command, one_test="", obstacle=""), *others]
        )
    return analysis


def _installed(chain: Toolchain) -> Toolchain:
    return replace(
        chain,
        lint=[command for command in chain.lint if command not in chain.not_installed],
        tools=[command for command in chain.tools if command not in chain.not_installed],
    )


def _checked(given_key: str, given: str) -> tuple[str, str]:
    key, value = given_key.strip().lower().replace("_", "-"), given.strip()
    if key not in ANSWERS:
        raise InvalidParams(f"no question has the key {key[:80]!r}; allowed: {', '.join(ANSWERS)}")
    if len(value) > LONGEST_ANSWER or "\0" in value:
        raise InvalidParams(f"{key}: at most {LONGEST_ANSWER:,} characters, and no NUL")
    if key == "slug" and not (re.fullmatch(SLUG, value) and len(value) <= LONGEST_SLUG):
        raise InvalidParams(f"slug: at most {LONGEST_SLUG} lower-case letters, digits and hyphens")
    if key == "test-command" and value.lower() == NO_COMMAND:
        return key, NO_COMMAND
    if not ANSWERS[key]:
        return key, value
    value = {"y": "yes", "true": "yes", "n": "no", "false": "no"}.get(value.lower(), value.lower())
    if key == "agent":
        with contextlib.suppress(ValueError):
            value = find_agent(value).name
    if value not in ANSWERS[key]:
        raise InvalidParams(f"{key}: {given[:80]!r} is not one of {', '.join(ANSWERS[key])}")
    return key, value
