"""The main thread's role, and subagents: each a task run in a window of its own."""

from collections.abc import Sequence
from functools import partial

from lsp_agent.agent.briefing import briefing
from lsp_agent.agent.loop import Loop
from lsp_agent.agent.plans import propose
from lsp_agent.agent.project import Options
from lsp_agent.agent.role import Role
from lsp_agent.agent.rule_checks import tool_of
from lsp_agent.agent.thread import Thread
from lsp_agent.agent.toolbox import common_tools, mcp_tools, memory_tool
from lsp_agent.conversation.entries import Prompt, Reply, SkillUse
from lsp_agent.conversation.log import Log
from lsp_agent.instructions.skills import AgentDefinition
from lsp_agent.system.errors import UserError
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.agent import AgentTool
from lsp_agent.tools.base import Tool
from lsp_agent.tools.exit_plan_mode import ExitPlanMode
from lsp_agent.tools.mcp_direct import McpDirect

_EXPLORER_TOOLS = ("Read", "Glob", "Grep", "Navigate", "Recall")


def main_role(options: Options) -> Role:
    def tools(thread: Thread) -> list[Tool]:
        own = [
            *common_tools(thread),
            memory_tool(thread),
            AgentTool(lambda name: _definition(thread, name).name, partial(_run_subagent, thread)),
            ExitPlanMode(partial(propose, thread)),
        ]
        chosen = [tool for tool in own if options.tools is None or tool.name in options.tools]
        for name in sorted(set(options.tools or ()) - {tool.name for tool in own}):
            thread.project.warn_once(f"--tools: there is no tool {name} here.")
        has_servers = options.tools is None or thread.project.mcp.states()
        return [*chosen, *(mcp_tools(thread) if has_servers else [])]

    system = f"{prompt(__file__, 'system')}\n\n{options.extra_system}".strip()
    return Role(system, tools, max_turns=options.max_turns)


def _definition(thread: Thread, name: str) -> AgentDefinition:
    built_in = [
        AgentDefinition("Explore", "", prompt(__file__, "explorer"), _EXPLORER_TOOLS),
        AgentDefinition("general-purpose", "", prompt(__file__, "general")),
    ]
    known = {agent.name.lower(): agent for agent in [*built_in, *thread.project.catalog.agents()]}
    aliases = {"explorer": "explore", "general": "general-purpose", "plan": "explore"}
    for wanted in (name.lower(), aliases.get(name.lower(), "")):
        if fault := thread.project.catalog.agent_fault(wanted):
            raise UserError(f"The subagent {name} cannot run. {fault}.")
        if wanted in known:
            return known[wanted]
    names = ", ".join(agent.name for agent in known.values())
    raise UserError(f"There is no subagent {name}. There are: {names}.")


def _tools_for(definition: AgentDefinition, parent: Thread, thread: Thread) -> list[Tool]:
    def named(tool: Tool, names: Sequence[str]) -> bool:
        return any(tool_of(name).names(tool.name) for name in names)

    mcp, refused = thread.project.mcp, definition.disallowed_tools
    tools = [tool for tool in common_tools(thread) if parent.offers(tool.name)]
    if definition.tools is None and not any(name.startswith("mcp__") for name in refused):
        tools += mcp_tools(thread) if mcp.states() else []
    else:  # McpCall would reach every server's tools, so a limited subagent gets its own directly.
        tools += [McpDirect(mcp, tool) for tool in mcp.tools()]
    return [
        tool
        for tool in tools
        if (definition.tools is None or named(tool, definition.tools)) and not named(tool, refused)
    ]


async def _run_subagent(parent: Thread, name: str, task: str, call_id: str) -> str:
    definition = _definition(parent, name)
    for remark in definition.remarks:
        parent.project.warn_once(f"The subagent {definition.name}: {remark}", "settings")
    role = Role(
        system=f"{definition.prompt}\n\n{prompt(__file__, 'subagent')}",
        tools=partial(_tools_for, definition, parent),
        parent=call_id,
        model=parent.conversation.model_for(definition.model),
        max_turns=definition.max_turns,
        read_only=definition.tools is _EXPLORER_TOOLS,
        agent=definition,
    )
    thread = Thread(parent.conversation, Log(parent.project.store, parent=parent.log.id), role)
    if skill := parent.conversation.turn.forks.get(call_id):
        thread.log.append(SkillUse(task, skill))
    thread.window.freeze()
    thread.window.append(*await briefing(thread))
    thread.in_progress = {record.id for record in thread.window.append(Prompt(task))}
    ending = await Loop(thread).run()
    if ending.outcome == "done":
        return ending.text or "The subagent finished without an answer."
    said = [
        item.entry.said for item in thread.window.items if isinstance(item.entry, Reply) and item.entry.said
    ]
    return "\n\n".join([f"The subagent did not finish. {ending.text}", *said[-1:]])
