"""The keys of a skill's or a subagent's front matter: those we read, the harmless ones, and the rest."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lsp_agent.instructions.front_matter import Fault, Field, FrontMatter
from lsp_agent.settings.hooks import HookEntry, meant, read_hooks, unreadable_hooks
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.servers import server_entries
from lsp_agent.settings.values import EFFORTS, McpServer, ModeName, Origin
from lsp_agent.system.errors import UserError

MODES: dict[str, ModeName | None] = {
    **dict.fromkeys(("", "inherit", "bypasspermissions")),
    "acceptedits": "acceptEdits",
    "auto": "auto",
    "default": "default",
    "manual": "default",
    "dontask": "dontAsk",
    "plan": "plan",
}

MEMORIES = ("user", "project", "local")

_SKILL_LIMITS = ("hooks", "disallowed-tools", "disable-model-invocation")
_AGENT_LIMITS = (
    "hooks",
    "disallowed-tools",
    "tools",
    "allowed-tools",
    "maxturns",
    "permissionmode",
    "isolation",
)
_SKILL_KEYS = {*_SKILL_LIMITS, "allowed-tools", "user-invocable", "context", "agent", "code-action"}
_SKILL_KEYS |= {"argument-hint", "when_to_use", "arguments"}
_HARMLESS = {
    *("name", "description", "model", "effort", "background", "color", "memory", "skills", "initialprompt"),
    *("paths", "license", "compatibility", "metadata", "version", "author", "authors", "title", "summary"),
    *("tags", "keywords", "category", "categories", "type", "triggers", "examples", "capabilities"),
    *("priority", "source", "origin", "homepage", "repository", "created", "updated", "emoji", "icon"),
    *("risk", "dependencies", "date_added", "displayname", "repo", "trigger", "usage"),
}
_SPELLINGS = {re.sub(r"[-_]", "", key): key for key in (*_SKILL_KEYS, *_AGENT_LIMITS)}


def normalized(front: FrontMatter) -> FrontMatter:
    """`disallowedTools`, `disallowed-tools` and `disallowed_tools` are one key, and so on."""
    return replace(front, fields={_usual(key): field for key, field in front.fields.items()})


def key_fault(front: FrontMatter, is_agent: bool) -> Fault | None:
    """A limit that cannot be honoured."""
    usual, limits = normalized(front), _AGENT_LIMITS if is_agent else _SKILL_LIMITS
    for key, field in front.fields.items():
        if (other := usual.fields[_usual(key)]) is not field and front.items(key) != usual.items(_usual(key)):
            return Fault(other.line, f"`{field.key}` and `{other.key}` are one key, given twice")
        if not _is_known(_usual(key), is_agent) and (limit := meant(key, _SPELLINGS.values())) in limits:
            return Fault(field.line, f"`{field.key}` looks like a misspelled `{limit}`, which sets a limit")
    if is_agent and usual.word("isolation").lower() not in ("", "none", "false", "null", "worktree"):
        reason = "`isolation` must be worktree. Without the key, the subagent changes your own files"
        return Fault(usual.fields["isolation"].line, reason)
    if is_agent and usual.word("permissionmode").lower() not in MODES:
        reason = "`permissionMode` must be default, acceptEdits, auto, dontAsk, plan or bypassPermissions"
        return Fault(usual.fields["permissionmode"].line, reason)
    return None


def remarks(front: FrontMatter, is_agent: bool, *, only_limits: bool = False) -> list[Fault]:
    """What has no effect. `only_limits` leaves out the keys that may be the author's own."""
    found = [
        Fault(field.line, f"`{field.key}` has no effect in a {'subagent' if is_agent else 'skill'} here.")
        for key, field in front.fields.items()
        if not _is_known(key, is_agent) and (key, field.word()) != ("shell", "bash") and field.text()
        if not only_limits or key in (*_SKILL_LIMITS, *_AGENT_LIMITS)
    ]
    for key, values in {"effort": EFFORTS, **({"memory": MEMORIES} if is_agent else {})}.items():
        if not only_limits and front.word(key).lower() not in ("", "inherit", "none", "false", *values):
            found.append(Fault(front.fields[key].line, f"`{key}` must be one of {', '.join(values)}."))
    if is_agent and (tools := front.fields.get("tools")) and tools.earlier:
        found.append(
            Fault(
                tools.line,
                "`tools` is given twice, so the subagent gets only the tools that are in both lists.",
            )
        )
    if is_agent and not only_limits:
        found += [
            Fault(front.fields["mcpservers"].line, text) for text in front_servers(front, Origin(""))[2]
        ]
    problems = {entry.problem: entry.valid for entry in front_hooks(front, Origin("")) if entry.problem}
    return found + [Fault(front.fields["hooks"].line, text, valid=valid) for text, valid in problems.items()]


def front_hooks(front: FrontMatter, origin: Origin) -> Iterator[HookEntry]:
    if not (field := front.fields.get("hooks")):
        return
    try:
        value = _yaml_value(field)
    except UserError as error:
        text, fault = f"hooks: {field.value}\n", str(error)
        yield from list(unreadable_hooks(text, origin, fault)) or [HookEntry([], problem=f"{fault}.")]
    else:
        yield from read_hooks(value, origin)


def front_servers(front: FrontMatter, origin: Origin) -> tuple[list[str], list[McpServer], list[str]]:
    """From `mcpServers`: the servers that it names, those that it defines, and what is wrong."""
    if not (field := front.fields.get("mcpservers")):
        return [], [], []
    try:
        value = _yaml_value(field)
    except UserError as error:
        return [], [], [f"{error}."]
    items = value if isinstance(value, list) else [value]
    names = [name for item in items if isinstance(item, str) for name in item.replace(",", " ").split()]
    defined = {name: config for item in items if isinstance(item, dict) for name, config in item.items()}
    layer = Layer("user", origin)
    layer.data = {"mcpServers": defined}
    entries = list(server_entries(layer))
    # Any other entry stands in for a limit on a server's tools, which has no place here.
    servers = [entry.value for entry in entries] if all(each.key == "mcpServers" for each in entries) else []
    problems = [problem.message for problem in layer.problems]
    if entries and not servers:
        problems = [
            "`mcpServers` limits a server's tools, so none is started. Use `disallowedTools` for that."
        ]
    return names, servers, problems


def _yaml_value(field: Field) -> Any:
    import yaml

    text = f"key: {field.value}\n"
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):  # A few can fill memory.
            raise ValueError("aliases are not supported")
        return json.loads(json.dumps(yaml.safe_load(text)["key"], default=str))
    except (yaml.YAMLError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(f"`{field.key}` is not valid YAML ({getattr(error, 'problem', error)})") from error


def _usual(key: str) -> str:
    return _SPELLINGS.get(re.sub(r"[-_]", "", key), key)


def _is_known(key: str, is_agent: bool) -> bool:
    return key in _HARMLESS or key in ((*_AGENT_LIMITS, "mcpservers") if is_agent else _SKILL_KEYS)
