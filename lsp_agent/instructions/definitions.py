"""A skill, a custom command or a subagent, as its file defines it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from lsp_agent.instructions.definition_keys import (
    MEMORIES,
    MODES,
    front_hooks,
    front_servers,
    key_fault,
    normalized,
    remarks,
)
from lsp_agent.instructions.front_matter import Fault, Field, FrontMatter
from lsp_agent.instructions.globs import Glob
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.placeholders import with_variables
from lsp_agent.instructions.rules import rule_scope
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.values import EFFORTS, McpServer, ModeName, Origin

MAX_DESCRIPTION = 1536

Sort = Literal["skill", "command", "agent"]


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    argument_hint: str = ""
    allowed_tools: tuple[str, ...] = ()  # As written. A project's count only once the user trusts them.
    model: str | None = None
    model_invocable: bool = True
    user_invocable: bool = True
    code_action: str | None = None  # The title under which it is offered in the editor.
    from_project: bool = False
    aliases: tuple[str, ...] = ()  # It answers to these too.
    spellings: tuple[str, ...] = ()  # What restricts any of these names restricts it.
    plugin: str = ""
    managed: bool = False
    subfolder: str = ""  # The part of the project that it is for.
    body: str = field(default="", repr=False)
    disallowed_tools: tuple[str, ...] = ()
    agent: str | None = None  # The subagent that it runs in, whose limits then hold.
    hooks: tuple[Hook, ...] = ()  # A project's run only once the user trusts them.
    remarks: tuple[str, ...] = ()  # What in its front matter has no effect.
    variables: tuple[tuple[str, str], ...] = ()  # A plugin's: each `${NAME}` in the body, with its value.
    argument_names: tuple[str, ...] = ()
    effort: str | None = None
    background: bool = False  # With `agent`.
    paths: tuple[Glob, ...] | None = None  # The model is told of it once it has seen such a file.


@dataclass(frozen=True)
class AgentDefinition:
    name: str
    description: str
    prompt: str
    tools: tuple[str, ...] | None = None  # None: all of them.
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None
    max_turns: int | None = None
    path: Path | None = None
    mode: ModeName | None = None
    isolated: bool = False  # It works in a worktree of its own.
    from_project: bool = False
    plugin: str = ""
    managed: bool = False
    hooks: tuple[Hook, ...] = ()
    remarks: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()  # As a skill's. A name may hold a dot: `user_config.KEY`.
    effort: str | None = None
    background: bool = False
    skills: tuple[str, ...] = ()  # Loaded before its task.
    memory: str | None = None  # One of `MEMORIES`.
    initial_prompt: str = ""  # Goes before the first prompt, if it is the main agent.
    server_names: tuple[str, ...] = ()  # The MCP servers of the settings that it names.
    servers: tuple[McpServer, ...] = ()  # Those that it defines. A project's wait for trust.

    @property
    def system(self) -> str:
        return with_variables(self.prompt, dict(self.variables))


def is_note(path: Path, page: Page, sort: Sort) -> bool:
    """A README among subagents or commands is for people."""
    return sort != "skill" and path.stem.lower() == "readme" and not page.front.fields


def definition_fault(page: Page, sort: Sort, in_plugin: bool = False) -> Fault | None:
    """Why the file cannot be used. Guessing could drop a limit such as `tools`."""
    front = normalized(page.front)
    if front.fault:
        return Fault(front.fault.line, f"the front matter cannot be read: {front.fault.message}")
    if not page.body.strip():
        return Fault(0, "it has no text below the front matter", valid=bool(front.text("description")))
    if sort == "agent":
        if not (front.text("description") or in_plugin):
            return Fault(0, "a subagent needs a `description` in its front matter, to say when to use it")
        if (turns := front.word("maxturns")) and not re.fullmatch(r"[1-9][0-9]{0,8}", turns):
            return Fault(front.fields["maxturns"].line, "`maxTurns` must be a whole number above 0")
    return key_fault(page.front, sort == "agent")


def definition_remarks(page: Page, sort: Sort) -> list[Fault]:
    """The limits and hooks that have no effect in a file that can be used."""
    return remarks(normalized(page.front), sort == "agent", only_limits=True)


def read_skill(path: Path, page: Page, name: str, from_project: bool) -> Skill:
    front = normalized(page.front)
    title = front.text("code-action")
    if front.word("code-action").lower() in ("true", "yes", "false", "no"):
        title = name if front.flag("code-action", False) else ""
    is_fork, scope = front.word("context").lower() == "fork", rule_scope(front)
    names = (name for item in front.items("arguments") for name in item.split())
    folders = {name: str(path.parent) for name in ("CLAUDE_PLUGIN_ROOT", "CLAUDE_SKILL_DIR")}
    return Skill(
        name=name,
        description=f"{_description(page)} {front.text('when_to_use')}".strip()[:MAX_DESCRIPTION],
        path=path,
        argument_hint=front.text("argument-hint"),
        allowed_tools=_tools(front.fields.get("allowed-tools")),
        model=_model(front),
        model_invocable=front.word("disable-model-invocation").lower() in ("", "false", "no", "off", "0"),
        user_invocable=front.flag("user-invocable", True),
        code_action=title or None,
        from_project=from_project,
        body=page.body.strip(),
        disallowed_tools=_tools(front.fields.get("disallowed-tools")),
        agent=(front.word("agent") or "general-purpose") if is_fork else None,
        argument_names=() if ":" in front.text("arguments") else tuple(filter(_is_name, names)),
        effort=_one_of(front, "effort", EFFORTS),
        background=front.flag("background", False),
        paths=tuple(scope.globs) if scope.globs and path.name == "SKILL.md" else None,
        hooks=_hooks(front, f"the skill {name}", variables=tuple(folders.items())),
        remarks=tuple(remark.message for remark in remarks(front, is_agent=False)),
    )


def agent_name(path: Path, page: Page) -> str:
    return page.front.word("name") or path.stem


def read_agent(path: Path, page: Page, name: str, from_project: bool) -> AgentDefinition:
    front = normalized(page.front)
    server_names, servers, _ = front_servers(front, Origin(f"the subagent {name}"))
    return AgentDefinition(
        name=name,
        description=_description(page)[:MAX_DESCRIPTION],
        prompt=page.body.strip(),
        tools=_only_tools(front.fields.get("tools") or front.fields.get("allowed-tools")),
        disallowed_tools=_tools(front.fields.get("disallowed-tools")),
        model=_model(front),
        max_turns=int(front.word("maxturns") or 0) or None,
        path=path,
        mode=MODES.get(front.word("permissionmode").lower()),
        effort=_one_of(front, "effort", EFFORTS),
        background=front.flag("background", False),
        skills=tuple(name for item in front.items("skills") for name in item.split()),
        memory=_one_of(front, "memory", MEMORIES),
        server_names=tuple(server_names),
        servers=tuple(servers),
        initial_prompt=front.text("initialprompt"),
        isolated=front.word("isolation").lower() == "worktree",
        from_project=from_project,
        hooks=_hooks(front, f"the subagent {name}", once=False),
        remarks=tuple(remark.message for remark in remarks(front, is_agent=True)),
    )


def _hooks(front: FrontMatter, owner: str, **changes: Any) -> tuple[Hook, ...]:
    return tuple(replace(entry.hook, **changes) for entry in front_hooks(front, Origin(owner)) if entry.hook)


def _description(page: Page) -> str:
    return page.front.text("description") or page.text.partition("\n")[0].lstrip("# ")[:100]


def _only_tools(given: Field | None) -> tuple[str, ...] | None:
    """None for all. If the key is given twice, both lists limit the subagent."""
    lists = []
    while given:
        if (tools := _tools(given)) != ("*",) and (tools or given.word()):
            lists.append(tools)
        given = given.earlier
    if not lists:
        return None
    named = dict.fromkeys(rule for tools in lists for rule in tools)
    return tuple(rule for rule in named if all(rule in t or rule.partition("(")[0] in t for t in lists))


def _tools(given: Field | None) -> tuple[str, ...]:
    """Commas or spaces part them, but not inside `Bash(git log *)`."""
    rule = r"[^\s(]+\(.*?\)(?=\s+[A-Za-z]|\s*$)|\S+\(.*|\S+"
    return tuple(found for item, _ in given.items() for found in re.findall(rule, item)) if given else ()


def _is_name(word: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d][\w-]*", word)) and word != "ARGUMENTS"


def _one_of(front: FrontMatter, key: str, values: Sequence[str]) -> str | None:
    return word if (word := front.word(key).lower()) in values else None


def _model(front: FrontMatter) -> str | None:
    return None if front.word("model") in ("", "inherit") else front.word("model")
