"""Turns the parsed command line into what a run needs, and reads the files that it names."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from lsp_agent.api.options import Options
from lsp_agent.permissions.rules import split_rules
from lsp_agent.settings.server_files import is_json
from lsp_agent.settings.source import SOURCES, Flags
from lsp_agent.settings.values import Origin
from lsp_agent.system.errors import BadFlag, UserError
from lsp_agent.system.json import Json
from lsp_agent.system.paths import trusted_path
from lsp_agent.system.text import decode

MAX_FLAG_FILE = 2 * 1024 * 1024
_BARE_TOOLS = ("Read", "Write", "Edit", "Bash", "BashOutput", "Recall")


@dataclass(frozen=True)
class Opening:
    """Which conversation a run works in."""

    resume: str | bool | None  # True for the latest.
    fork: bool
    id: str | None
    name: str | None
    worktree: str | None  # Empty for one with a made-up name.
    temporary: bool


@dataclass(frozen=True)
class RunOptions:
    prompt: str
    flags: Flags
    agent: Options
    opening: Opening
    asks: bool
    input_format: str
    output_format: str
    replays: bool
    only_sets_up: bool
    verbose: bool
    debug_file: str | None  # Empty for standard error.


def run_options(given: Namespace) -> RunOptions:
    for mistake in _conflicts(given):
        raise BadFlag(mistake)
    prompt, resume = "" if given.prompt == ["-"] else " ".join(given.prompt), given.resume
    if resume == "" and not prompt:
        prompt, resume = "/resume", None
    # An earlier conversation must outlive a run that keeps nothing.
    fork = given.fork_session or given.no_session_persistence
    return RunOptions(
        prompt=prompt,
        flags=_flags(given),
        agent=_agent_options(given),
        opening=Opening(
            resume, fork, given.session_id, given.name, given.worktree, given.no_session_persistence
        ),
        asks=not given.headless and given.permission_prompts != "none",
        input_format=given.input_format,
        output_format=given.output_format,
        replays=given.replay_user_messages,
        only_sets_up=given.init_only,
        verbose=given.verbose,
        debug_file=given.debug_file or (None if given.debug is None else ""),
    )


def _conflicts(given: Namespace) -> Iterator[str]:
    streams = given.output_format == "stream-json"
    if given.include_partial_messages and not streams:
        yield "--include-partial-messages needs --output-format stream-json."
    if given.replay_user_messages and not (streams and given.input_format == "stream-json"):
        yield "--replay-user-messages needs --input-format stream-json and --output-format stream-json."
    if given.session_id and given.resume is not None and not given.fork_session:
        yield "--session-id names a new conversation. With --continue or --resume, add --fork-session."
    if given.dangerously_skip_permissions and given.permission_mode not in (None, "bypassPermissions"):
        yield f"--dangerously-skip-permissions contradicts --permission-mode {given.permission_mode}."
    if (tool := given.permission_prompt_tool) is not None:
        if not re.fullmatch(r"mcp__[\w-]+?__[\w-]+", tool):
            yield "--permission-prompt-tool takes an MCP tool, as mcp__SERVER__TOOL."
        if not given.headless:
            yield "--permission-prompt-tool needs -p."
    for folder in given.add_dir or ():
        if not os.path.isdir(trusted_path(os.path.expanduser(folder), Path())):  # noqa: PTH111, PTH112
            yield f"--add-dir: there is no folder {folder}."


def _flags(given: Namespace) -> Flags:
    mode = "bypassPermissions" if given.dangerously_skip_permissions else given.permission_mode
    # The model must not call the tool that approves its calls.
    approver = filter(None, [given.permission_prompt_tool])
    return Flags(
        model=given.model,
        effort=given.effort,
        agent=given.agent,
        permission_mode=mode,
        allowed_tools=_rules(given.allowedTools),
        disallowed_tools=(*(_rules(given.disallowedTools) or ()), *approver),
        add_dirs=given.add_dir or (),
        mcp_configs=given.mcp_config or (),
        plugin_dirs=tuple(map(os.path.abspath, given.plugin_dir)),
        strict_mcp=given.strict_mcp_config,
        trust=given.trust,
        fallback_model=given.fallback_model,
        max_budget_usd=given.max_budget_usd,
        settings=tuple(map(_settings, reversed(given.settings))),
        sources=_sources(given.setting_sources),
        bare=given.bare,
        slash_commands=not given.disable_slash_commands,
        agents={
            name: fields for value in given.agents for name, fields in _object("--agents", value).items()
        },
        files=tuple(filter(None, map(_regular_file, [*given.settings, *given.agents]))),
    )


def _agent_options(given: Namespace) -> Options:
    system = given.system_prompt
    if given.system_prompt_file is not None:
        system = _file_text("--system-prompt-file", given.system_prompt_file)
    files = (_file_text("--append-system-prompt-file", name) for name in given.append_system_prompt_file)
    return Options(
        editor=False,
        cache_ttl="5m",
        max_turns=given.max_turns,
        tools=_tools(given),
        system=system,
        extra_system="\n\n".join([*given.append_system_prompt, *files]).strip(),
        extra_subagent_system="\n\n".join(given.append_subagent_system_prompt),
        output_schema=None if given.json_schema is None else _schema(given.json_schema),
        permission_tool=None if given.permission_prompts == "none" else given.permission_prompt_tool,
        setup="init" if given.init or given.init_only else "maintenance" * given.maintenance,
        stream_events=given.include_partial_messages,
    )


def _rules(values: list[str] | None) -> tuple[str, ...] | None:
    return None if values is None else tuple(rule for value in values for rule in split_rules(value))


def _tools(given: Namespace) -> tuple[str, ...] | None:
    if given.tools is None and given.bare:
        return (*_BARE_TOOLS, *(["Agent"] if given.agents else []), *(["Skill"] if given.plugin_dir else []))
    if given.tools in (None, ["default"]):
        return None
    return tuple("Agent" if name == "Task" else name for name in _rules(given.tools) or ())


def _sources(listed: str | None) -> frozenset[str]:
    names = SOURCES if listed is None else frozenset(listed.replace(",", " ").split())
    for name in names - SOURCES:
        raise BadFlag(f"--setting-sources: there is no source {name}. Choose from user, project and local.")
    return names


def _settings(value: str) -> Origin:
    """Read once, so that the run cannot change its own limits by editing the file."""
    if is_json(value):
        return Origin("--settings", None, value)
    text, path = _file_text("--settings", value), _regular_file(value)
    return Origin(value, path, text, folder=path.parent) if path else Origin("--settings", None, text)


def _regular_file(value: str) -> Path | None:
    """None for a pipe, or a JSON text."""
    name = os.path.expanduser(value)  # noqa: PTH111
    return Path(os.path.realpath(name)) if os.path.isfile(name) else None  # noqa: PTH113


def _file_text(flag: str, name: str) -> str:
    """It may be a pipe, as `<(command)` gives."""
    try:
        with open(os.path.expanduser(name), "rb") as file:  # noqa: PTH111, PTH123
            data = file.read(MAX_FLAG_FILE + 1)
        if len(data) > MAX_FLAG_FILE:
            raise UserError("it is over the limit of 2 MiB")
        return decode(data).text.replace("\r\n", "\n")
    except (OSError, UserError) as error:
        raise BadFlag(f"{flag}: cannot read {name[:200]}: {getattr(error, 'strerror', error)}.") from error


def _object(flag: str, value: str) -> Json:
    try:
        found = json.loads(value if value.lstrip().startswith(("{", "[")) else _file_text(flag, value))
    except (ValueError, RecursionError) as error:
        raise BadFlag(f"{flag} is not valid JSON: {error}.") from error
    if not isinstance(found, dict):
        raise BadFlag(f"{flag} must be a JSON object.")
    return cast(Json, found)


def _schema(value: str) -> Json:
    from lsp_agent.system.json_schema import schema_fault

    schema = {"type": "object", **_object("--json-schema", value)}
    if schema["type"] != "object":
        raise BadFlag(
            '--json-schema must have "type": "object". To get another type, make it a property of the object.'
        )
    if fault := schema_fault(schema):
        raise BadFlag(f"--json-schema is not a valid JSON Schema: {fault}.")
    return schema
