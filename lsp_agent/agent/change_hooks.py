"""The hooks that guard a change of settings or of the model."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from lsp_agent.agent.hooks import hooks_for, run_hook, run_hooks, settled
from lsp_agent.agent.project import Project
from lsp_agent.agent.thread import Thread
from lsp_agent.extensions.hooks import matches
from lsp_agent.settings.layers import MAX_FILE_BYTES
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import digest, read_text


async def check_config(thread: Thread) -> None:
    """While there are ConfigChange hooks, changed settings apply only once those have let them."""
    project, settings = thread.project, thread.project.settings
    hooks = hooks_for(thread, "ConfigChange")
    if not (hooks or settings.held):
        return
    files, skills = settings.changeable_files(), _skill_digests(project)
    before = project.hooks.accepted_skills if settings.held else skills
    changed = {path: "skills" for path in before | skills if before.get(path) != skills.get(path)}
    for path, was in settings.held.items():
        if was.content != files[path].content:
            changed[path] = f"{was.scope}_settings"
    for path, source in changed.items():
        guards = [hook for hook in project.hooks.config_hooks if matches(hook, source)]
        result = await run_hooks(thread, guards, {"source": source, "file_path": str(path)})
        if (blocked := (await settled(thread, "ConfigChange", result)).blocked) is not None:
            thread.conversation.turn.stopped = problem = (
                f"A ConfigChange hook refuses the change to {shown(path, project.root)}. "
                f"Undo it, or restart lsp-agent to accept it. {blocked}"
            )
            raise UserError(problem)
    settings.hold(files)
    project.hooks.config_hooks, project.hooks.accepted_skills = hooks_for(thread, "ConfigChange"), skills
    if not project.hooks.config_hooks:
        settings.hold({})


def _skill_digests(project: Project) -> dict[Path, str]:
    return {skill.path: _digest(skill.path) for skill in project.catalog.skills()}


def _digest(path: Path) -> str:
    try:
        return digest(read_text(path, MAX_FILE_BYTES))
    except (UserError, OSError):
        return ""


@asynccontextmanager
async def model_switch(thread: Thread) -> AsyncIterator[None]:
    """Around a command that chooses a model. The choice holds only once the hooks have let it."""
    conversation = thread.conversation
    choice, before = conversation.log.choice("model"), conversation.model
    yield
    wanted, after = conversation.log.choice("model"), conversation.model
    if wanted != choice and hooks_for(thread, "PreModelSwitch"):
        conversation.choose(model=choice)
        fields = {"from_model": before, "to_model": after, "requested_model": wanted, "source": "command"}
        result = await run_hook(thread, "PreModelSwitch", after, after_changes=False, **fields)
        if result.blocked is not None:
            raise UserError(f"A PreModelSwitch hook keeps the model at {before}: {result.blocked}")
        conversation.choose(model=wanted)
