"""The project's rules: what its instruction files say, and what its tools enforce."""

import re
from collections.abc import Iterator

from openharness_agents import AGENTS
from openharness_daemon.builder.analysis.documented import recommended_code
from openharness_daemon.builder.analysis.listing import Listing
from openharness_daemon.builder.analysis.model import Conventions, Package, abridged

# A variant such as NAME.local.md is one person's, and must not be quoted in a file to commit.
INSTRUCTION_FILES = tuple(
    path
    for agent in AGENTS.values()
    for path in agent.project_files
    if re.fullmatch(r"(.*/)?\w+\.md", path)
)
# A prompt quotes the firmest rules and points to the file for the rest.
MOST_RULES = 14
LONGEST_RULE = 320
SHORTEST_RULE_BYTES = 8
MOST_LEAD_INS = 4

# A list item's depth is its indentation. Headings and paragraphs rank above every item.
_HEADING, _PARAGRAPH = -2, -1
_LABEL = re.compile(r"\*\*[^*.!。]{1,24}\*\*|don['’]?ts?|do not|never|avoid", re.IGNORECASE)
# A heading with such a word reverses its items, so it must be quoted with them.
_QUALIFYING = re.compile(
    r"\b(?:never|not|don['’]?ts?|avoid|forbidden|prohibited|banned|bad|wrong|anti-?patterns?"
    r"|pitfalls?|mistakes?|deprecated)\b|❌|🚫|禁止|いけない|ないこと|避け|不要|금지",
    re.IGNORECASE,
)
_NOT_PROSE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|<!--.*?(?:-->|\Z)")
# A heading may be underlined. Under a sentence, such a line is meant as a divider.
_UNDERLINED = re.compile(r"(?m)(?:\A|(?<=\n\n))([^\s#*+>|-][^\n.。]*)\n(?:(={3,})|-{3,})[ \t]*$")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(?:\[.\]\s+)?")
_FIRM = re.compile(
    r"\b(?:always|never|must|do not|don['’]t|avoid|prefer|required|should)\b"
    r"|(?:^|[:.;] )\W*(?:use|keep|write|follow|put|name|no)\b(?!:)"
    r"|必ず|禁止|こと|しない|必须|不要|반드시|금지",
    re.IGNORECASE,
)
# The items under such a heading are rules, however they are worded.
_RULES_HEADING = re.compile(
    r"rules|conventions|style|guidelines|standards|規約|ルール|规范|규칙", re.IGNORECASE
)
_INTRODUCTION = re.compile(r"this (?:file|document|guide)\b|このファイル", re.IGNORECASE)
_COMMAND = re.compile(r"\./|[a-z.][\w./-]* \S")
_RUNNING = re.compile(r"\brun\b|実行", re.IGNORECASE)
_LINE_LENGTH = re.compile(
    r'(?m)^\W*(?:(?:max[-_])?line[-_]length|max_width|printWidth)"?\s*[=:]\s*(\d+)'
)
_STYLE_FILES = (
    *("ruff.toml", ".ruff.toml", "pyproject.toml", "rustfmt.toml", ".rustfmt.toml"),
    *(".prettierrc", ".prettierrc.json", ".flake8", "setup.cfg"),
)
_CONFIGURATION = re.compile(
    r"\.editorconfig|\.?prettier(rc|\.config).*|\.?eslint(rc|\.config).*|biome\.jsonc?|\.?rustfmt\.toml"
    r"|\.golangci\..*|\.?ruff\.toml|\.rubocop\.yml|\.clang-format|\.pre-commit-config\.yaml"
)


def read_instructions(listing: Listing) -> dict[str, str]:
    return {path: text for path in INSTRUCTION_FILES if (text := listing.text(path))}


def find_conventions(
    listing: Listing, packages: list[Package], instructions: dict[str, str]
) -> Conventions:
    conventions, seen = Conventions(tooling=list(_tooling(listing, packages))), set[str]()
    for path, text in instructions.items():
        rules = [rule for rule in dict.fromkeys(_rules(text)) if rule not in seen]
        seen.update(rules)
        kept = set(sorted(rules, key=lambda rule: not _FIRM.search(rule))[:MOST_RULES])
        conventions.rules[path] = [rule for rule in rules if rule in kept]
    return conventions


def _rules(markdown: str) -> Iterator[str]:
    """Each item or paragraph that is a rule, with the lead-ins above it, such as "Never:"."""
    heading, level, lists_rules = "", 0, False
    leads: list[tuple[int, str]] = []
    for depth, text in _blocks(markdown):
        if depth == _HEADING:
            leads = []
            new_level = len(text) - len(text.lstrip("#"))
            if not heading or new_level <= level:
                heading = _lead(text) if _QUALIFYING.search(text) else ""
                level = new_level
            lists_rules = bool(heading or _RULES_HEADING.search(text))
            continue
        leads = [(at, lead) for at, lead in leads if at < depth][-MOST_LEAD_INS:]
        if text.rstrip("*_").endswith((":", "：")) or _LABEL.fullmatch(text):
            leads.append((depth, _lead(text)))
            continue
        is_item = depth > _PARAGRAPH
        parts = [heading if is_item else "", *(lead for _, lead in leads), text]
        statement = ": ".join(filter(None, parts))
        if _can_be_quoted(statement) and (_FIRM.search(statement) or (lists_rules and is_item)):
            yield statement
        if is_item:
            leads.append((depth, _lead(text)))


def _can_be_quoted(statement: str) -> bool:
    """A teammate may run only what its prompt lists, so no quoted rule asks for a command."""
    if len(statement.encode()) < SHORTEST_RULE_BYTES or len(statement) > LONGEST_RULE:
        return False
    code = recommended_code(statement)
    asks_for_command = any(map(_COMMAND.match, code)) or (code and _RUNNING.search(statement))
    return not (asks_for_command or _INTRODUCTION.match(statement))


def _lead(text: str) -> str:
    """The text's last sentence, as a lead-in. It is cut at a length that no quoted rule exceeds."""
    return re.split(r"(?<=[.!?]) ", text.strip("#*_:：. "))[-1][:LONGEST_RULE]


def _blocks(markdown: str) -> Iterator[tuple[int, str]]:
    """Each heading, paragraph and list item, on one line and with its depth.

    Code and tables are left out.
    """
    prose = _NOT_PROSE.sub("\n", markdown)
    prose = _UNDERLINED.sub(lambda title: ("# " if title[2] else "## ") + title[1], prose)
    blocks: list[tuple[int, list[str]]] = [(_PARAGRAPH, [])]
    for line in prose.expandtabs(4).splitlines():
        if line.lstrip().startswith("#"):
            blocks += [(_HEADING, [line]), (_PARAGRAPH, [])]
        elif not line.strip() or line.lstrip().startswith(("|", "@", "---", "===")):
            blocks.append((_PARAGRAPH, []))
        elif bullet := _BULLET.match(line):
            blocks.append((len(line) - len(line.lstrip()), [line[bullet.end() :]]))
        else:
            blocks[-1][1].append(line)
    return ((depth, " ".join(" ".join(lines).split())) for depth, lines in blocks if lines)


def _tooling(listing: Listing, packages: list[Package]) -> Iterator[str]:
    top = [path for path in listing.paths if "/" not in path]
    if versions := list(dict.fromkeys(p.requires for p in packages[:4] if p.requires)):
        yield f"The project targets {' and '.join(versions)}; use nothing that needs a newer one."
    for name in _STYLE_FILES:
        if name in listing and (match := _LINE_LENGTH.search(listing.text(name))):
            yield f"Lines are at most {match[1]} characters (`{name}`)."
            break
    if re.search(r'(?m)^[^/\n]*"strict"\s*:\s*true', listing.text("tsconfig.json")):
        yield "TypeScript is in strict mode (`tsconfig.json`)."
    for package in packages[:4]:
        if checkers := sorted(package.tools & {"mypy", "pyright"}):
            yield f"Types are checked with {checkers[0]} (`{package.path}`), so annotate new code."
    if files := [f"`{path}`" for path in top if _CONFIGURATION.fullmatch(path)]:
        yield f"Style is set by {abridged(files, 5)}."
    for path in top:
        if path.lower() == "contributing.md":
            yield f"`{path}` has the rules for contributions."
    nested = [
        f"`{path}`" for path in listing.paths if "/" in path and path.endswith(INSTRUCTION_FILES)
    ]
    if nested:
        yield f"Some directories have rules of their own: {abridged(nested, 5)}."
