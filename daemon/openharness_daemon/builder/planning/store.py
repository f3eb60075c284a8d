"""Plans, kept between `plan` and `generate`, so that what is written is what was shown."""

import secrets
import time
from typing import Any

from pydantic import BaseModel

from openharness_client.harness_results import Question
from openharness_daemon.errors import Ambiguous, NotFound
from openharness_daemon.process.userdata import Schema, UserData

KEPT_DAYS = 7
SCHEMA = Schema(
    "plans",
    ["CREATE TABLE plans (id TEXT PRIMARY KEY, created_at REAL NOT NULL, plan TEXT NOT NULL)"],
)


class Draft(BaseModel):
    """A team that is not written yet."""

    project: str
    manifest_path: str
    manifest: dict[str, Any]
    agent_files: dict[str, str]
    replaces: dict[str, Any] | None
    """The manifest that was at that path when the plan was made."""
    questions: list[Question] = []
    reasons: list[tuple[str, str]] = []
    """Each choice, and why it was made."""
    warnings: list[str] = []


class Plans:
    def __init__(self, userdata: UserData) -> None:
        self._userdata = userdata

    def add(self, plan: Draft) -> str:
        plan_id, now = secrets.token_hex(6), time.time()
        with self._userdata.transaction(SCHEMA) as db:
            db.execute("DELETE FROM plans WHERE created_at < ?", (now - KEPT_DAYS * 86400,))
            db.execute("INSERT INTO plans VALUES (?, ?, ?)", (plan_id, now, plan.model_dump_json()))
        return plan_id

    def get(self, prefix: str) -> Draft:
        with self._userdata.transaction(SCHEMA) as db:
            query = "SELECT plan FROM plans WHERE instr(id, ?) = 1 LIMIT 2"
            rows = db.execute(query, (prefix.lower(),)).fetchall()
        if not rows:
            raise NotFound(
                f"there is no plan {prefix!r} (plans last {KEPT_DAYS} days); "
                "make one with `ohctl harness plan`"
            )
        if len(rows) > 1:
            raise Ambiguous(f"several plans start with {prefix!r}; give more of the id")
        return Draft.model_validate_json(str(rows[0][0]))
