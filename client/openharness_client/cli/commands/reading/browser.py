"""The screen of `ohctl browse`. Nothing else imports Textual."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import DataTable, Footer, Input, OptionList, Static, TextArea
from textual.widgets.option_list import Option

from openharness_agents import AGENTS
from openharness_client import Client, InvalidParams, OpenHarnessError
from openharness_client.cli import tables
from openharness_client.cli.commands.reading import opening, page
from openharness_client.cli.output import relative_time, sanitized, tilde
from openharness_client.handoff import transcript
from openharness_client.handoff.brief import Brief
from openharness_client.handoff.brief.header import READ_MORE
from openharness_client.results import Session

MOST_SESSIONS = 1000
MOST_TURNS = 40
REFRESH_SECONDS = 2.0
# Holding an arrow key down must not read every session on the way.
PREVIEW_DELAY_SECONDS = 0.1
# A question is asked once the typing pauses.
RECALL_DELAY_SECONDS = 0.25
COLUMNS = {"AGENT": 11, "UPDATED": 8, "STATE": 11, "PROJECT": 14, "TITLE": 200}


class Browser(App[list[str]]):
    """`run` returns the `ohctl` command that the user chose, if any."""

    TITLE = "ohctl browse"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    DataTable { height: 2fr; overflow-x: hidden; }
    VerticalScroll { height: 4fr; border-top: solid $primary; padding: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "show", "Show", priority=True),
        Binding("ctrl+r", "resume", "Resume"),
        Binding("ctrl+t", "handoff", "Hand off to…"),
        Binding("pagedown", "scroll(1)", "Scroll brief", key_display="PgDn"),
        Binding("pageup", "scroll(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("escape", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, filters: dict[str, Any]) -> None:
        super().__init__()
        self._query = filters
        self._sessions: list[Session] = []
        self._shown: list[Session] = []
        self._recalled: list[Session] = []
        """The sessions that `recall` finds for what was typed, best first."""
        self._captions: dict[str, str] = {}
        self._projects: dict[str, str] = {}
        self._reasons: dict[str, str] = {}
        """Why a session is in the inbox, by its path."""
        self._previewed: Session | None = None
        self._filter = Input(placeholder="Type to filter, or ask a question", compact=True)
        self._table: DataTable[Text] = DataTable(cursor_type="row")
        self._preview = Static("Loading…", markup=False)
        self._pane = VerticalScroll(self._preview, can_focus=False)
        self._table.can_focus = False

    @property
    def chosen(self) -> Session | None:
        return self._shown[self._table.cursor_row] if self._shown else None

    def compose(self) -> ComposeResult:
        yield from (self._filter, self._table, self._pane, Footer())

    def on_mount(self) -> None:
        for heading, width in COLUMNS.items():
            self._table.add_column(heading, width=width)
        self._keep_fresh()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "quit" or len(self.screen_stack) == 1

    def action_move(self, rows: int) -> None:
        self._table.move_cursor(row=max(0, self._table.cursor_row + rows))

    def action_scroll(self, pages: int) -> None:
        self._pane.scroll_relative(y=pages * (self._pane.size.height - 1), animate=False)

    async def action_show(self) -> None:
        if self.chosen:
            self.push_screen(ConversationScreen(await _read(_transcript, self.chosen)))

    def action_resume(self) -> None:
        if self.chosen:
            self.exit(["resume", *self._arguments_for(self.chosen)])

    def action_handoff(self) -> None:
        def hand_to(agent: str | None) -> None:
            if agent and session:
                self.exit(["handoff", "--to", agent, *self._arguments_for(session)])

        if session := self.chosen:
            self.push_screen(AgentChoice(), hand_to)

    def _arguments_for(self, session: Session) -> list[str]:
        """`--project` supplies the directory where the agent recorded only a hash of it."""
        return [session["sessionId"], f"--project={session['cwd'] or '.'}"]

    @work
    async def _keep_fresh(self) -> None:
        while True:
            try:
                sessions, reasons = await asyncio.to_thread(self._fetch)
            except OpenHarnessError as error:
                self.notify(sanitized(str(error)), markup=False, timeout=REFRESH_SECONDS)
            else:
                if (sessions, reasons) != (self._sessions, self._reasons) or not sessions:
                    self._sessions, self._reasons = sessions, reasons
                    self._fill()
            await asyncio.sleep(REFRESH_SECONDS)

    def _fetch(self) -> tuple[list[Session], dict[str, str]]:
        """Captions cost a read of each file, so they are asked for only when one is missing."""
        with Client(start=False) as client:
            sessions = client.sessions.list(**self._query, limit=MOST_SESSIONS)
            new = [n for n, one in enumerate(sessions, 1) if one["path"] not in self._captions]
            if new:
                self._describe(client.sessions.list(**self._query, limit=new[-1], display=True))
            inbox = reversed(client.inbox.list(project=self._query.get("project")))
        return sessions, {row["session"]["path"]: row["reason"] for row in inbox if row["session"]}

    @on(Input.Changed)
    @work(exclusive=True, group="recall")
    async def _ask(self) -> None:
        self._recalled = []
        self._fill()
        await asyncio.sleep(RECALL_DELAY_SECONDS)
        try:
            self._recalled = await asyncio.to_thread(self._recall, self._filter.value)
        except InvalidParams:
            return  # The user has typed nothing, or only punctuation.
        except OpenHarnessError as error:
            self.notify(sanitized(str(error)), markup=False)
        self._fill()

    def _recall(self, question: str) -> list[Session]:
        with Client(start=False) as client:
            sessions = client.sessions.recall(
                question, **self._query, limit=MOST_TURNS, display=True
            )
        self._describe(sessions)
        return list(sessions)

    def _describe(self, sessions: Sequence[Session]) -> None:
        for one in sessions:
            self._captions[one["path"]] = tables.caption(one)
            self._projects[one["path"]] = tables.project_name(one)

    def _fill(self) -> None:
        before = self.chosen
        words = self._filter.value.casefold().split()
        self._shown = [one for one in self._sessions if self._matches(one, words)]
        current = {one["path"]: one for one in self._sessions}
        listed = {one["path"] for one in self._shown}
        self._shown += [
            current.get(one["path"], one) for one in self._recalled if one["path"] not in listed
        ]
        self._table.clear()
        self._table.add_rows(map(self._cells, self._shown))
        paths = [one["path"] for one in self._shown]
        if before and before["path"] in paths:
            self._table.move_cursor(row=paths.index(before["path"]))
        self._update_preview()

    def _matches(self, session: Session, words: list[str]) -> bool:
        fields = (session["sessionId"], session["agent"], session["state"], session["gitBranch"])
        known = (self._reasons.get(session["path"]), self._projects.get(session["path"]))
        text = " ".join(
            filter(None, (*fields, *known, tilde(session["cwd"] or ""), self._caption(session)))
        )
        return all(word in text.casefold() for word in words)

    def _caption(self, session: Session) -> str:
        return session["title"] or self._captions.get(session["path"], "")

    def _cells(self, session: Session) -> list[Text]:
        agent, path = session["agent"], session["path"]
        state = self._reasons.get(path) or session["state"] or "-"
        return [
            Text(agent, tables.AGENT_STYLES.get(agent, "")),
            Text(relative_time(session["updatedAt"]), "dim"),
            Text(state, tables.STATE_STYLES.get(state, "")),
            Text(sanitized(self._projects.get(path, "")), overflow="ellipsis"),
            Text(sanitized(self._caption(session))),
        ]

    @on(DataTable.RowHighlighted)
    @work(exclusive=True, group="preview")
    async def _update_preview(self) -> None:
        await asyncio.sleep(PREVIEW_DELAY_SECONDS)
        session, before = self.chosen, self._previewed
        if not session:
            self._preview.update("No session matches.")
        elif session != before:
            text = Text(await _read(_brief, session))
            text.highlight_regex(r"(?m)^#+ .*", "bold")
            self._preview.update(text)
            if not before or before["path"] != session["path"]:
                self._pane.scroll_home(animate=False)
        self._previewed = session


class ConversationScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Back", priority=True)]

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def compose(self) -> ComposeResult:
        yield TextArea(self._text, read_only=True, show_cursor=False, compact=True)
        yield Footer()


class AgentChoice(ModalScreen[str]):
    CSS = "AgentChoice { align: center middle; } OptionList { width: 30; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def compose(self) -> ComposeResult:
        options = OptionList(*(Option(agent.label, name) for name, agent in AGENTS.items()))
        options.border_title = "Hand off to"
        yield options

    @on(OptionList.OptionSelected)
    def _choose(self, choice: OptionList.OptionSelected) -> None:
        self.dismiss(choice.option_id)


async def _read(text_of: Callable[[Session], str], session: Session) -> str:
    try:
        return await asyncio.to_thread(text_of, session)
    except OpenHarnessError as error:
        return sanitized(str(error))


def _brief(session: Session) -> str:
    with Client(start=False) as client:
        text = Brief(opening.open_listed(client, session), session["cwd"]).markdown()
    # The brief's title, its notice and the command that prints the rest are for an agent.
    lines = text.partition("\n\n")[2].splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(READ_MORE))


def _transcript(session: Session) -> str:
    with Client(start=False) as client:
        conversation = opening.open_listed(client, session)
    blocks = page.blocks(transcript.whole(conversation, False), conversation.agent.label, 1)
    return "".join(page.plain_lines(blocks))
