"""How a call is shown, given only its tool's name: also for a stored call, and for a tool that we lack."""

import re
from pathlib import Path

from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line
from lsp_agent.tools.agent import AgentTool
from lsp_agent.tools.ask_user_question import AskUserQuestion
from lsp_agent.tools.base import Tool
from lsp_agent.tools.bash import Bash
from lsp_agent.tools.bash_output import BashOutput
from lsp_agent.tools.delete import Delete
from lsp_agent.tools.edit import Edit
from lsp_agent.tools.enforce import Enforce
from lsp_agent.tools.exit_plan_mode import ExitPlanMode
from lsp_agent.tools.facts import Facts, Heading
from lsp_agent.tools.glob import Glob
from lsp_agent.tools.grep import Grep
from lsp_agent.tools.mcp_call import McpCall
from lsp_agent.tools.mcp_direct import mcp_title
from lsp_agent.tools.mcp_resource_list import ListMcpResources
from lsp_agent.tools.mcp_resource_read import ReadMcpResource
from lsp_agent.tools.mcp_search import McpSearch
from lsp_agent.tools.memory import MemoryTool
from lsp_agent.tools.move import Move
from lsp_agent.tools.navigate import Navigate
from lsp_agent.tools.notebook_edit import NotebookEdit
from lsp_agent.tools.read import Read
from lsp_agent.tools.recall import Recall
from lsp_agent.tools.skill import SkillTool
from lsp_agent.tools.structured_output import StructuredOutput
from lsp_agent.tools.web_fetch import WebFetch
from lsp_agent.tools.web_search import WebSearch
from lsp_agent.tools.write import Write

_TASKS_SHOWN = 20


class _TodoWrite(Tool):
    """Claude Code's to-do list, in an imported conversation."""

    name = "TodoWrite"
    label = "Update the to-do list"

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        todos = arguments.get("todos")
        tasks = [each for each in todos if isinstance(each, dict)] if isinstance(todos, list) else []
        done = [task.get("status") == "completed" for task in tasks]
        lines = [
            f"{'☑' if is_done else '☐'} {one_line(str(task.get('content', '')), 200)}"
            for task, is_done in zip(tasks[:_TASKS_SHOWN], done, strict=False)
        ]
        return Facts(summary=f"{sum(done)} of {len(done)} done" * bool(done), preview="\n".join(lines))


_TOOLS: dict[str, type[Tool]] = {
    tool.name: tool
    for tool in (
        *(Read, Grep, Glob, Navigate, Edit, Write, NotebookEdit, Move, Delete, Bash, BashOutput, AgentTool),
        *(WebFetch, WebSearch, Recall, MemoryTool, SkillTool, Enforce, ExitPlanMode, AskUserQuestion),
        *(McpCall, McpSearch, ListMcpResources, ReadMcpResource, StructuredOutput, _TodoWrite),
    )
}
_TOOLS |= {"MultiEdit": Edit}


def heading_of(name: str, arguments: Json, root: Path) -> Heading:
    if name.startswith("mcp__"):
        return Heading(mcp_title(name))
    if tool := _TOOLS.get(name):
        return tool.heading(arguments, root)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).capitalize()
    subjects = (arguments.get(key) for key in ("subject", "description", "query", "command"))
    return Heading(f"{words} {next((each for each in subjects if isinstance(each, str)), '')}".strip())


def tool_named(name: str) -> type[Tool]:
    """Only for its class methods."""
    return McpCall if name.startswith("mcp__") else _TOOLS.get(name, Tool)
