"""What skills and a subagent's file forbid, on top of the permission rules."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from lsp_agent.agent.own_memory import MEMORY_TOOLS, is_memory_call
from lsp_agent.agent.state import AgentState
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.log.entries import SkillUse
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.permissions.policy import Policy
from lsp_agent.permissions.rule_checks import policy_of, stays_within, tool_of


def skills_in_use(state: AgentState, since: int = 0) -> dict[str, Skill]:
    """Those loaded in the conversation after that entry, or by this subagent. The key names the last use."""
    main, uses = state.choices.log, {}
    for log in dict.fromkeys([main, state.log]):
        for record in log.all(SkillUse):
            if log.is_live(record.id) and (log is not main or record.id > since):
                uses[record.entry.name] = f"{log.parent and log.id}:{record.id}"
    found = ((use, state.checkout.catalog.last_seen(name)) for name, use in uses.items())
    return {use: skill for use, skill in found if skill}


def may_start(agent: AgentDefinition | None, subagent: str) -> bool:
    """`tools: Agent(a, b)` limits a main agent to those subagents."""
    own = [rule for rule in (agent and agent.tools) or () if tool_of(rule).names("Agent")]
    listed = [name.lower() for rule in own for name in re.findall(r"[^\s,()]+", rule.partition("(")[2])]
    return not (own and all("(" in rule for rule in own)) or any(
        fnmatchcase(subagent.lower(), name) for name in listed
    )


class Limits:
    """Made for one call. Its verdicts may look at files, so ask off the event loop."""

    def __init__(self, state: AgentState) -> None:
        self._root = state.root
        self._agent = state.role.definition
        self._is_memory_call = partial(is_memory_call, state)
        skills = skills_in_use(state, state.turn.began_after).values()
        self._forbidden = {f"the skill {s.name}": s.disallowed_tools for s in skills if s.disallowed_tools}

    def verdicts(self, call: Call) -> list[Verdict]:
        """Those that stand against the call."""
        found = [
            Verdict("deny", f"{call.tool} is not allowed while {owner} is in use.")
            for owner, rules in self._forbidden.items()
            if _forbids([rule for rule in rules if "(" not in rule], call)
        ]
        found += [policy.judge(call, "bypassPermissions") for policy in self.policies()]
        if (agent := self._agent) and not self._is_memory_call(call):
            own = [rule for rule in agent.tools or () if tool_of(rule).names(call.tool)]
            if _forbids(agent.disallowed_tools, call):
                found.append(Verdict("deny", f"The subagent {agent.name} may not change files this way."))
            elif call.tool == "Agent":
                if not may_start(agent, call.name or ""):
                    found.append(Verdict("deny", f"{agent.name} may use only {', '.join(own)}."))
            elif call.tool in MEMORY_TOOLS and agent.memory and agent.tools is not None and not own:
                found.append(Verdict("deny", f"{agent.name} may use {call.tool} only for its memory."))
            elif own and all("(" in rule for rule in own) and not stays_within(own, call, self._root):
                found.append(Verdict("deny", f"The subagent {agent.name} may use only {', '.join(own)}."))
        return [verdict for verdict in found if verdict.decision != "allow"]

    def reader(self, readable: Callable[[Path], bool]) -> Callable[[Path], bool]:
        readers = [readable, *(policy.reader() for policy in self.policies())]
        return readable if len(readers) == 1 else lambda path: all(reader(path) for reader in readers)

    def policies(self) -> list[Policy]:
        narrow = {owner: [rule for rule in rules if "(" in rule] for owner, rules in self._forbidden.items()}
        return [policy_of(self._root, "deny", rules, owner) for owner, rules in narrow.items() if rules]


def _forbids(rules: Sequence[str], call: Call) -> bool:
    """Files written for Claude Code know no Move, Delete or Navigate, so `Edit` or `Write` covers those."""
    changes_otherwise = bool(call.writes or call.removes) and call.tool not in ("Edit", "Write")
    return any(
        rule.names(call.tool) or (changes_otherwise and rule.tool in ("Edit", "Write"))
        for rule in map(tool_of, rules)
    )
