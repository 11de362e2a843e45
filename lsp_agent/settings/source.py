"""The live settings of one project: every layer, reloaded when a file changes, with trust applied."""

import copy
import functools
import json
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lsp_agent.settings import jsonc
from lsp_agent.settings.entries import entries_of
from lsp_agent.settings.git import keep_out_of_commits, made_by_user
from lsp_agent.settings.guards import guard_broken
from lsp_agent.settings.in_force import Checked
from lsp_agent.settings.inherited import (
    folders_above,
    inherited_data,
    inherited_files,
    is_inherited,
    is_personal,
)
from lsp_agent.settings.keys import restrictions_in, value_at
from lsp_agent.settings.layers import MAX_FILE_BYTES, Layer, Scope, is_placeholder, parse_layer, read_layer
from lsp_agent.settings.left_out import as_bare, left_out, without
from lsp_agent.settings.limiting_variables import PREFIX, limit_entries
from lsp_agent.settings.managed import DROP_INS, MAIN_FILE, device_layers, drop_in_files
from lsp_agent.settings.merge import merge
from lsp_agent.settings.server_files import (
    MAX_STATE_BYTES,
    given_servers,
    is_json,
    servers_only,
    state_layers,
)
from lsp_agent.settings.shapes import Entry
from lsp_agent.settings.trust import Grants, listed
from lsp_agent.settings.values import Origin, PluginRules, RuleKind, Settings
from lsp_agent.settings.variables import Exports
from lsp_agent.settings.worktrees import Mirror
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, shown, stamp, write_atomic
from lsp_agent.system.folders import claude_folder, managed_folder
from lsp_agent.system.json import Json
from lsp_agent.system.text import decode

SOURCES = frozenset(("user", "project", "local"))


@dataclass(frozen=True)
class Flags:
    """What the command line or the editor sets. Only managed settings are stronger."""

    model: str | None = None
    permission_mode: str | None = None
    allowed_tools: Sequence[str] | None = None  # When given, it replaces the allow rules of the files.
    disallowed_tools: Sequence[str] = ()
    add_dirs: Sequence[str | Path] = ()
    mcp_configs: Sequence[str | Path] = ()  # Files, or JSON texts.
    plugin_dirs: Sequence[str | Path] = ()
    trust: bool = False
    max_budget_usd: float | None = None
    effort: str | None = None
    fallback_model: str | None = None
    editor: Json = field(default_factory=dict)  # With the keys of a settings file.
    settings: Sequence[Origin] = ()  # The texts of `--settings`, strongest first.
    sources: frozenset[str] = SOURCES
    bare: bool = False
    strict_mcp: bool = False
    slash_commands: bool = True
    agent: str | None = None
    agents: Json = field(default_factory=dict)
    files: Sequence[Path] = ()  # Those of `--settings` and `--agents`, which the next run would trust too.
    uses_stored_key: bool = False  # That of `acp --login`, if nothing else gives credentials.

    def discovers(self, source: str) -> bool:
        """Whether to look for the instructions, skills, subagents and plugins of one of the `SOURCES`."""
        return not self.bare and source in self.sources

    def settings_layers(self) -> list[Layer]:
        return [replace(parse_layer("flags", origin), given=True) for origin in self.settings]

    def sets(self, key: str) -> bool:
        """Whether `--settings` gives that key a value. A dot leads into an object."""
        return any(value_at(layer.data, key) for layer in self.settings_layers())


class SettingsSource:
    def __init__(
        self,
        root: Path,
        flags: Flags | None = None,
        *,
        with_project: bool = True,
        project: Path | None = None,
        warn: Callable[[str], None] = lambda text: None,
    ) -> None:
        """With a `project`, `root` is a worktree of it. The settings and the trust are the project's."""
        self.root = root
        self.project = project = project or root
        self.mirror = None if project == root else Mirror.between(root, project)
        self.warn = warn
        self._with_project = with_project
        self.flags = flags or Flags()  # May be replaced; the next `current` takes it up.
        self.local_file = project / ".claude" / "settings.local.json"
        self.shared_file = project / ".claude" / "settings.json"
        self._user_file = claude_folder() / "settings.json"
        self._inherited = inherited_files(project)
        self._inherited.pop(self._user_file, None)
        self._worktree_files = [root / ".claude" / "settings.json"] if self.mirror else []
        self.managed_folder = managed_folder()
        self._drop_ins = self.managed_folder / DROP_INS
        self._managed_file = self.managed_folder / MAIN_FILE
        self._managed_servers = self.managed_folder / "managed-mcp.json"
        self._mcp_file = project / ".mcp.json"
        moved = os.environ.get("CLAUDE_CONFIG_DIR")
        self._state_file = (claude_folder() if moved else Path.home()) / ".claude.json"
        self._grants = Grants(project)
        self._loaded_from: tuple[Flags, list[Hashable]] | None = None
        self._settings = Settings()
        self._loads = 0
        self._steady = False
        self._waiting: list[str] = []
        self._wanted: dict[str, None] = {}
        self._last_good: dict[Path, Json] = {}
        self._exports = Exports()
        self.held: dict[Path, Layer] = {}  # These files count as they were, whatever is on disk now.
        self.plugin_layers: Callable[[PluginRules, Callable[[str], bool]], list[Checked]] = lambda *_: []

    def for_worktree(self, root: Path) -> "SettingsSource":
        return SettingsSource(root, self.flags, project=self.project)

    def files(self) -> list[Path]:
        """Every file that settings may come from, whether or not it exists."""
        given = [self.project / config for config in self.flags.mcp_configs if not is_json(config)]
        settings = [
            *self._managed_files(),
            self.local_file,
            self.shared_file,
            *self._inherited,
            *self._worktree_files,
            self._user_file,
        ]
        return [*settings, self._managed_servers, self._mcp_file, self._state_file, *given, *self.flags.files]

    def _managed_files(self) -> list[Path]:
        """Strongest first."""
        return [*drop_in_files(self._drop_ins), self._managed_file]

    def current(self) -> Settings:
        """The same object until a file, the flags or the trust changes."""
        if self._steady and self._loaded_from:
            return self._settings
        state = (
            self.flags,
            [_stamp(path) for path in (*self.files(), self._grants.path)],
        )
        if state != self._loaded_from:
            self._load()
            self._loaded_from = state
            self._loads += 1
        return self._settings

    def exported(self) -> Settings:
        """`current`, after putting its `model_env` into our own environment."""
        settings = self.current()
        if self._exports.update(settings.model_env, settings.managed_model_env):
            self._loaded_from = None  # ANTHROPIC_MODEL may be among them.
            return self.current()
        return settings

    @contextmanager
    def steady(self) -> Iterator[None]:
        """One look at the files serves a whole block, which must not await."""
        self.current()
        was, self._steady = self._steady, True
        try:
            yield
        finally:
            self._steady = was

    def changeable_files(self) -> dict[Path, Layer]:
        """The files that a ConfigChange hook guards, as they are on disk."""
        scopes: dict[Path, Scope] = {self.local_file: "local", self.shared_file: "project"}
        scopes |= dict.fromkeys(filter(is_personal, self._inherited), "local")
        scopes[self._user_file] = "user"
        return {path: self._read(scope, path) for path, scope in scopes.items()}

    def hold(self, files: dict[Path, Layer]) -> None:
        if _contents(files) != _contents(self.held):
            self.held, self._loaded_from = files, None

    def reload(self) -> None:
        self._loaded_from = None

    def revision(self) -> int:
        """Differs once the settings or the trust may have changed."""
        self.current()
        return self._loads

    def trust_request(self) -> str | None:
        """What the project wants and does not have yet, one wish a line."""
        return "\n".join(map(listed, self._wishes())) or None

    def grant_trust(self, request: str | None = None) -> None:
        """Grant what waits. With the `request` that the user saw, nothing that was added since."""
        seen = None if request is None else set(request.split("\n"))
        self._grants.add([wish for wish in self._wishes() if seen is None or listed(wish) in seen])
        self._loaded_from = None

    def revoke_trust(self) -> None:
        self._grants.clear()
        self.flags = replace(self.flags, trust=False)
        self._loaded_from = None

    def want(self, extra: Sequence[str]) -> None:
        """Add wishes from outside the settings files to the trust question."""
        self._wanted.update(dict.fromkeys(extra))

    def granted(self, line: str) -> bool:
        self.current()
        return self._is_granted(line)

    def _is_granted(self, line: str) -> bool:
        return self.flags.trust or line in self._grants

    def save_rule(self, kind: RuleKind, rule: str) -> Path:
        return self._save(["permissions", kind], rule, True)

    def save(self, key: str, value: Any) -> Path:
        """Set a key of the local file. A dot leads into an object: `permissions.defaultMode`."""
        return self._save(key.split("."), value, False)

    def _wishes(self) -> list[str]:
        self.current()
        wanted = [] if self.flags.trust else [line for line in self._wanted if line not in self._grants]
        return list(dict.fromkeys([*self._waiting, *wanted]))

    def _save(self, keys: list[str], value: Any, append: bool) -> Path:
        path = self.local_file
        name = shown(path, self.project)
        if not Path(os.path.realpath(path)).is_relative_to(self.project):
            raise UserError(f"Nothing was saved: {name} is a link that leaves the project. Edit it yourself.")
        added: Any = [value] if append else value
        for key in reversed(keys):
            added = {key: added}
        change = Layer("local", Origin("new value"), added)
        wishes = [entry.wish for entry in entries_of(change)]
        if change.problems:
            raise UserError(f"Nothing was saved. {change.problems[0].message}")
        try:
            old = decode(read_bytes(path, MAX_FILE_BYTES) if path.exists() else b"")
            section = jsonc.parse(old.text).get(keys[0])
            present = section.get(keys[-1]) if isinstance(section, dict) else None
            if not (append and isinstance(present, list) and value in present):
                write_atomic(path, old.encode(jsonc.with_value(old.text, keys, value, append=append)))
        except json.JSONDecodeError as error:
            message = f"Nothing was saved: {name} is not valid JSON (line {error.lineno}). Fix it first."
            raise UserError(message) from error
        except OSError as error:
            raise UserError(f"Could not save {name}: {error.strerror}.") from error
        if path in self.held and self.held[path].origin.text == old.text:  # The user asked for this change.
            self.held[path] = self._read(self.held[path].scope, path)
        if fault := keep_out_of_commits(path):
            self.warn(f"{name} is personal, and could be committed: {fault}.")
        self._grants.add(wishes)
        self._loaded_from = None
        return path

    def _load(self) -> None:
        self._grants.load()
        is_own = functools.cache(made_by_user)

        def is_own_local(layer: Layer) -> bool:
            return layer.scope == "local" and is_own(layer.origin.path or self.local_file)

        def trusted(layer: Layer, entry: Entry) -> bool:
            return self.flags.trust or entry.wish in self._grants or is_own_local(layer)

        state = self._read("user", self._state_file, MAX_STATE_BYTES)
        for_this_project, for_all = state_layers(state, self.project, folders_above(self.project))
        # Opened in the home folder, the project's file is the user's own.
        shared = [] if self.shared_file == self._user_file else [self._file("project", self.shared_file)]
        personal = [path for path in self._inherited if is_personal(path) and is_own(path)]
        layers = [
            *(_guarded(layer, known_before=False) for layer in device_layers()),
            *(self._file("managed", path) for path in self._managed_files()),
            _checked(servers_only(self._read("managed", self._managed_servers))),
            _checked(self._flag_layer()),
            *(_checked(given_servers(self.project, config)) for config in self.flags.mcp_configs),
            *(_guarded(layer, known_before=False) for layer in self.flags.settings_layers()),
            _checked(Layer("flags", Origin("editor settings"), self.flags.editor)),
            _environment(),
            self._file("local", self.local_file),
            *map(self._repository_local, personal),
            *map(_checked, for_this_project),
            *shared,
            *(self._restrictions_in(path) for path in self._inherited if path not in personal),
            *self._worktree_restrictions(),
            _checked(servers_only(self._read("project", self._mcp_file))),
            self._file("user", self._user_file),
            _checked(for_all),
        ]
        layers = [self._without_other_servers(self._as_loaded(each, for_this_project)) for each in layers]
        if not (self._with_project or self.flags.trust):
            layers = [each for each in layers if not each[0].from_project or is_own_local(each[0])]
        self._merge(layers, trusted)
        if from_plugins := self.plugin_layers(self._settings.plugins, self._is_granted):
            self._merge([*layers, *map(self._without_other_servers, from_plugins)], trusted)

    def _merge(self, layers: Sequence[Checked], trusted: Callable[[Layer, Entry], bool]) -> None:
        self._settings, self._waiting = merge(
            self.project,
            layers,
            trusted,
            self.flags.allowed_tools is not None,
            only_managed_servers=os.path.lexists(self._managed_servers),
            mirror=self.mirror,
        )

    def _as_loaded(self, checked: Checked, for_this_project: Sequence[Layer]) -> Checked:
        """By `--setting-sources` and `--bare`. What `~/.claude.json` says about one project is local."""
        if (layer := checked[0]).scope not in SOURCES:
            return checked
        name = layer.origin.path and layer.origin.path.name
        is_local = name == self.local_file.name or any(layer is each for each in for_this_project)
        if ("local" if is_local else layer.scope) not in self.flags.sources:
            return left_out(checked)
        return as_bare(checked) if self.flags.bare else checked

    def _without_other_servers(self, checked: Checked) -> Checked:
        return without(checked, "mcpServers") if self.flags.strict_mcp and not checked[0].given else checked

    def _read(self, scope: Scope, path: Path, limit: int = MAX_FILE_BYTES) -> Layer:
        return read_layer(scope, shown(path, self.project), path, limit, self._last_good.get(path))

    def _file(self, scope: Scope, path: Path) -> Checked:
        layer = copy.deepcopy(self.held[path]) if path in self.held else self._read(scope, path)
        return self._remembered(layer, path)

    def _repository_local(self, path: Path) -> Checked:
        """The user's own file holds in the whole repository. Its paths start from the top."""
        layer = copy.deepcopy(self.held[path]) if path in self.held else self._read("local", path)
        layer.origin = replace(layer.origin, root=self._inherited[path])
        return self._remembered(layer, path)

    def _restrictions_in(self, path: Path) -> Checked:
        """Opening a subfolder or a worktree must not lift what the repository forbids."""
        layer = self._read("project", path)
        layer.origin = replace(layer.origin, root=self._inherited[path])
        layer.data = inherited_data(layer, path)
        return layer, list(filter(is_inherited, self._remembered(layer, path)[1]))

    def _worktree_restrictions(self) -> Iterator[Checked]:
        """A worktree's own copy of the shared file can only add restrictions, until it is merged."""
        for path in self._worktree_files:
            layer = self._read("project", path)
            if layer.content != self._read("project", self.shared_file).content:
                layer.data = restrictions_in(layer.data)
                yield layer, list(filter(is_inherited, self._remembered(layer, path)[1]))

    def _remembered(self, layer: Layer, path: Path) -> Checked:
        """Restrictions outlive a half-typed edit of their file."""
        if not layer.broken:
            self._last_good[path] = layer.data
        return _guarded(layer, known_before=bool(self._last_good.get(path)))

    def _flag_layer(self) -> Layer:
        flags = self.flags
        permissions = {
            "allow": list(flags.allowed_tools or ()),
            "deny": list(flags.disallowed_tools),
            "defaultMode": flags.permission_mode,
            "additionalDirectories": [str(folder) for folder in flags.add_dirs],
        }
        data = {
            "model": flags.model,
            "fallbackModel": flags.fallback_model,
            "agent": flags.agent,
            "effortLevel": flags.effort,
            "maxBudgetUsd": flags.max_budget_usd,
            "permissions": permissions,
            "autoMemoryEnabled": False if flags.bare else None,
            "skillOverrides": None if flags.slash_commands else {"*": "off"},
        }
        return Layer("flags", Origin("command line"), data)


def _stamp(path: Path) -> Hashable:
    return None if (found := stamp(path)) and is_placeholder(path) else found


def _environment() -> Checked:
    variables = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}
    layer = Layer("flags", Origin("environment"), {"model": os.environ.get("ANTHROPIC_MODEL")})
    entries = entries_of(layer)
    layer.data = {"env": variables}  # Only their limits count: commands inherit them anyway.
    return layer, [*entries, *limit_entries(layer)]


def _contents(files: dict[Path, Layer]) -> dict[Path, Hashable]:
    return {path: layer.content for path, layer in files.items()}


def _checked(layer: Layer) -> Checked:
    return layer, entries_of(layer)


def _guarded(layer: Layer, known_before: bool) -> Checked:
    if layer.broken:
        guard_broken(layer, known_before)
    return _checked(layer)
