"""Puts a skill to use, for the model or for the user."""

from lsp_agent.agent.attachments import gather
from lsp_agent.agent.calls import run_for_skill
from lsp_agent.agent.hooks import run_hook
from lsp_agent.agent.requests import Request
from lsp_agent.agent.thread import Thread
from lsp_agent.agent.trust import skill_want
from lsp_agent.conversation.entries import SkillUse
from lsp_agent.conversation.store import StoreError
from lsp_agent.instructions.skills import Skill
from lsp_agent.system.errors import UserError


async def load_for_user(thread: Thread, skill: Skill, arguments: str, words: str) -> str:
    """The skill's instructions, or its subagent's answer."""
    fields = {"expansion_type": "slash_command", "command_args": arguments, "prompt": words}
    hook = await run_hook(
        thread, "UserPromptExpansion", skill.name, after_changes=False, **_about(skill), **fields
    )
    if hook.blocked is not None:
        raise UserError(f"A UserPromptExpansion hook stopped /{skill.name}: {hook.blocked}")
    body = "\n\n".join(filter(None, [await _expand(thread, skill, arguments, by_user=True), hook.context]))
    return await _fork(thread, skill, await _with_mentions(thread, body)) if skill.agent else body


async def load_for_model(thread: Thread, name: str, arguments: str) -> str:
    skills = {skill.name: skill for skill in thread.project.catalog.skills() if skill.model_invocable}
    if not (skill := skills.get(name)):
        raise UserError(f"There is no skill {name} for you to use. There are: {', '.join(skills) or 'none'}.")
    body = await _expand(thread, skill, arguments, by_user=False)
    text = await _with_mentions(thread, body)
    if skill.agent:
        return await _fork(thread, skill, text)
    thread.log.append(SkillUse(body, skill.name))
    return text


async def _expand(thread: Thread, skill: Skill, arguments: str, by_user: bool) -> str:
    """Its instructions, filled in. Its allowed tools and its model hold for the rest of the turn."""
    project, turn = thread.project, thread.conversation.turn
    for remark in skill.remarks:
        project.warn_once(f"The skill {skill.name}: {remark}", "settings")
    # `--allowedTools` is the whole list, so the model cannot add to it by picking a skill.
    may_add = by_user or project.settings.flags.allowed_tools is None
    if may_add and (not skill.from_project or project.settings.granted(skill_want(skill))):
        turn.rules += skill.allowed_tools
    about = {**_about(skill), "invoked_by": "user" if by_user else "claude"}

    async def run(command: str) -> str:
        try:
            return await run_for_skill(thread, "Bash", {"command": command}, about)
        except StoreError:
            raise
        except UserError as error:
            problem = f"The skill {skill.name} could not run `{command}`. {error}"
            if by_user and not project.options.interactive:  # Or CI would pass on a review of nothing.
                raise UserError(problem) from error
            project.warn_once(problem)
            return f"[`{command}` did not run. {error}]"

    body = await project.catalog.expand(skill, arguments, run)
    if not thread.role.parent:
        turn.model = thread.conversation.model_for(skill.model) or turn.model
    return (
        f"{body}\n\n(This skill's files are in {skill.path.parent}.)"
        if skill.path.name == "SKILL.md"
        else body
    )


async def _fork(thread: Thread, skill: Skill, task: str) -> str:
    arguments = {"prompt": task, "subagent_type": skill.agent}
    answer = await run_for_skill(thread, "Agent", arguments, _about(skill))
    return f"The skill {skill.name} has run in the subagent {skill.agent}, which answered:\n\n{answer}"


async def _with_mentions(thread: Thread, body: str) -> str:
    gathered = await gather(thread, Request(), body if thread.project.settings.current().mentions else "")
    attached = (f"{each.title}:\n{each.text}" for each in gathered.attachments)
    return "\n\n".join([body, *attached, *gathered.problems])


def _about(skill: Skill) -> dict[str, str]:
    """For hooks."""
    source = "projectSettings" if skill.from_project else "userSettings"
    return {"command_name": skill.name, "command_source": source}
