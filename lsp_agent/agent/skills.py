"""Puts a skill to use, for the model or for the user."""

from dataclasses import replace

from lsp_agent.agent.approval import approve, judge
from lsp_agent.agent.attachments import gather
from lsp_agent.agent.briefing import skill_want
from lsp_agent.agent.calls import scope_for
from lsp_agent.agent.requests import Request
from lsp_agent.agent.thread import Thread
from lsp_agent.conversation.entries import SkillUse
from lsp_agent.instructions.skills import Skill
from lsp_agent.system.errors import UserError
from lsp_agent.tools.bash import Bash


async def expand_skill(thread: Thread, skill: Skill, arguments: str, by_user: bool) -> str:
    """Its instructions, filled in. Its allowed tools and its model hold for the rest of the turn."""
    project, turn = thread.project, thread.conversation.turn
    # `--allowedTools` is the whole list, so the model cannot add to it by picking a skill.
    may_add = by_user or project.settings.flags.allowed_tools is None
    if may_add and (not skill.from_project or project.settings.granted(skill_want(skill))):
        turn.rules += skill.allowed_tools

    async def run(command: str) -> str:
        try:
            action = await Bash(project.shell).prepare({"command": command}, scope_for(thread, ""))
            action = replace(action, title=f"{action.title} (for the skill {skill.name})")
            await approve(thread, action, await judge(thread, action.call), {})
            return (await action.run(None)).text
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


async def load_for_model(thread: Thread, name: str, arguments: str) -> str:
    skills = {skill.name: skill for skill in thread.project.catalog.skills() if skill.model_invocable}
    if not (skill := skills.get(name)):
        raise UserError(f"There is no skill {name} for you to use. There are: {', '.join(skills) or 'none'}.")
    body = await expand_skill(thread, skill, arguments, by_user=False)
    gathered = await gather(thread, Request(), body)
    thread.log.append(SkillUse(body, skill.name))
    return "\n\n".join(
        [body, *(f"{each.title}:\n{each.text}" for each in gathered.attachments), *gathered.problems]
    )
