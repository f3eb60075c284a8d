"""Runs the tools. Each one is a call to the daemon."""

import functools
import json
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from openharness_agents import AGENTS
from openharness_client import Client, InvalidParams, OpenHarnessError
from openharness_client.handoff.masking import masked
from openharness_client.setup.grants import brief_command, ohctl_command, read_allowed, show_flags
from openharness_client.wire.paths import HOSTS_NAME, absolute
from openharness_mcp_shim.definitions import TOOLS

Json = dict[str, Any]

DEFAULT_LIMIT = 10
# With the passage that is read next, the answer to a question should stay under 1,500 tokens.
DEFAULT_TURNS = 3
RECALLED_FIELDS = (
    "sessionId", "agent", "host", "path", "title", "updatedAt", "state", "olderLeftOut",
    "briefCommand",
)  # fmt: skip
TURN_FIELDS = ("turn", "line", "score", "inFile", "showCommand")
# A burst of calls asks for the warnings once, since that takes a quarter as long as a listing.
WARNINGS_SECONDS = 0.2
TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}
# Gemini CLI offers the model this argument on every tool, for its own scheduler.
IGNORED_ARGUMENTS = ("wait_for_previous",)
ASK_FOR_ACCESS = (
    "If you are not allowed to run `briefCommand`, ask the user to run "
    "`openharness init --allow-read` and restart you, or to approve that one command."
)


class CallingAgent:
    """Who is calling: which agent, from which directory, in which session."""

    def __init__(self, client_info: object, meta: Json, env: Mapping[str, str]) -> None:
        name = str(client_info.get("name")) if isinstance(client_info, dict) else ""
        words = name.lower().replace("-", " ").replace("_", " ").split()
        self.agent = next((agent for agent in AGENTS.values() if agent.command in words), None)
        # An agent that was started from another's shell inherits its variables.
        agents = [self.agent] if self.agent else AGENTS.values()
        self.session_ids = [agent.own_session(env, meta) for agent in agents]
        directories = (env.get(agent.directory_variable) for agent in agents)
        self._directory = next(filter(None, directories), ".")

    @property
    def directory(self) -> str:
        return absolute(self._directory)


class Tools:
    def __init__(self, on_wait: Callable[[], None]) -> None:
        self._client = Client(on_wait=on_wait)
        self._warnings: list[str] = []
        self._client.on_warning = self._warnings.append
        self._cached_warnings: list[str] = []
        self._cache_expires = 0.0

    def call(self, name: object, arguments: Json, caller: CallingAgent) -> Json:
        """An unknown tool is a protocol error. Any other failure is a result, for the model."""
        tool = next((tool for tool in TOOLS if tool["name"] == name), None)
        if not tool:
            known = ", ".join(tool["name"] for tool in TOOLS)
            raise InvalidParams(f"unknown tool {name!r}; there are {known}")
        self._warnings.clear()
        try:
            params = _with_absolute_paths(_checked(arguments, tool["inputSchema"]), caller)
            key, value = self._run_tool(tool["name"], params, caller)
            self._warnings += self._format_warnings()
        except (OpenHarnessError, OSError, ValueError) as error:
            return {
                "content": [_text(line) for line in (str(error), *self._warnings)],
                "isError": True,
            }
        result = _result(key, value or None, caller)
        if self._warnings:
            result["content"] += map(_text, self._warnings)
            result["structuredContent"]["warnings"] = list(self._warnings)
        return result

    def _format_warnings(self) -> list[str]:
        if time.monotonic() >= self._cache_expires:
            self._cached_warnings = self._client.format_warnings()
            self._cache_expires = time.monotonic() + WARNINGS_SECONDS
        return self._cached_warnings

    def _call(self, method: str, params: Json) -> Any:
        """Ask this machine's daemon, and those of the hosts that were added for agents."""
        client = self._client
        if os.path.exists(os.path.join(client.state_dir, HOSTS_NAME)):
            from openharness_client.wire.hosts import known, merge

            added = known.added_hosts(client.state_dir).values()
            if hosts := [host for host in added if host.for_agents]:
                warn = self._warnings.append
                return merge.ask_all(client.call, client.state_dir, hosts, method, params, warn)
        return client.call(method, params)

    def _run_tool(self, name: str, params: Json, caller: CallingAgent) -> tuple[str, object]:
        if name == "get_session_outline":
            return "outline", self._call("sessions.outline", params)
        excluded = (params.get("excludeSessionId"), *caller.session_ids)
        params["excludeSessionId"] = [session_id for session_id in excluded if session_id]
        if name == "get_agent_session":
            latest = self._call("sessions.latest", params)
            return "session", latest and _with_brief_command(caller, [latest])[0]
        params.setdefault("limit", DEFAULT_TURNS if "question" in params else DEFAULT_LIMIT)
        if name == "get_agent_sessions":
            listed = self._call("sessions.list", {**params, "eachAgent": True})
            return "sessions", _with_brief_command(caller, listed)
        # A search reveals what a transcript holds, so without a grant it stays in the project.
        params["confineTo"] = None if _may_read(caller) else caller.directory
        if params.pop("allProjects", False):
            params["project"] = None
        if "question" not in params:
            return "sessions", _with_brief_command(caller, self._call("sessions.search", params))
        if "query" in params or "words" in params:
            raise InvalidParams("give either `question`, or `query` and `words`")
        return "sessions", _compact_recall(
            caller, _with_brief_command(caller, self._recall(params, caller))
        )

    def _recall(self, params: Json, caller: CallingAgent) -> list[Json]:
        """Leave out the caller's own session, which holds the user's question and would rank first.

        If the agent does not name its session, that is taken to be any of its working ones.
        """
        params = {**params, "display": True}
        hits: list[Json] = self._call("sessions.recall", params)
        unnamed = caller.agent.name if caller.agent and not any(caller.session_ids) else None
        own = [
            one["sessionId"] for one in hits if (one["agent"], one["state"]) == (unnamed, "working")
        ]
        return self._call("sessions.recall", {**params, "excludeSessionId": own}) if own else hits


def _compact_recall(caller: CallingAgent, sessions: list[Json]) -> list[Json]:
    """Keep few fields. Only the best turn gets a command, since each would repeat a long path."""
    # An agent that asks its user about outside paths also asks before it runs a command whose
    # flags came from a tool's result, so it gets no such command.
    if sessions and not (caller.agent and caller.agent.asks_about_outside_paths):
        best = sessions[0]
        program, _, name = best["briefCommand"].partition(" brief ")
        turn = best["turns"][0]
        turn["showCommand"] = f"{program} show {name} {show_flags(turn)}"
    return [
        _only(RECALLED_FIELDS, one) | {"turns": [_only(TURN_FIELDS, turn) for turn in one["turns"]]}
        for one in sessions
    ]


def _only(fields: tuple[str, ...], value: Json) -> Json:
    return {key: value[key] for key in fields if key in value}


def _with_brief_command(caller: CallingAgent, sessions: list[Json]) -> list[Json]:
    program = ohctl_command(caller.agent)
    return [
        one
        | {
            "title": _masked(one["title"]),
            "briefCommand": brief_command(caller.agent, one, program),
        }
        for one in sessions
    ]


@functools.lru_cache(maxsize=1024)
def _masked(title: str | None) -> str | None:
    """Agents make a title from a prompt, and the caller sends it to its own vendor."""
    return title and masked(title)


def _checked(arguments: Json, schema: Json) -> Json:
    given = {k: v for k, v in arguments.items() if v is not None and k not in IGNORED_ARGUMENTS}
    for name, value in given.items():
        if name not in schema["properties"]:
            allowed = ", ".join(schema["properties"])
            raise InvalidParams(f"unknown argument {name!r}; allowed: {allowed}")
        kind = schema["properties"][name]["type"]
        if isinstance(value, float) and value.is_integer():
            value = given[name] = int(value)
        if not isinstance(value, TYPES[kind]):
            raise InvalidParams(f"{name} must be of type {kind}")
    for name in schema["required"]:
        if name not in given:
            raise InvalidParams(f"{name} is required: {schema['properties'][name]['description']}")
    # Some models fill every optional argument, with an empty value where they have none.
    return {k: v for k, v in given.items() if v not in ("", []) or k in schema["required"]}


def _with_absolute_paths(params: Json, caller: CallingAgent) -> Json:
    project = absolute(
        os.path.join(caller.directory, os.path.expanduser(params.get("project", "")))
    )
    if "file" in params:
        params["file"] = absolute(os.path.join(project, os.path.expanduser(params["file"])))
    return {**params, "project": project}


def _result(key: str, value: object, caller: CallingAgent) -> Json:
    structured = {key: value}
    content = [_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")))]
    if value and not (caller.agent and caller.agent.reads_anywhere) and not _may_read(caller):
        content.append(_text(ASK_FOR_ACCESS))
        if caller.agent and caller.agent.hides_text_results:
            structured["note"] = ASK_FOR_ACCESS
    return {"content": content, "structuredContent": structured}


def _may_read(caller: CallingAgent) -> bool:
    return read_allowed(caller.agent.name if caller.agent else None, caller.directory)


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
