"""Reads hooks, from settings, a plugin or front matter. A guard that cannot run is kept, with its fault."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from lsp_agent.settings.jsonc import Keys
from lsp_agent.settings.layers import MAX_PROBLEMS, Layer
from lsp_agent.settings.shapes import Entry, dump, is_positive, is_text, items
from lsp_agent.settings.values import Origin
from lsp_agent.system.json import Json

# Each with what needs the user's yes when one of its hooks gives no answer.
GUARD_EVENTS = {
    "UserPromptSubmit": "each prompt",
    "UserPromptExpansion": "each skill that it matches",
    "PreToolUse": "each call that it matches",
    "PreSkillShellCommand": "each command of a skill",
    "PostToolUse": "output that it could redact",
    "PostToolBatch": "each step after tool calls",
    "PreModelSwitch": "each change of model",
    "ConfigChange": "each change of settings",
}
# Their hooks are guards only with "onFailure": "block".
_OPTIONAL_GUARDS = {
    "PreCompact": "compaction",
    "PermissionRequest": "each call that it matches and that would ask",
    "PostToolUseFailure": "output that it could redact",
}
WORKTREE_EVENTS = ("WorktreeCreate", "WorktreeRemove")
HOOK_EVENTS = (*GUARD_EVENTS, *_OPTIONAL_GUARDS, "SessionStart", "Stop", "SubagentStop", *WORKTREE_EVENTS)
OUTPUT_EVENTS = ("PostToolUse", "PostToolUseFailure")
TOOL_EVENTS = ("PreToolUse", "PreSkillShellCommand", "PermissionRequest", *OUTPUT_EVENTS)
# They cannot stop anything that happens here.
_EVENTS_NOT_RUN = (
    *("PermissionDenied", "Notification", "MessageDisplay"),
    *("Setup", "SessionEnd", "StopFailure", "Interrupt", "SubagentStart", "PostCompact", "PostModelSwitch"),
    *("InstructionsLoaded", "CwdChanged", "FileChanged", "DirectoryAdded"),
    *("TeammateIdle", "TaskCreated", "TaskCompleted", "Elicitation", "ElicitationResult"),
)
_KEYS = {"type", "command", "args", "if", "shell", "timeout", "onFailure", "once", "async", "asyncRewake"}
_LABEL = re.compile(r"[_$/#].*|id|name|description|comment|note|statusMessage|rewake(Message|Summary)")
_EDITS = {"Edit", "MultiEdit", "NotebookEdit", "Write"}
_SEVERAL_RULES = re.compile(r"\)\s*(\|\|?|&&|,|or|and)?\s*[A-Z]\w+\(")
# A permission rule, an expression, a name in the wrong case, or a server without its tool.
_NAMES_NO_TOOL = re.compile(
    r"\w+\((?!\?)[^|]*[ :/][^|]*\)|tool ==.*|[a-z|]+|[A-Z]{4,}|mcp__[^\W_]+(-[^\W_]+)*"
)

HOOK_SECONDS = 600.0
PROMPT_HOOK_SECONDS = 30.0
ASYNC_HOOK_SECONDS = 60.0  # We wait even for these, so that their changes to files are recorded.


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    origin: Origin = field(compare=False)
    command: str = ""
    args: tuple[str, ...] | None = None  # With these, no shell is involved.
    timeout: float = HOOK_SECONDS
    condition: str = ""  # Its `if`: a permission rule.
    powershell: bool = False
    on_failure: str = ""  # "continue" or "block". Without one, the user decides.
    once: bool = False
    may_approve: bool = True
    variables: tuple[tuple[str, str], ...] = ()
    fault: str = ""  # Why it cannot run.

    @property
    def label(self) -> str:
        line = " ".join([self.command, *(self.args or ())])[:80]
        return f"The {self.event} hook {f'`{line}` ' if line else ''}({self.origin.label})"

    @property
    def is_guard(self) -> bool:
        """Whether the lack of its answer holds something up."""
        if self.event in _OPTIONAL_GUARDS:
            return self.on_failure == "block"
        return self.event in GUARD_EVENTS and self.on_failure != "continue"

    @property
    def can_refuse(self) -> bool:
        """Whether it could stop a prompt or a call, or keep output from the model."""
        only_formats = self.event == "PostToolUse" and _EDITS.issuperset(self.matcher.split("|"))
        return self.event in GUARD_EVENTS and not only_formats

    @property
    def trust_line(self) -> str:
        """Stored trust is a digest of this, so the wording is fixed."""
        when = self.event + (f" for {dump(self.matcher)}" if self.matcher else "")
        when += f" if {dump(self.condition)}" if self.condition else ""
        if self.args is None:
            return f"Run on {when}: {self.command}"
        return f"Run on {when}, without a shell: {dump([self.command, *self.args])}"


@dataclass(frozen=True)
class HookEntry:
    """What one place in a `hooks` value gives: a hook, something to report, or both."""

    keys: Keys
    hook: Hook | None = None
    problem: str = ""
    valid: bool = False  # Claude Code would run it: the lack is ours.


def hook_trust_line(hook: Hook) -> str:
    """For the hook of a project's skill, subagent or plugin."""
    return f"For {hook.origin.label}: {hook.trust_line}"


def hook_entries(layer: Layer) -> Iterator[Entry]:
    if layer.broken:
        found = unreadable_hooks(layer.origin.text, layer.origin, "its file is not valid JSON")
    else:
        found = read_hooks(layer.data.get("hooks"), layer.origin)
    for entry in found:
        if entry.problem and len(layer.hook_problems) < MAX_PROBLEMS:
            place = ["hooks", *entry.keys]
            layer.hook_problems.append(layer.problem(place, entry.problem, valid=entry.valid))
        if entry.hook:
            yield Entry("hooks", entry.hook, entry.hook.trust_line)


def read_hooks(value: Any, origin: Origin) -> Iterator[HookEntry]:
    if not isinstance(value, dict):
        if value:
            yield HookEntry([], problem='"hooks" must be an object, with a list for each event.')
            yield from unreadable_hooks(dump(value), origin, '"hooks" is not an object')
        return
    for name, groups in value.items():
        if name in HOOK_EVENTS:
            for keys, group in items(groups, [name]):
                yield from _group(keys, group, Hook(name, "", origin))
        elif name not in _EVENTS_NOT_RUN and (event := meant(name, [*HOOK_EVENTS, *_EVENTS_NOT_RUN])):
            fault = f"its event is spelled {dump(name)}, not {dump(event)}"
            for keys, group in items(groups, [name]):
                yield from _group(keys, group, Hook(event, "", origin, fault=fault))
        elif groups and not _LABEL.fullmatch(name):
            valid = name in _EVENTS_NOT_RUN
            known = "" if valid else f" Known: {', '.join(HOOK_EVENTS)}."
            yield HookEntry([name], problem=f"{name} hooks never run here.{known}", valid=valid)
            if name == "hooks":
                yield from unreadable_hooks(dump(groups), origin, '"hooks" is nested twice')


def unreadable_hooks(text: str, origin: Origin, fault: str) -> Iterator[HookEntry]:
    """A guard for each event that the text names, since what its hooks match is not known."""
    for event in GUARD_EVENTS:
        if re.search(rf"\b{event}\b", text):
            yield broken_entry([], Hook(event, "", origin), fault)


def meant(name: str, known: Collection[str]) -> str | None:
    """The known name that this is a misspelling of."""
    plain = {re.sub(r"[-_ ]", "", each.lower()): each for each in known}
    close = get_close_matches(re.sub(r"[-_ ]", "", name[:100].lower()), plain, 1, 0.85)
    return plain[close[0]] if close else None


def _group(keys: Keys, group: Any, hook: Hook) -> Iterator[HookEntry]:
    if not isinstance(group, dict):
        yield broken_entry(keys, hook, 'it needs a "hooks" list')
        return
    matcher = group.get("matcher") or ""
    if fault := _matcher_fault(matcher):
        yield broken_entry([*keys, "matcher"], hook, f"its matcher {fault}")
        return
    hook = replace(hook, matcher=matcher)
    if "hooks" not in group:
        yield broken_entry(keys, hook, 'it needs a "hooks" list')
        return
    if hook.event in TOOL_EVENTS and _NAMES_NO_TOOL.fullmatch(matcher):
        advice = 'Give a name, such as "Bash" or "mcp__server__.*", and put a rule under "if".'
        yield HookEntry([*keys, "matcher"], problem=f"{dump(matcher[:80])} matches no tool. {advice}")
    outer = _unknown(group, {"matcher", "hooks"})
    for place, fields in items(group["hooks"], [*keys, "hooks"]):
        if isinstance(fields, dict):
            yield _handler(place, fields, hook, [*outer, *_unknown(fields, _KEYS)])
        else:
            yield broken_entry(place, hook, 'it must be an object with a "command"')


def _handler(keys: Keys, fields: Json, hook: Hook, unknown: list[str]) -> HookEntry:
    condition, on_failure = fields.get("if") or "", fields.get("onFailure") or ""
    if condition and hook.event not in TOOL_EVENTS:
        return HookEntry(keys, problem=f'This {hook.event} hook never runs: "if" is only for tool events.')
    is_async = fields.get("async") is True or fields.get("asyncRewake") is True
    only_comments = hook.event == "PostToolUse" and fields.get("type") in ("prompt", "agent")
    hook = replace(
        hook,
        condition=condition.strip() if _is_one_rule(condition) else "",
        on_failure="continue" if is_async or only_comments else str(on_failure),
    )
    if fault := hook.fault or _fault(fields, unknown):
        valid = not hook.fault and fields.get("type") in ("http", "mcp_tool", "prompt", "agent")
        return replace(broken_entry(keys, hook, fault), valid=valid)
    seconds = PROMPT_HOOK_SECONDS if hook.event == "UserPromptSubmit" else HOOK_SECONDS
    hook = replace(
        hook,
        command=fields["command"],
        args=None if fields.get("args") is None else tuple(map(str, fields["args"])),
        timeout=fields.get("timeout") or (min(seconds, ASYNC_HOOK_SECONDS) if is_async else seconds),
        powershell=fields.get("shell") == "powershell",
        once=fields.get("once") is True,
        may_approve=not (is_async or unknown),  # An unknown key may be meant to narrow it.
    )
    if not unknown:
        return HookEntry(keys, hook)
    effect = " Until you remove it, the hook cannot approve a call." if hook.event == "PreToolUse" else ""
    return HookEntry(keys, hook, f"This {hook.event} hook ignores {dump(unknown[0])[:60]}.{effect}")


def broken_entry(keys: Keys, hook: Hook, fault: str) -> HookEntry:
    problem = f"This {hook.event} hook cannot run: {fault}."
    if not hook.is_guard:
        return HookEntry(keys, problem=problem)
    effect = "is blocked" if hook.on_failure == "block" else "needs your yes"
    problem += f" So {(GUARD_EVENTS | _OPTIONAL_GUARDS)[hook.event]} {effect}."
    return HookEntry(keys, replace(hook, fault=fault), problem)


def _unknown(fields: Json, known: Collection[str]) -> list[str]:
    return [key for key in fields if key not in known and not _LABEL.fullmatch(key)]


def _is_one_rule(condition: Any) -> bool:
    return is_text(condition) and not _SEVERAL_RULES.search(condition)


def _matcher_fault(matcher: Any) -> str | None:
    if not isinstance(matcher, str):
        return 'must be text, such as "Edit|Write"'
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, RecursionError, OverflowError) as error:
        return f"is not a regular expression ({error})"
    return None


def _fault(fields: Json, unknown: list[str]) -> str | None:
    args = [] if fields.get("args") is None else fields["args"]
    if fields.get("type", "command") != "command":
        return f'only the type "command" is supported, not {dump(fields["type"])[:60]}'
    if not is_text(fields.get("command")):
        return 'it needs a "command"'
    if not isinstance(args, list) or any(type(each) not in (str, int, float) for each in args):
        return '"args" must be a list of texts'
    # Without its arguments, an interpreter would run the event's JSON as a program.
    if stray := next((key for key in unknown if key.lower().startswith("arg")), None):
        return f'its arguments belong in "args", beside "command", not in this {dump(stray)[:60]}'
    if fields.get("if") and not _is_one_rule(fields["if"]):
        return '"if" must be one rule, such as "Bash(git *)"'
    if not is_positive(fields.get("timeout") or HOOK_SECONDS):
        return '"timeout" must be a number of seconds'
    for key, choices in (("shell", ("bash", "powershell")), ("onFailure", ("continue", "block"))):
        if fields.get(key) and fields[key] not in choices:
            return f'"{key}" must be {" or ".join(map(dump, choices))}'
    return None
