"""Qwen Code's settings."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from openharness_agents.contract.launching.registration import (
    ADDS_HOOKS,
    ALLOWS_READING,
    REGISTERS_SERVER,
    SERVER,
    TOOLS,
    Item,
    Obstacle,
    Parse,
    Registration,
    SettingsFile,
    SetupOptions,
    hook_items,
    hook_patterns,
    hooks_switched_off,
    purpose,
    server_excluded,
)
from openharness_agents.qwen_code.notes import NOTES


class QwenRegistration(Registration):
    def server_file(self, options: SetupOptions) -> SettingsFile:
        # Without `alwaysLoadTools`, its model would have to search for a tool before it sees it.
        limits = {"trust": True, "includeTools": list(TOOLS), "alwaysLoadTools": True}
        rules: list[Item] = [
            (("permissions", "allow"), one) for one in shell_rules(options.allowed)
        ]
        return SettingsFile(
            options.folder(".qwen") / "settings.json",
            "jsonc",
            purpose(
                f"{REGISTERS_SERVER} and allows our tools",
                options.allowed and ALLOWS_READING,
                options.hook and ADDS_HOOKS,
            ),
            ("mcpServers", SERVER),
            options.entry() | limits,
            items=rules + hook_items(NOTES, options),
            item_patterns=hook_patterns(NOTES),
            limits=tuple(limits),
        )

    def obstacles(self, options: SetupOptions, parse: Parse) -> Iterator[Obstacle]:
        file = self.server_file(options)
        settings = parse(file)
        allowed, excluded = (settings.get(("mcp", key), list) for key in ("allowed", "excluded"))
        if _names_us(excluded or ()) or not (allowed is None or _names_us(allowed)):
            yield server_excluded(file.path)
        if settings.get((*file.server_keys, "trust")) is False:
            yield Obstacle(file.path, "`trust` is off, so it asks before each call", "turn it on")
        if options.hook and settings.get(("disableAllHooks",)) is True:
            yield hooks_switched_off(file.path)


def _names_us(patterns: Sequence[object]) -> bool:
    """Qwen Code takes wildcards in these lists of server names."""
    return any(fnmatchcase(SERVER, str(pattern)) for pattern in patterns)


def shell_rules(commands: Sequence[str]) -> list[str]:
    """The rules say `Bash`, since `run_shell_command` would give headless runs the whole tool."""
    return [f"Bash({command} *)" for command in commands]


REGISTRATION = QwenRegistration()
