"""Reads hooks, from settings, a plugin or front matter. A guard that cannot run is kept, with its fault."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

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
    "ElicitationResult": "each answer to a server",
}
# Their hooks are guards only with "onFailure": "block".
_OPTIONAL_GUARDS = {
    "PreCompact": "compaction",
    "PermissionRequest": "each call that it matches and that would ask",
    "PostToolUseFailure": "output that it could redact",
    "Elicitation": "each question of a server",
}
WORKTREE_EVENTS = ("WorktreeCreate", "WorktreeRemove")
STOP_EVENTS = ("Stop", "SubagentStop")
ENV_EVENTS = ("Setup", "SessionStart", "FileChanged")  # They get CLAUDE_ENV_FILE.
# Their hooks can stop nothing.
NEWS_EVENTS = (
    *ENV_EVENTS,
    *("SessionEnd", "Notification", "SubagentStart", "PostCompact", "StopFailure", "PermissionDenied"),
    *("InstructionsLoaded", "PostModelSwitch"),
)
HOOK_EVENTS = (*GUARD_EVENTS, *_OPTIONAL_GUARDS, *STOP_EVENTS, *NEWS_EVENTS, *WORKTREE_EVENTS)
OUTPUT_EVENTS = ("PostToolUse", "PostToolUseFailure")
TOOL_EVENTS = ("PreToolUse", "PreSkillShellCommand", "PermissionRequest", "PermissionDenied", *OUTPUT_EVENTS)
_JUDGED_EVENTS = (*TOOL_EVENTS, *STOP_EVENTS, "PostToolBatch", "UserPromptSubmit", "UserPromptExpansion")
# What they are about does not happen here.
_EVENTS_NOT_RUN = (
    *("MessageDisplay", "Interrupt", "CwdChanged", "DirectoryAdded"),
    *("TeammateIdle", "TaskCreated", "TaskCompleted"),
)
_COMMON_KEYS = ("type", "if", "timeout", "onFailure", "once", "async", "asyncRewake")
# Each type's own keys. The first says what runs.
_KEYS = {
    "command": ("command", "args", "shell"),
    "http": ("url", "headers", "allowedEnvVars"),
    "mcp_tool": ("tool", "server", "input"),
    "prompt": ("prompt", "model", "continueOnBlock"),
    "agent": ("prompt", "model"),
}
_LABEL = re.compile(r"[_$/#].*|id|name|description|comment|note|statusMessage|rewake(Message|Summary)")
_EDITS = {"Edit", "MultiEdit", "NotebookEdit", "Write"}
_SEVERAL_RULES = re.compile(r"\)\s*(\|\|?|&&|,|or|and)?\s*[A-Z]\w+\(")
# A permission rule, an expression, a name in the wrong case, or a server without its tool.
_NAMES_NO_TOOL = re.compile(
    r"\w+\((?!\?)[^|]*[ :/][^|]*\)|tool ==.*|[a-z|]+|[A-Z]{4,}|mcp__[^\W_]+(-[^\W_]+)*"
)

HOOK_SECONDS = 600.0
END_SECONDS, MAX_END_SECONDS = 1.5, 60.0
_SECONDS = {"prompt": 30.0, "agent": 60.0, "UserPromptSubmit": 30.0, "SessionEnd": END_SECONDS}


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    origin: Origin = field(compare=False)
    command: str = ""  # Or the address, the tool or the prompt, by `kind`.
    args: tuple[str, ...] | None = None  # With these, no shell is involved.
    timeout: float = HOOK_SECONDS
    condition: str = ""  # Its `if`: a permission rule.
    powershell: bool = False
    on_failure: str = ""  # "continue" or "block". Without one, the user decides.
    once: bool = False
    may_approve: bool = True
    variables: tuple[tuple[str, str], ...] = ()
    fault: str = ""  # Why it cannot run.
    kind: str = "command"
    background: bool = False
    rewakes: bool = False
    status: str = field(default="", compare=False)  # Shown while it runs.
    headers: tuple[tuple[str, str], ...] = ()
    header_variables: tuple[str, ...] = ()
    server: str = ""
    tool_input: str = "{}"  # As JSON, so that a hook can be hashed.
    model: str = ""
    continues: bool = False  # The model's refusal leaves the turn running.

    @property
    def asks_model(self) -> bool:
        return self.kind in ("prompt", "agent")

    @property
    def label(self) -> str:
        line = " ".join([self.command, *(self.args or ())])[:80]
        if self.kind == "http":  # The rest of an address may be a secret.
            line = _host_of(self.command)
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
        return self.event in GUARD_EVENTS and not (only_formats or self.background)

    @property
    def trust_line(self) -> str:
        """Stored trust is a digest of this, so the wording is fixed."""
        when = self.event + (f" for {dump(self.matcher)}" if self.matcher else "")
        when += f" if {dump(self.condition)}" if self.condition else ""
        if self.kind == "http":
            headers = f", with the headers {dump(dict(self.headers))}" * bool(self.headers)
            names = f", and the variables {dump(self.header_variables)}" * bool(self.header_variables)
            return f"Post on {when}: {dump(self.command)}{headers}{names}"
        if self.kind == "mcp_tool":
            return f"Call on {when}: {dump(self.command)} of {dump(self.server)}, with {self.tool_input}"
        if self.asks_model:
            who = ("a subagent" if self.kind == "agent" else "the model") + f" {dump(self.model)}" * bool(
                self.model
            )
            return f"Ask {who} on {when}: {dump(self.command)}"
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
            own = _KEYS.get(str(fields.get("type", "command")), ())
            yield _handler(place, fields, hook, [*outer, *_unknown(fields, (*_COMMON_KEYS, *own))])
        else:
            yield broken_entry(place, hook, 'it must be an object with a "command"')


def _handler(keys: Keys, fields: Json, hook: Hook, unknown: list[str]) -> HookEntry:
    condition, on_failure = fields.get("if") or "", fields.get("onFailure") or ""
    if condition and hook.event not in TOOL_EVENTS:
        return HookEntry(keys, problem=f'This {hook.event} hook never runs: "if" is only for tool events.')
    kind = fields.get("type", "command")
    # A worktree hook does the work itself, and after SessionEnd nothing is left to wait.
    may_defer = kind == "command" and hook.event not in (*WORKTREE_EVENTS, "SessionEnd")
    is_async = may_defer and (fields.get("async") is True or fields.get("asyncRewake") is True)
    only_comments = hook.event in OUTPUT_EVENTS and kind in ("prompt", "agent")
    hook = replace(
        hook,
        condition=condition.strip() if _is_one_rule(condition) else "",
        on_failure="continue" if is_async or only_comments else str(on_failure),
    )
    if fault := hook.fault or _fault(hook, fields, unknown):
        return broken_entry(keys, hook, fault)
    hook = replace(
        hook,
        kind=kind,
        command=fields[_KEYS[kind][0]],
        timeout=fields.get("timeout")
        or _SECONDS.get(kind)
        or _SECONDS.get("" if is_async else hook.event, HOOK_SECONDS),
        once=fields.get("once") is True,
        may_approve=not (is_async or unknown),  # An unknown key may be meant to narrow it.
        background=is_async,
        rewakes=is_async and fields.get("asyncRewake") is True,
        status=fields["statusMessage"] if is_text(fields.get("statusMessage")) else "",
        **_own_fields(kind, fields),
    )
    if not unknown:
        return HookEntry(keys, hook)
    approves = hook.event in ("PreToolUse", "PermissionRequest")
    effect = " Until you remove it, the hook cannot approve a call." if approves else ""
    return HookEntry(keys, hook, f"This {hook.event} hook ignores {dump(unknown[0])[:60]}.{effect}")


def _own_fields(kind: str, fields: Json) -> Json:
    if kind == "command":
        args = None if fields.get("args") is None else tuple(map(str, fields["args"]))
        return {"args": args, "powershell": fields.get("shell") == "powershell"}
    if kind == "http":
        headers, names = fields.get("headers") or {}, fields.get("allowedEnvVars") or ()
        return {"headers": tuple(headers.items()), "header_variables": tuple(names)}
    if kind == "mcp_tool":
        return {"server": fields["server"], "tool_input": json.dumps(fields.get("input") or {}, default=str)}
    continues = kind == "agent" or fields.get("continueOnBlock") is True
    return {"model": str(fields.get("model") or ""), "continues": continues}


def broken_entry(keys: Keys, hook: Hook, fault: str) -> HookEntry:
    problem = f"This {hook.event} hook cannot run: {fault}."
    if not hook.is_guard:
        # One that might have refused keeps the others from approving.
        return HookEntry(
            keys, replace(hook, fault=fault) if hook.event == "PermissionRequest" else None, problem
        )
    effect = "is blocked" if hook.on_failure == "block" else "needs your approval"
    problem += f" So {(GUARD_EVENTS | _OPTIONAL_GUARDS)[hook.event]} {effect}."
    return HookEntry(keys, replace(hook, fault=fault), problem)


def _unknown(fields: Json, known: Collection[str]) -> list[str]:
    return [key for key in fields if key not in known and not _LABEL.fullmatch(key)]


def _is_one_rule(condition: Any) -> bool:
    return is_text(condition) and not _SEVERAL_RULES.search(condition)


def _matcher_fault(matcher: Any) -> str | None:
    if not isinstance(matcher, str):
        return 'must be a string, such as "Edit|Write"'
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, RecursionError, OverflowError) as error:
        return f"is not a regular expression ({error})"
    return None


def _host_of(url: str) -> str:
    """Empty unless it is a web address."""
    try:
        parts = urlsplit(url)
        return parts.hostname or "" if parts.scheme in ("http", "https") and parts.port != 0 else ""
    except ValueError:
        return ""


def _type_fault(fields: Json) -> str | None:
    kind = fields.get("type", "command")
    if not isinstance(kind, str) or kind not in _KEYS:
        return f"its type must be one of {', '.join(_KEYS)}, not {dump(kind)[:60]}"
    for key in _KEYS[kind][: 2 if kind == "mcp_tool" else 1]:
        if not is_text(fields.get(key)):
            return f'it needs a "{key}"'
    if kind == "mcp_tool" and not isinstance(fields.get("input") or {}, dict):
        return '"input" must be an object'
    if kind != "http":
        return None
    headers, names = fields.get("headers") or {}, fields.get("allowedEnvVars") or []
    if not _host_of(fields["url"]):
        return '"url" must be a whole http:// or https:// address'
    if not (
        isinstance(headers, dict) and all(isinstance(each, str) for each in (*headers, *headers.values()))
    ):
        return '"headers" must be an object of strings'
    if not (isinstance(names, list) and all(map(is_text, names))):
        return '"allowedEnvVars" must be a list of names'
    return None


def _fault(hook: Hook, fields: Json, unknown: list[str]) -> str | None:
    args = [] if fields.get("args") is None else fields["args"]
    if fault := _type_fault(fields):
        return fault
    if fields.get("type") in ("prompt", "agent") and hook.event not in _JUDGED_EVENTS:
        return f"the event has no {fields['type']} hooks"
    if not isinstance(args, list) or any(type(each) not in (str, int, float) for each in args):
        return '"args" must be a list of strings'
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
