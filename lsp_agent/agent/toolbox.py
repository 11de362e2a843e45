"""The list of tools, and which of them an agent gets."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from lsp_agent.agent.check_lifting import ask_to_lift
from lsp_agent.agent.check_making import CheckMaker
from lsp_agent.agent.file_gate import FileGate
from lsp_agent.agent.own_memory import MEMORY_TOOLS, memory_folder
from lsp_agent.agent.plans import propose
from lsp_agent.agent.skills import Skills
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.subagents import definition_of
from lsp_agent.agent.user_questions import ask_user, can_ask
from lsp_agent.agent.web_searches import WebSearches
from lsp_agent.api.events import Notice, Offer
from lsp_agent.extensions.mcp.listing import McpTool
from lsp_agent.instructions.memory import MemoryChange
from lsp_agent.instructions.skills import AgentDefinition
from lsp_agent.log.entries import Frame, Remembered
from lsp_agent.permissions.rule_checks import tool_of
from lsp_agent.settings.servers import prefix_of
from lsp_agent.tools.agent import AgentTool, Delegate
from lsp_agent.tools.ask_user_question import AskUserQuestion
from lsp_agent.tools.base import Tool
from lsp_agent.tools.bash import Bash
from lsp_agent.tools.bash_output import BashOutput
from lsp_agent.tools.delete import Delete
from lsp_agent.tools.edit import Edit
from lsp_agent.tools.enforce import Enforce
from lsp_agent.tools.exit_plan_mode import ExitPlanMode
from lsp_agent.tools.glob import Glob
from lsp_agent.tools.grep import Grep
from lsp_agent.tools.mcp_call import McpCall
from lsp_agent.tools.mcp_direct import McpDirect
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


class Toolbox:
    def __init__(self, state: AgentState, skills: Skills, files: FileGate, delegate: Delegate) -> None:
        self._state = state
        self._skills = skills
        self._files = files
        self._delegate = delegate

    def tools(self) -> list[Tool]:
        state = self._state
        tools = self._within(state.role.definition) if state.role.definition else self._for_main_agent()
        if state.is_subagent or (schema := state.options.output_schema) is None:
            return tools
        return [*tools, StructuredOutput(schema, lambda answer: setattr(state.turn, "answer", answer))]

    def passed_on(self) -> list[str]:
        """The tools that a subagent may have. A main agent's own `tools` do not limit its subagents."""
        state = self._state
        if state.role.definition:
            return [tool.name for tool in self._for_main_agent()]
        return list(filter(state.tool_called, state.tools))

    def is_usable(self, name: str) -> bool:
        """A tool that no call could succeed with is not worth its tokens."""
        state, checkout = self._state, self._state.checkout
        ruled = Bash.name if name == BashOutput.name else name
        whole = checkout.policy.rules().restricting(
            lambda rule: rule.specifier is None and rule.tool == ruled
        )
        if any(rule.kind == "deny" for rule in whole):
            return False
        # A user who is there may add a server or change the mode, and should then keep the cache.
        match name:
            case SkillTool.name:
                return any(skill.model_invocable for skill in checkout.catalog.definitions()[0])
            case McpSearch.name | McpCall.name:
                return state.options.interactive or bool(checkout.mcp.states())
            case ListMcpResources.name | ReadMcpResource.name:
                return any(server.has_resources for server in checkout.mcp.states())
            case MemoryTool.name:
                return checkout.settings.current().auto_memory != "off"
            case AskUserQuestion.name:
                return can_ask(state)
            case WebSearch.name:
                return WebSearches(state).is_available()
            case ExitPlanMode.name:
                return state.options.interactive or state.mode == "plan"
        return True

    def mcp_cost(self, tools: Sequence[McpTool]) -> int:
        return sum(
            self._state.tokens(json.dumps([tool.name, tool.description, tool.schema])) for tool in tools
        )

    def _built_in(self) -> list[Tool]:
        state, checkout, shell = self._state, self._state.checkout, self._state.environment.shell
        languages = checkout.workspace.languages
        for_all = [
            Read(),
            Write(),
            Edit(),
            NotebookEdit(),
            Glob(),
            Grep(),
            Move(),
            Delete(),
            Bash(shell, state.checkout.shell_variables()),
            BashOutput(shell) if state.is_subagent else BashOutput(shell, state.environment.background.find),
            *([Navigate()] if languages and languages.can_navigate else []),
            Recall(state.log, state.result_cap, state.window.holdings),
            SkillTool(self._skills.load_for_model, checkout.catalog.skill_named),
            WebFetch(),
            WebSearch(WebSearches(state)),
        ]
        if state.is_subagent:
            return for_all
        return [
            *for_all,
            MemoryTool(checkout.memory, checkout.settings, self._announce_memory),
            Enforce(CheckMaker(state, self._files).make, partial(ask_to_lift, state)),
            AgentTool(lambda name: definition_of(checkout.catalog, name).name, self._delegate),
            AskUserQuestion(partial(ask_user, state)),
            ExitPlanMode(partial(propose, state.session, state.choices)),
        ]

    def _for_main_agent(self) -> list[Tool]:
        state, built_in, wanted = self._state, self._built_in(), self._state.options.tools
        for name in sorted(set(wanted or ()) - {tool.name for tool in built_in} - {StructuredOutput.name}):
            state.session.warn_once(f"--tools: there is no tool {name} here.")
        has_servers = wanted is None or state.checkout.mcp.states()
        chosen = [tool for tool in built_in if wanted is None or tool.name in wanted]
        return [*chosen, *(self._mcp() if has_servers else [])]

    def _within(self, definition: AgentDefinition) -> list[Tool]:
        def named(tool: Tool, names: Sequence[str]) -> bool:
            return any(tool_of(name).names(tool.name) for name in names)

        state, mcp, refused = self._state, self._state.checkout.mcp, definition.disallowed_tools
        available = state.role.inherited_tools if state.is_subagent else state.options.tools
        tools = [tool for tool in self._built_in() if available is None or tool.name in available]
        for_memory = MEMORY_TOOLS if memory_folder(state) else ()
        if definition.tools is None and not any(name.startswith("mcp__") for name in refused):
            tools += self._mcp() if mcp.states() else []
        else:  # McpCall would reach every server's tools, so a limited subagent gets its own directly.
            tools += [McpDirect(mcp, tool) for tool in mcp.tools()]
            tools += [tool for tool in self._resource_tools() if tool.name in (definition.tools or ())]
        own = [McpDirect(servers, tool) for tool in servers.tools()] if (servers := state.own_servers) else []
        listed = [prefix_of(name).removesuffix("__") for name in definition.server_names]
        wanted = [
            tool for tool in tools if definition.tools is None or named(tool, [*definition.tools, *listed])
        ]
        return [
            *(tool for tool in tools if tool.name in for_memory),
            *(tool for tool in (*wanted, *own) if not named(tool, refused)),
        ]

    def _mcp(self) -> list[Tool]:
        """The fixed tools, and whole servers as long as they fit. A frozen list keeps what it has."""
        state, mcp = self._state, self._state.checkout.mcp
        tools: list[Tool] = [McpSearch(mcp), McpCall(mcp), *self._resource_tools()]
        room = state.budget.share(mcp.limits.listed_share())
        for server in sorted(mcp.states(), key=lambda server: len(server.tools)):
            cost = self.mcp_cost(server.tools)
            is_listed = cost <= room or server.always_load or bool(state.log.all(Frame))
            room -= cost if is_listed and not server.always_load else 0
            tools += [McpDirect(mcp, tool) for tool in server.tools if is_listed or tool.always_load]
        return tools

    def _resource_tools(self) -> list[Tool]:
        checkout = self._state.checkout
        return [ListMcpResources(checkout.mcp, checkout.policy.denies_server), ReadMcpResource(checkout.mcp)]

    def _announce_memory(self, change: MemoryChange) -> None:
        (record,) = self._state.log.append(Remembered(asdict(change)))
        emit = self._state.session.emit
        emit(Notice(change.summary, topic="memory", offers=[Offer("Undo", f"/undo memory {record.id}")]))
        if change.warning:
            emit(Notice(change.warning, "warning", "memory"))
