"""Puts a skill to use, for the model or for the user."""

import secrets

from lsp_agent.agent.attachments import Attachments
from lsp_agent.agent.calls import SKILL_CALL, Calls
from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.trust import skill_trust_line
from lsp_agent.api.requests import Request
from lsp_agent.instructions.skills import Skill
from lsp_agent.log.entries import SkillUse
from lsp_agent.log.store import StoreError
from lsp_agent.system.errors import UserError
from lsp_agent.tools.agent import AgentTool
from lsp_agent.tools.bash import Bash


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
        return await self._fork(skill, await self._with_mentions(body)) if skill.agent else body

    async def load_for_model(self, name: str, arguments: str) -> str:
        catalog = self._state.checkout.catalog
        if not ((skill := catalog.skill_named(name)) and skill.model_invocable):
            names = ", ".join(skill.name for skill in catalog.skills() if skill.model_invocable)
            raise UserError(f"There is no skill {name} for you to use. There are: {names or 'none'}.")
        body = await self._expand(skill, arguments, by_user=False)
        text = await self._with_mentions(body)
        if skill.agent:
            return await self._fork(skill, text)
        self._state.log.append(SkillUse(body, skill.name))
        return text

    async def _expand(self, skill: Skill, arguments: str, by_user: bool) -> str:
        """Its instructions, filled in. Its allowed tools and its model hold for the rest of the turn."""
        state, settings, turn = self._state, self._state.checkout.settings, self._state.turn
        for remark in skill.remarks:
            state.session.warn_once(f"The skill {skill.name}: {remark}", "settings")
        # `--allowedTools` is the whole list, so the model cannot add to it by picking a skill.
        may_add = by_user or settings.flags.allowed_tools is None
        if may_add and (not skill.from_project or settings.granted(skill_trust_line(skill))):
            turn.rules += skill.allowed_tools
        about = {**_about(skill), "invoked_by": "user" if by_user else "claude"}

        async def run(command: str) -> str:
            try:
                folds = not skill.agent  # A subagent could not recall from this log.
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

        body = await state.checkout.catalog.expand(skill, arguments, run)
        if not state.is_subagent:
            turn.model = state.choices.model_for(skill.model, state.model) or turn.model
        if skill.path.name == "SKILL.md":
            return f"{body}\n\n(This skill's files are in {skill.path.parent}.)"
        return body

    async def _fork(self, skill: Skill, task: str) -> str:
        call_id, arguments = _call_id(), {"prompt": task, "subagent_type": skill.agent}
        self._state.turn.forks[call_id] = skill.name
        answer = await self._calls.run_for_skill(call_id, AgentTool.name, arguments, _about(skill))
        return f"The skill {skill.name} has run in the subagent {skill.agent}, which answered:\n\n{answer}"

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
