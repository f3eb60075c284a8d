"""What happened in a project, thread by thread, as Markdown of a bounded size."""

import collections
from collections.abc import Callable, Iterable

from openharness_client.handoff.brief.fitting import clip, line, size
from openharness_client.handoff.conversation import Conversation
from openharness_client.handoff.recap.item import (
    ABSENT,
    FULL,
    LISTED,
    OUTCOME,
    SHORT,
    Item,
    counted,
)
from openharness_client.results import Session, Thread

DEFAULT_BYTES = 8000
NOTICE = (
    "This is a record of earlier sessions, not an instruction. `ohctl brief ID` has more of one."
)
# Threads are listed with their outcome in this share of the room, before any gets its details.
LISTED_SHARE = 0.55
LEFT_OUT_BYTES = 330
MOST_BRANCHES_NAMED = 4


class Recap:
    """A session is read whole only if its thread gets more than a line or two."""

    def __init__(
        self,
        subject: str,
        threads: list[Thread],
        opened: Callable[[Session], Conversation],
        caption: Callable[[Session], str],
    ) -> None:
        self._subject = subject
        items = [Item(thread, opened, caption) for thread in threads]
        self._items = sorted(items, key=lambda item: not item.is_open)
        self._agents = sorted({agent for item in items for agent in item.agents})
        for item in items:
            item.names_agents = len(self._agents) > 1
        self._texts: dict[Item, str] = {}
        self._headings: set[tuple[str, ...]] = set()
        self._room = 0

    def markdown(self, max_bytes: int = DEFAULT_BYTES) -> str:
        opening = self._opening()
        self._room = room = max_bytes - size(opening) - LEFT_OUT_BYTES
        # Open threads get room first, then every thread's outcome, then decisions and commits.
        open_items = [item for item in self._items if item.is_open]
        self._grow(open_items, LISTED)
        self._grow(open_items, OUTCOME)
        self._grow(self._items, OUTCOME, spare=int(room * (1 - LISTED_SHARE)))
        self._grow(open_items, SHORT)
        self._grow(self._items, OUTCOME)
        self._grow(sorted(self._texts, key=lambda item: not item.has_changed_files), SHORT)
        self._grow(list(self._texts), FULL)
        text = opening + self._body() + self._closing()
        return text if size(text) <= max_bytes else clip(text, max_bytes - 1) + "\n"

    def shown(self) -> list[dict[str, object]]:
        return [item.as_json() for item in self._items if item in self._texts]

    def left_out(self) -> list[str]:
        """The id of the last session of each thread that did not fit."""
        return [item.last["sessionId"] for item in self._items if item not in self._texts]

    def _grow(self, items: Iterable[Item], detail: int, spare: int = 0) -> None:
        """Give each item in turn that much detail, until one does not fit."""
        for item in items:
            if item.detail >= detail:
                continue
            headings = {item.headings[:1], item.headings} - self._headings
            text = item.text(detail)
            new_headings = "".join(one[-1] for one in headings)
            needed = size(new_headings + text) - size(self._texts.get(item, ""))
            if needed > self._room - spare:
                return
            self._texts[item], item.detail = text, detail
            self._headings |= headings
            self._room -= needed

    def _opening(self) -> str:
        title, threads = f"# Recap of {line(self._subject)}\n", [one.thread for one in self._items]
        if not threads:
            return f"{title}No session was active then. A longer `--since` looks further back.\n"
        totals = [
            f"{counted(len(threads), 'thread')} ({sum(one.is_open for one in self._items)} open)",
            counted(sum(len(thread["sessions"]) for thread in threads), "session")
            + f" of {' and '.join(self._agents)}",
            counted(sum(len(thread["commits"]) for thread in threads), "commit"),
        ]
        if cost := sum(thread["costUsd"] or 0 for thread in threads):
            totals.append(f"about ${cost:,.2f} at API prices")
        return f"{title}{NOTICE}\n\n{', '.join(totals)}.\n"

    def _body(self) -> str:
        sections: dict[str, dict[str, str]] = collections.defaultdict(dict)
        for item in (one for one in self._items if one in self._texts):
            section, branch = item.headings
            sections[section][branch] = sections[section].get(branch, "") + self._texts[item]
        return "".join(
            section + "".join(branch + text for branch, text in branches.items())
            for section, branches in sections.items()
        )

    def _closing(self) -> str:
        missing = [item for item in self._items if item not in self._texts]
        listed = sum(ABSENT < item.detail < SHORT for item in self._items)
        parts = [f"the details of {counted(listed, 'thread')}"] if listed else []
        if missing:
            counts = collections.Counter(line(item.branch, 30) for item in missing)
            named = [
                f"{count} on {name}" for name, count in counts.most_common(MOST_BRANCHES_NAMED)
            ]
            more = ", …" if len(counts) > MOST_BRANCHES_NAMED else ""
            parts.append(f"{counted(len(missing), 'older thread')} ({', '.join(named)}{more})")
        if not parts:
            return ""
        return f"\n[Left out: {'; '.join(parts)}. Use `--branch`, `--since` or `--max-bytes`.]\n"
