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
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.text import digest, read_text


async def check_config(thread: Thread) -> None:
    """Settings are read as they are on disk, so after a change that a hook refuses, no work goes on."""
    project, accepted = thread.project, thread.project.hooks
    hooks = hooks_for(thread, "ConfigChange")
    if not (hooks or accepted.config_hooks):
        return
    before, now = accepted.config_files, _config_files(project)
    for path, (source, _) in (before | now).items():
        if before.get(path) != now.get(path):
            guards = [hook for hook in accepted.config_hooks if matches(hook, source)]
            result = await run_hooks(thread, guards, {"source": source, "file_path": str(path)})
            if (blocked := (await settled(thread, "ConfigChange", result)).blocked) is not None:
                thread.conversation.turn.stopped = problem = (
                    f"A ConfigChange hook refuses the change to {shown(path, project.root)}. "
                    f"Undo it, or restart lsp-agent to accept it. {blocked}"
                )
                raise UserError(problem)
    accepted.config_hooks, accepted.config_files = hooks, now


def accept_config(project: Project, path: Path) -> None:
    """After we saved a file at the user's word."""
    if known := project.hooks.config_files.get(path):
        project.hooks.config_files[path] = known[0], _digest(path)


def _config_files(project: Project) -> dict[Path, tuple[str, str]]:
    sources = {
        **{skill.path: "skills" for skill in project.catalog.skills()},
        project.settings.local_file: "local_settings",
        project.settings.shared_file: "project_settings",
        claude_folder() / "settings.json": "user_settings",
    }
    return {path: (source, _digest(path)) for path, source in sources.items()}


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
