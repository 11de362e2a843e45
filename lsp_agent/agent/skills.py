"""Puts a skill to use, for the model or for the user."""

import secrets
from dataclasses import replace

from lsp_agent.agent.attachments import Attachments
from lsp_agent.agent.calls import SKILL_CALL, Calls
from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.trust import skill_trust_line
from lsp_agent.api.requests import Request
from lsp_agent.extensions.scripts import project_variables
from lsp_agent.instructions.placeholders import with_variables
from lsp_agent.instructions.skills import Skill
from lsp_agent.log.entries import Note, SkillUse
from lsp_agent.log.store import StoreError
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.tools.agent import AgentTool
from lsp_agent.tools.bash import Bash
from lsp_agent.tools.skill import SkillTool


class Skills:
    def __init__(self, state: AgentState, hooks: HookRunner, calls: Calls, attachments: Attachments) -> None:
        self._state = state
        self._hooks = hooks
        self._calls = calls
        self._attachments = attachments

    async def load_for_user(self, skill: Skill, arguments: str, words: str) -> str:
        """The skill's instructions, or its subagent's answer."""
        fields = {"expansion_type": "slash_command", "command_args": arguments, "prompt": words}
        hook = await self._hooks.fire(
            "UserPromptExpansion", skill.name, after_changes=False, **_about(skill), **fields
        )
        if hook.blocked is not None:
            raise UserError(f"A UserPromptExpansion hook stopped /{skill.name}: {hook.blocked}")
        body = "\n\n".join(filter(None, [await self._expand(skill, arguments, by_user=True), hook.context]))
        return await self._fork(skill, await self._with_mentions(body)) if self.forks(skill) else body

    def forks(self, skill: Skill) -> bool:
        """An agent that cannot start a subagent does the work itself, unless that would drop limits."""
        is_plain = skill.agent == "general-purpose"
        return bool(skill.agent) and (self._state.offers(AgentTool.name) or not is_plain)

    async def preload(self, name: str) -> None:
        """For a subagent's `skills`. A main agent has many turns, and gets each skill once."""
        skill = self._for_model(name)
        if any(use.entry.name == skill.name for use in self._state.log.live(SkillUse)):
            return
        call = Call(SkillTool.name, name=skill.name, other_names=tuple(skill.spellings))
        verdict = self._state.checkout.policy.judge(call, "default")
        if verdict.decision != "allow":
            raise UserError(verdict.reason)
        text = await self._load(replace(skill, agent=None), "")
        self._state.window.append(Note(f"The skill {name} is loaded. Follow it:\n\n{text}"))

    async def load_for_model(self, name: str, arguments: str) -> str:
        return await self._load(self._for_model(name), arguments)

    def _for_model(self, name: str) -> Skill:
        catalog = self._state.checkout.catalog
        if not ((skill := catalog.skill_named(name)) and skill.model_invocable):
            names = ", ".join(skill.name for skill in catalog.skills() if skill.model_invocable)
            raise UserError(f"There is no skill {name} for you to use. There are: {names or 'none'}.")
        return skill

    async def _load(self, skill: Skill, arguments: str) -> str:
        body = await self._expand(skill, arguments, by_user=False)
        text = await self._with_mentions(body)
        if self.forks(skill):
            answer = await self._fork(skill, text)
            return f"The skill {skill.name} runs in the subagent {skill.agent}. Its result:\n\n{answer}"
        self._state.log.append(SkillUse(body, skill.name))
        return text

    async def _expand(self, skill: Skill, arguments: str, by_user: bool) -> str:
        """Its instructions, filled in. Its allowed tools and its model hold for the rest of the turn."""
        state, settings, turn = self._state, self._state.checkout.settings, self._state.turn
        for remark in skill.remarks:
            state.session.warn_once(f"The skill {skill.name}: {remark}", "settings")
        variables = {
            "CLAUDE_SKILL_DIR": skill.path.parent.as_posix(),
            "CLAUDE_PROJECT_DIR": project_variables(settings)["CLAUDE_PROJECT_DIR"],
            "CLAUDE_SESSION_ID": state.choices.log.id,
            "CLAUDE_EFFORT": state.choices.effort_for(state.model, skill.effort or state.effort) or "",
            **dict(skill.variables),
        }
        # `--allowedTools` is the whole list, so the model cannot add to it by picking a skill.
        may_add = by_user or settings.flags.allowed_tools is None
        if may_add and (not skill.from_project or settings.granted(skill_trust_line(skill))):
            turn.rules += (with_variables(rule, variables) for rule in skill.allowed_tools)
        about = {**_about(skill), "invoked_by": "user" if by_user else "claude"}

        async def run(command: str) -> str:
            try:
                folds = not self.forks(skill)  # A subagent could not recall from this log.
                return await self._calls.run_for_skill(
                    _call_id(), Bash.name, {"command": command}, about, folds
                )
            except StoreError:
                raise
            except UserError as error:
                problem = f"The skill {skill.name} could not run `{command}`. {error}"
                if by_user and not state.options.interactive:  # Or CI would pass on a review of nothing.
                    raise UserError(problem) from error
                state.session.warn_once(problem)
                return f"[`{command}` did not run. {error}]"

        body = await state.checkout.catalog.expand(skill, arguments, variables, run)
        if not (state.is_subagent or self.forks(skill)):
            turn.model = state.choices.model_for(skill.model, state.model) or turn.model
            turn.effort = skill.effort or turn.effort
        if skill.path.name == "SKILL.md":
            return f"{body}\n\n(This skill's files are in {skill.path.parent}.)"
        return body

    async def _fork(self, skill: Skill, task: str) -> str:
        call_id = _call_id()
        arguments = {"prompt": task, "subagent_type": skill.agent, "description": f"/{skill.name}"}
        self._state.turn.forks[call_id] = skill
        return await self._calls.run_for_skill(call_id, AgentTool.name, arguments, _about(skill))

    async def _with_mentions(self, body: str) -> str:
        gathered = await self._attachments.gather(Request(), body)
        attached = (f"{each.title}:\n{each.text}" for each in gathered.attachments)
        return "\n\n".join([body, *attached, *gathered.problems])


def _call_id() -> str:
    return f"{SKILL_CALL}{secrets.token_hex(8)}"


def _about(skill: Skill) -> dict[str, str]:
    """For hooks."""
    source = "plugin" if skill.plugin else "projectSettings" if skill.from_project else "userSettings"
    return {"command_name": skill.name, "command_source": source}
