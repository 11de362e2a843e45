"""Prepares a tool call, to run it or to show what it would do. Preparing changes nothing."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from lsp_agent.agent.edit_series import Foreseen, is_ordinary, seen_after
from lsp_agent.agent.elicitation import elicit
from lsp_agent.agent.guards import Guards
from lsp_agent.agent.state import AgentState
from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.arguments import checked
from lsp_agent.tools.base import Action, Scope, Tool
from lsp_agent.tools.paths import with_existing_paths


def scope_of(state: AgentState, guards: Guards, call_id: str) -> Scope:
    """For a call that does not run. One that does adds where it reports to."""
    checkout, files = state.checkout, guards.files
    with checkout.settings.steady():
        state.environment.shell.variables = state.environment.shell_variables()
        return Scope(
            call_id=call_id,
            workspace=checkout.workspace,
            checkpoints=checkout.checkpoints,
            result_bytes=state.budget.result_bytes,
            seen=state.log.seen,
            unread=state.log.seen_files.unread,
            readable=files.within_call(),
            progress=lambda text: None,
            changed=state.record_changes,
            reads_are_hooked=files.reads_are_hooked,
            elicit=partial(elicit, state, guards.hooks),
        )


async def prepared(tool: Tool, arguments: Json, scope: Scope, root: Path) -> Action:
    """The rules get the arguments as hooks see them."""
    action = await tool.prepare(arguments, scope)
    return replace(action, call=replace(action.call, arguments=tool.hook_input(arguments, root)[1]))


async def foresee(
    state: AgentState, guards: Guards, tool: Tool, call: Json, earlier: Mapping[Path, TextChange]
) -> Foreseen | None:
    """What this edit would do after the `earlier` ones. It runs no hook."""
    try:
        arguments, _ = with_existing_paths(checked(call["input"], tool), tool, state.checkout.workspace)
        scope = replace(
            scope_of(state, guards, call["id"]),
            seen=seen_after(earlier, state.log.seen),
            coming={path: change.after for path, change in earlier.items()},
        )
        action = await prepared(tool, arguments, scope, state.root)
        verdict, paths = await guards.approval.judge(action), action.call.writes
        if state.instructions.unseen(paths):
            return None
        await state.checkout.workspace.fetch(paths)
        asks = verdict.decision == "ask"
        if (asks and not is_ordinary(verdict)) or not (action.preview and guards.files.may_quote(*paths)):
            return Foreseen(asks)
        return Foreseen(asks, next(iter(await action.preview()), None))
    except (UserError, OSError):
        return None
