"""The syntax of a rule, `Tool` or `Tool(specifier)`, and how it matches names, commands and hosts."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from lsp_agent.system.errors import UserError

READERS = ("Read", "Glob", "Grep")
WRITERS = ("Edit", "Write", "NotebookEdit", "Move", "Delete")
RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool")
ANSWER_TOOL = "StructuredOutput"
FREE = (
    ANSWER_TOOL,
    *RESOURCE_TOOLS,
    "Navigate",
    "Recall",
    "Memory",
    "Skill",
    "Agent",
    "AskUserQuestion",
    "ExitPlanMode",
    "McpSearch",
    "BashOutput",
    "Enforce",
)
TOOLS = (*READERS, *WRITERS, *FREE, "Bash", "WebFetch", "WebSearch")
MAX_RULE_CHARS = 4000
ARGS = "<args>"  # In a Bash rule, arguments that are not options.
# Claude Code's tools for what BashOutput does, with the action that each stands for.
JOB_TOOLS = {"TaskOutput": "read", "TaskStop": "stop", "KillShell": "stop", "KillBash": "stop"}
# Rules and flags that were written for Claude Code name these. They are no misspellings of ours.
_OTHER_TOOLS = """
    Artifact BatchTool CronCreate CronDelete CronList EndConversation EnterPlanMode EnterWorktree ExitWorktree
    GlobTool GrepTool ListAgents LS LSP Monitor MultiEdit NotebookRead PowerShell PushNotification
    RefreshMcpTools RemoteTrigger Replace ReportFindings ScheduleWakeup SendMessage SendUserFile
    ShareOnboardingGuide SlashCommand Task TaskCreate TaskGet TaskList TaskUpdate TodoRead TodoWrite
    ToolSearch View WaitForMcpServers Workflow
"""
CLAUDE_CODE_TOOLS = (*JOB_TOOLS, *_OTHER_TOOLS.split())

_NAMES = {name.lower(): name for name in TOOLS} | {"task": "Agent", "multiedit": "Edit"}
_RULE = re.compile(r"([\w*][\w*.:-]*+)\s*+(?:\((.*)\))?", re.DOTALL)
_PARAMETER = re.compile(r"([\w-]+)\s*:\s*(.*)", re.DOTALL)
# The parameter that a tool's own specifier is about.
_MAIN_PARAMETERS = {
    "Bash": ("command",),
    "Agent": ("subagent_type",),
    "Skill": ("skill",),
    **dict.fromkeys(READERS + WRITERS, ("file_path", "notebook_path", "path", "source", "destination")),
}


@dataclass(frozen=True)
class Rule:
    tool: str
    specifier: str | None  # None covers every use of the tool.

    def __str__(self) -> str:
        return self.tool if self.specifier is None else f"{self.tool}({self.specifier})"

    def names(self, tool: str) -> bool:
        if "*" in self.tool:
            return _fits(self.tool.split("*"), tool)
        is_server = self.tool.startswith("mcp__") and self.tool.count("__") == 1
        return tool == self.tool or (is_server and tool.startswith(f"{self.tool}__"))

    @property
    def is_exact(self) -> bool:
        return self.specifier is not None and len(self._forms[0]) == 1

    def matches(self, text: str) -> bool:
        """Whether the specifier fits a command or a name. `ls *` and `ls:*` fit a plain `ls` too."""
        return any(_fits(pieces, text) for pieces in self._forms)

    def matches_name(self, name: str) -> bool:
        """Whether the specifier fits a subagent or a skill, in any case, with or without its namespace."""
        written = Rule(self.tool, (self.specifier or "*").lower().removeprefix("/"))
        name = name.lower()
        return any(map(written.matches, (name, name.replace(":", " "), name.rpartition(":")[2])))

    def matches_input(self, arguments: Mapping[str, object]) -> bool:
        """Whether the specifier is `parameter:value`, and the call gives that parameter that value."""
        found = _PARAMETER.fullmatch(self.specifier or "")
        if not found or found[1] in _MAIN_PARAMETERS.get(self.tool, ()):
            return False
        value = arguments.get(found[1])
        if not isinstance(value, str | int | float):
            return False
        text = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
        return _fits(_pieces(found[2]), text)

    def without_parameter_name(self) -> "Rule | None":
        """`Bash(rm *)` for `Bash(command:rm *)`, which would miss `ls; rm x` if it were matched as text."""
        found = _PARAMETER.fullmatch(self.specifier or "")
        if not found or not found[2] or found[1] not in _MAIN_PARAMETERS.get(self.tool, ()):
            return None
        if found[2] == "*":  # `Bash(command:*)` is about the shell's `command`.
            return None if self.tool == "Bash" else Rule(self.tool, None)
        is_path = self.tool in READERS + WRITERS
        return Rule(self.tool, re.sub(r"^/(?!/)", "//", found[2]) if is_path else found[2])

    def matches_host(self, host: str) -> bool:
        if self.specifier is None:
            return True
        pattern = plain_host(self.specifier.removeprefix("domain:").strip())
        # `example.*` must not stretch to `example.evil.com`; only a leading star spans labels.
        wanted, labels = pattern.split("."), host.split(".")
        if wanted[0] == "*":
            labels = labels[-len(wanted) :]
        return len(wanted) == len(labels) and all(map(_fits, (each.split("*") for each in wanted), labels))

    @cached_property
    def _forms(self) -> list[list[str]]:
        written = self.specifier or "*"
        # Pasted text brings doubled and no-break spaces, which must not make a deny rule miss.
        spellings = dict.fromkeys(
            re.sub(r" ?:\*$", " *", text) for text in (written, " ".join(written.split()))
        )
        return [
            _pieces(text) for text in (*spellings, *(text[:-2] for text in spellings if text.endswith(" *")))
        ]


def _pieces(specifier: str) -> list[str]:
    """The literal text between the wildcards."""
    pieces = [""]
    for token in re.findall(r"\\[\\()*]|.", specifier, re.DOTALL):
        if token == "*":
            pieces.append("")
        else:
            pieces[-1] += token[-1]
    return pieces


def _fits(pieces: Sequence[str], text: str) -> bool:
    """Wildcard matching in one pass, where a regular expression could backtrack for ever."""
    if len(pieces) == 1:
        return text == pieces[0]
    if not text.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.endswith(pieces[-1], position)


def plain_host(host: str) -> str:
    host = host.lower().rstrip(".")
    with suppress(UnicodeError):
        return host.encode("idna").decode()
    return host


def literal(text: str) -> str:
    """Text as a specifier that matches only itself."""
    return re.sub(r"[\\()*]", r"\\\g<0>", text)


def parse_rule(text: str) -> Rule:
    if len(text) > MAX_RULE_CHARS:
        raise UserError(f"The rule {text[:40]}… is longer than {MAX_RULE_CHARS:,} characters.")
    match = _RULE.fullmatch(text.strip())
    if not match or "\0" in text:
        raise UserError(f"{text!r} is not a rule. Write Tool or Tool(specifier), such as Bash(npm test *).")
    tool, specifier = _NAMES.get(match[1].lower(), match[1]), match[2] and match[2].strip()
    if specifier == "":
        raise UserError(f"{text} has nothing in its parentheses. Write {tool} alone to cover every use.")
    if specifier in (None, "*"):
        return Rule(tool, None)
    if tool == "WebFetch" and not re.fullmatch(
        r"domain:\s*([\w*.-]+|[\da-fA-F:]*:[\da-fA-F]*:\w*)", specifier
    ):
        raise UserError(f"{text} must name a host alone, as in WebFetch(domain:example.com).")
    if tool not in (*READERS, *WRITERS, "Bash", "WebFetch", "Agent", "Skill", "Memory") and (
        tool in TOOLS or tool.startswith("mcp__") or "*" in tool
    ):
        raise UserError(f"{text} cannot have a specifier. Write {tool} alone.")
    return Rule(tool, specifier)


def split_rules(text: str) -> list[str]:
    """Split a list at the commas and spaces outside parentheses."""
    rules, depth = [""], 0
    for token in re.findall(r"\\.|\s++\(|[^\\(),\s]+|\s+|.", text, re.DOTALL):
        if depth == 0 and (token == "," or token.isspace()):
            rules.append("")
            continue
        depth = max(0, depth + (token.strip() == "(") - (token == ")"))
        rules[-1] += token
    return [rule.strip() for rule in rules if rule.strip()]
