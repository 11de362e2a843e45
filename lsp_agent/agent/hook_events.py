"""The hooks that hear of what has happened, and can stop nothing."""

import asyncio
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice
from lsp_agent.extensions.hooks.watch import MAX_WATCHED
from lsp_agent.log.entries import Instruction
from lsp_agent.model.types import ModelError, NoCredentials, Rejected, TooLong
from lsp_agent.settings.hooks import END_SECONDS, MAX_END_SECONDS
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

POLL_SECONDS = 1.0
_FAILURES = {
    "401": "authentication_failed",
    "403": "authentication_failed",
    "402": "billing_error",
    "404": "model_not_found",
    "429": "rate_limit",
    "529": "overloaded",
}


async def start_session(state: AgentState, hooks: HookRunner, source: str) -> list[str]:
    """Runs Setup and SessionStart. Returns their texts for the model."""
    if hooks.select("SessionStart", source):
        await state.checkout.hooks.endings.finish()
    if not state.environment.hooks.has_started:
        state.environment.hooks.has_started = True
        await hooks.adopt_env_file()
    contexts = []
    if (trigger := state.options.setup) and not state.checkout.hooks.is_set_up:
        state.checkout.hooks.is_set_up = True
        contexts.append((await hooks.fire("Setup", trigger, trigger=trigger)).context)
    title: Json = {"session_title": state.choices.name} if state.choices.name else {}
    started = await hooks.fire("SessionStart", source, source=source, **title)
    if started.title and source != "clear":
        state.choices.choose(name=started.title)
    return [*contexts, started.context]


async def end_session(state: AgentState, hooks: HookRunner, reason: str) -> None:
    """Hooks in the background get a moment to finish, and are then stopped."""
    own = state.environment.hooks

    async def stop_background() -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(own.background.finish(), END_SECONDS)
        await own.background.cancel()

    stopping = asyncio.create_task(stop_background())
    problems: tuple[str, ...] = ()
    try:
        if own.has_started and (ending := hooks.select("SessionEnd", reason)):
            seconds = _end_budget(state, hooks, reason)
            ending = [
                replace(hook, timeout=seconds if hook.timeout == END_SECONDS else min(hook.timeout, seconds))
                for hook in ending
            ]
            result = await hooks.execute(ending, hooks.input_for(ending, {"reason": reason}))
            problems = (*result.messages, *result.remarks)
    except (UserError, OSError) as error:
        problems = (f"The SessionEnd hooks did not run. {error}",)
    finally:
        await stopping
        if own.env:
            own.env.close()
    for problem in problems:  # Only an error is passed on from a closed chat to an open one.
        state.session.emit(Notice(problem, "error" if state.options.editor else "warning", "hook"))


def _end_budget(state: AgentState, hooks: HookRunner, reason: str) -> float:
    """Only the settings can hold up quitting: a plugin's or a skill's `timeout` does not count."""
    chosen = hooks.number("CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS", 0) / 1000
    timeouts = [hook.timeout for hook in state.checkout.hooks.select("SessionEnd", reason)]
    return min(chosen or max([END_SECONDS, *timeouts]), MAX_END_SECONDS)


async def tell_failure(hooks: HookRunner, error: ModelError) -> None:
    kind = _kind_of(error)
    await hooks.fire(
        "StopFailure", kind, error=kind, error_details=str(error), last_assistant_message=str(error)
    )


def _kind_of(error: ModelError) -> str:
    if "credit balance" in str(error):  # Anthropic answers 400.
        return "billing_error"
    if status := re.search(r" answered (\d{3}):", str(error)):
        return _FAILURES.get(status[1], "server_error" if status[1] >= "500" else "invalid_request")
    if isinstance(error, NoCredentials):
        return "authentication_failed"
    if isinstance(error, Rejected | TooLong):
        return "invalid_request"
    return "max_output_tokens" if "(max_tokens)" in str(error) else "unknown"


def tell_loaded(state: AgentState, hooks: HookRunner, files: Iterable[Instruction], why: str = "") -> None:
    loaded = [file for file in files if file.change != "removed" and file.kind != "memory"]
    for file in loaded if loaded and hooks.select("InstructionsLoaded") else ():
        fields = _about(file, state.root) | ({"load_reason": why} if why else {})
        hooks.tell("InstructionsLoaded", fields["load_reason"], fields)


def _about(file: Instruction, root: Path) -> Json:
    scope = "Local" if file.reason.startswith("your local") else "Project"
    scope = {"managed": "Managed", "user": "User"}.get(file.reason.partition(" ")[0], scope)
    fields: Json = {"file_path": file.path, "memory_type": scope}
    fields |= {"trigger_file_path": file.trigger} if file.trigger else {}
    if (importer := file.reason.removeprefix("imported by ")) != file.reason:
        parent = root / os.path.expanduser(importer)  # noqa: PTH111
        scope = scope if parent.is_relative_to(root) or not importer.startswith("~/.") else "User"
        return fields | {"memory_type": scope, "load_reason": "include", "parent_file_path": str(parent)}
    if file.kind == "rule":
        return fields | {"load_reason": "path_glob_match", "globs": [file.reason.removeprefix("rule for ")]}
    return fields | {"load_reason": "nested_traversal" if file.kind == "folder" else "session_start"}


def watch_files(state: AgentState, hooks: HookRunner) -> None:
    """Takes in which files the FileChanged hooks name now."""
    own = state.environment.hooks
    matchers = [hook.matcher for hook in hooks.select("FileChanged")]
    if matchers and not own.watched.watch(matchers, state.root):
        state.session.warn_once(f"FileChanged hooks watch only the first {MAX_WATCHED:,} files.", "hook")

    async def poll() -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await tell_changed_files(state, hooks)

    if own.watched and not own.is_polling:
        own.is_polling = True
        state.session.start(poll())


async def tell_changed_files(state: AgentState, hooks: HookRunner) -> None:
    """Also before each call, so that a command has the variables that such a hook exports."""
    own = state.environment.hooks
    if own.watched and not state.is_subagent:
        async with own.watching:
            for path, what in own.watched.changes():
                await hooks.fire("FileChanged", path.name, file_path=str(path), event=what)
                watch_files(state, hooks)
