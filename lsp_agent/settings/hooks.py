"""Reads the `hooks` key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry, dump, is_positive, is_text, items, section
from lsp_agent.settings.values import Origin

HOOK_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "Stop",
    "SubagentStop",
    "PreCompact",
)
HOOK_SECONDS = 60.0


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    command: str
    timeout: float
    origin: Origin = field(compare=False)


def hook_entries(layer: Layer) -> Iterator[Entry]:
    for event, groups in section(layer, "hooks").items():
        if event not in HOOK_EVENTS:
            layer.report(["hooks", event], f"{event} hooks never run here. Known: {', '.join(HOOK_EVENTS)}.")
            continue
        for place, group in items(groups, ["hooks", event]):
            if not isinstance(group, dict) or "hooks" not in group:
                layer.report(place, f'This {event} entry needs a "hooks" list. It is skipped.')
                continue
            matcher = group.get("matcher") or ""
            if fault := _matcher_fault(matcher):
                layer.report([*place, "matcher"], f"This {event} hook is skipped: its matcher {fault}.")
                continue
            for keys, hook in items(group["hooks"], [*place, "hooks"]):
                if fault := _hook_fault(hook):
                    layer.report(keys, f"This {event} hook is skipped: {fault}.")
                    continue
                command, seconds = hook["command"], hook.get("timeout") or HOOK_SECONDS
                wish = f"Run on {event}{f' for {dump(matcher)}' if matcher else ''}: {command}"
                yield Entry("hooks", Hook(event, matcher, command, seconds, layer.origin), wish)


def _matcher_fault(matcher: Any) -> str | None:
    if not isinstance(matcher, str):
        return 'must be text, such as "Edit|Write"'
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, RecursionError, OverflowError) as error:
        return f"is not a regular expression ({error})"
    return None


def _hook_fault(hook: Any) -> str | None:
    if isinstance(hook, dict) and hook.get("type", "command") != "command":
        return f'only the type "command" is supported, not {dump(hook["type"])[:60]}'
    if not isinstance(hook, dict) or not is_text(hook.get("command")):
        return 'it needs a "command"'
    if not is_positive(hook.get("timeout") or HOOK_SECONDS):
        return '"timeout" must be a number of seconds'
    return None
