"""While there are ConfigChange hooks, changed settings and skills apply only once those have let them."""

from pathlib import Path

from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.state import AgentState
from lsp_agent.extensions.hooks.runner import matches
from lsp_agent.settings.layers import MAX_FILE_BYTES
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import digest, read_text


async def check_config(state: AgentState, hooks: HookRunner) -> None:
    settings, accepted = state.checkout.settings, state.checkout.hooks
    if not (hooks.select("ConfigChange") or settings.held):
        return
    files = settings.changeable_files()
    own = [skill for skill in state.checkout.catalog.skills() if not skill.plugin]
    skills = {skill.path: _digest(skill.path) for skill in own}
    just_found = {skill.path: skills[skill.path] for skill in own if skill.subfolder}
    before = just_found | accepted.accepted_skills if settings.held else skills
    changed = {path: "skills" for path in before | skills if before.get(path) != skills.get(path)}
    for path, was in settings.held.items():
        if was.content != files[path].content:
            changed[path] = f"{was.scope}_settings"
    for path, source in changed.items():
        guards = [hook for hook in accepted.config_hooks if matches(hook, source)]
        result = await hooks.run(guards, {"source": source, "file_path": str(path)})
        if (blocked := (await hooks.settled("ConfigChange", result)).blocked) is not None:
            state.turn.stopped = problem = (
                f"A ConfigChange hook refuses the change to {shown(path, state.root)}. "
                f"Undo it, or restart lsp-agent to accept it. {blocked}"
            )
            raise UserError(problem)
    settings.hold(files)
    accepted.config_hooks, accepted.accepted_skills = hooks.select("ConfigChange"), skills
    if not accepted.config_hooks:
        settings.hold({})


def _digest(path: Path) -> str:
    try:
        return digest(read_text(path, MAX_FILE_BYTES))
    except (UserError, OSError):
        return ""
